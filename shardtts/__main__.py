"""`python -m shardtts COMMAND ...`"""

from shardtts.cli.main import main

if __name__ == "__main__":
    main()
