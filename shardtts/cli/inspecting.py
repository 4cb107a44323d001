"""The commands that only read."""

from pathlib import Path
from typing import Any


def info(dataset: str, *, urls: str | None = None, version: str | None = None) -> None:
    """Say what a dataset holds.

    Args:
        dataset: A folder or URL.
        urls: Print only the current tars of this split, one per line, for a stock WebDataset reader.
        version: A version's number or a tag. By default the current one.
    """
    from shardtts.cli.summary import summarise
    from shardtts.reading.packed import Packed

    packed = Packed(dataset, version=version)
    if urls is None:
        print(summarise(packed.store, packed.manifest, is_current=version is None))
    else:
        print("\n".join(packed.store.url(shard.path) for shard in packed.shards_in(urls)))


def recipe(name: str = "vits", *, fields: list[str] | None = None, overrides: dict[str, Any] | None = None) -> None:
    """Print a recipe as TOML, with every setting spelt out.

    Args:
        name: A built-in name, a TOML file, or a trainer's config file.
        fields: As in pack.
        overrides: Any recipe key, as in pack.
    """
    from shardtts.cli.summary import recipe_as_toml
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
        dataset: A folder or URL.
        id: The utterance's id. By default the first in the dataset.
        audio: A .wav or .flac file to save its samples in.
        picture: A .png, .svg or .pdf file to draw its waveform, mel, F0, durations and prior in.
        version: A version's number or a tag. By default the current one.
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
    """Write a page about a dataset and its most suspect clips, and a list of their ids.

    Args:
        dataset: A folder or URL.
        out: The page, one file that works offline. The list is put beside it, as NAME.suspects.txt.
        sample: How many clips to read, for what the table cannot tell. More than the dataset has reads all.
        max_seconds: The loader's cap on a batch, to work out the padding for.
        version: A version's number or a tag. By default the current one.
    """
    from shardtts.report.writing import write_report

    print("\n".join(write_report(dataset, out, sample, max_seconds, progress=True, version=version)))
