"""The commands that only read."""

from typing import Any

from shardtts.errors import DamageError


def info(dataset: str, *, urls: str | None = None) -> None:
    """Say what a dataset holds.

    Args:
        dataset: A folder or URL.
        urls: Print only the current tars of this split, one per line, for a stock WebDataset reader.
    """
    from shardtts.cli.summary import summarise
    from shardtts.loading.packed import Packed

    packed = Packed(dataset)
    if urls is None:
        print(summarise(packed.store, packed.manifest))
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
    from shardtts.fields.graph import resolve_fields
    from shardtts.fields.recipe import load_recipe

    loaded = load_recipe(name, fields=fields, overrides=overrides)
    resolve_fields(loaded, loaded.fields)
    print(recipe_as_toml(loaded), end="")


def show(dataset: str, id: str | None = None) -> None:
    """Print one utterance.

    Args:
        dataset: A folder or URL.
        id: The utterance's id. By default the first in the dataset.
    """
    from shardtts.cli.summary import describe_utterance
    from shardtts.loading.dataset import Dataset

    data = Dataset(dataset)
    print(describe_utterance(data, data[0 if id is None else id]))


def verify(dataset: str) -> None:
    """Check every checksum and count, and name what is damaged.

    Args:
        dataset: A folder or URL.
    """
    from shardtts.loading.packed import Packed
    from shardtts.loading.verify import find_damage
    from shardtts.progress import format_bytes

    packed = Packed(dataset)
    faults = list(find_damage(packed, progress=True))
    if faults:
        print("\n".join(faults))
        raise DamageError(
            f"{packed.store.url()} is damaged in {len(faults):,} places; "
            "delete the files named above and run the commands that made them again"
        )
    sizes = packed.manifest.file_sizes()
    print(f"whole: {packed.shard_starts[-1]:,} utterances in {len(sizes):,} files, {format_bytes(sum(sizes.values()))}")
