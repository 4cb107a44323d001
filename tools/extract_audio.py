"""Decoded and resampled audio, ahead of pack. See --help."""

from shardtts.cli.main import main

if __name__ == "__main__":
    main("extract_audio")
