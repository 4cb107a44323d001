"""What a speech recogniser hears, for a packed dataset or ahead of pack. See --help."""

from shardtts.cli.main import main

if __name__ == "__main__":
    main("extract_heard")
