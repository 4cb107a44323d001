"""Long recordings, with a book, subtitles or no text, cut into a corpus. See --help."""

from shardtts.cli.main import main

if __name__ == "__main__":
    main("segment")
