"""Each clip scored for noise, echo, cut words, pace and voice. See --help."""

from shardtts.cli.main import main

if __name__ == "__main__":
    main("score")
