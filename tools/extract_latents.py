"""Every model field of a recipe, added to a packed dataset as layers. See --help."""

from shardtts.cli.main import main

if __name__ == "__main__":
    main("extract_latents")
