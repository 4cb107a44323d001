"""`python -m shardtts.pack CORPUS OUT ...`"""

from shardtts.cli.main import main

if __name__ == "__main__":
    main("pack")
