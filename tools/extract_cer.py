"""Each transcript checked by a speech recogniser: the layers `heard` and `cer`. See --help."""

from shardtts.cli.main import main

if __name__ == "__main__":
    main("extract_cer")
