"""The commands that only read."""

import sys
from pathlib import Path
from typing import Any


def info(dataset: str, *, urls: str | None = None, version: str | None = None) -> None:
    """Say what a dataset holds: its splits, fields, speakers and rejects.

    Args:
        dataset: The folder or URL of a packed dataset.
        urls: The name of a split, such as train. Print only its tars, one on each line, for any WebDataset reader.
        version: The version to describe, as its number or a tag. By default the current one.

    Example:
        shardtts info shards
        shardtts info shards --urls train
    """
    from shardtts.cli.edits_summary import describe_edits
    from shardtts.cli.summary import summarise
    from shardtts.reading.packed import Packed

    packed = Packed(dataset, version=version)
    if urls is None:
        print(summarise(packed.store, packed.manifest, is_current=version is None))
    else:
        print("\n".join(packed.store.url(shard.path) for shard in packed.shards_in(urls)))
        for line in describe_edits(packed):  # Or a stock reader would train on removed clips unawares.
            print(line, file=sys.stderr)


def recipe(name: str = "vits", *, fields: list[str] | None = None, overrides: dict[str, Any] | None = None) -> None:
    """Print a recipe as TOML, with every setting spelt out.

    A recipe says which fields pack computes, and how. Save the output to a file to start a recipe of your own.

    Args:
        name: The name of a built-in recipe, a TOML file, or a trainer's config file.
        fields: The fields to list instead of the recipe's own, such as audio,tokens,mel.
        overrides: Sets any key of the recipe, such as --mel.bands 100.

    Example:
        shardtts recipe tacotron2
        shardtts recipe vits --audio.sample_rate 24000
    """
    from shardtts.cli.recipe_toml import recipe_as_toml
    from shardtts.recipes.graph import resolve_fields
    from shardtts.recipes.recipe import load_recipe

    loaded = load_recipe(name, fields=fields, overrides=overrides)
    resolve_fields(loaded, loaded.fields)
    print(recipe_as_toml(loaded), end="")


def show(
    dataset: str,
    id: str | None = None,
    *,
    audio: str | None = None,
    picture: str | None = None,
    version: str | None = None,
) -> None:
    """Print one utterance, and save its audio or a picture of it.

    Args:
        dataset: The folder or URL of a packed dataset.
        id: The id of the utterance. By default the first in the dataset.
        audio: Save its audio to this .wav or .flac file.
        picture: Draw its waveform, mel, F0, durations and prior into this .png, .svg or .pdf file.
        version: The version to read, as its number or a tag. By default the current one.

    Example:
        shardtts show shards LJ001-0002 --audio clip.wav --picture clip.png
    """
    from shardtts.cli.summary import describe_utterance
    from shardtts.loading.dataset import Dataset
    from shardtts.report.utterance import save_audio, save_picture

    data = Dataset(dataset, version=version)
    item = data[0 if id is None else id]
    print(describe_utterance(data, item))
    if audio is not None:
        save_audio(data, item, Path(audio))
    if picture is not None:
        save_picture(data, item, Path(picture))


def report(
    dataset: str, out: str = "report.html", *, sample: int = 2000, max_seconds: float = 200, version: str | None = None
) -> None:
    """Write a web page about a dataset and its most suspect clips.

    The page is one file that works offline. The ids of the suspects are written beside it, for remove --ids. Run score
    first, and the report finds more kinds of faults.

    Args:
        dataset: The folder or URL of a packed dataset.
        out: The file for the page. For NAME.html, the list of suspects is NAME.suspects.txt.
        sample: How many clips to read, for the checks that need more than the dataset's metadata. With a number above
            the dataset's size, all are read.
        max_seconds: The seconds of audio in one of your training batches. The page says how much of that is padding.
        version: The version to report on, as its number or a tag. By default the current one.

    Example:
        shardtts report shards
        shardtts report shards voice.html --sample 10000
    """
    from shardtts.report.writing import write_report

    print("\n".join(write_report(dataset, out, sample, max_seconds, progress=True, version=version)))
