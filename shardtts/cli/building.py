"""The commands that write, other than those that compute fields."""

import shlex
import sys
from pathlib import Path


def copy(dataset: str, out: str, *, plain: bool = False) -> None:
    """Copy a dataset between folders and URLs, checking every byte on the way.

    It is safe to kill. Run again, it keeps the files that have arrived.

    Args:
        dataset: A folder or URL.
        out: A folder or URL that is new, empty or an earlier copy.
        plain: Export only the tars, named train-000000.tar and so on, for stock WebDataset readers.
    """
    from shardtts.maintenance.copy import copy_dataset, export_plain

    print("\n".join((export_plain if plain else copy_dataset)(dataset, out, progress=True)))


def export(kind: str, dataset: str, out: str, *, recipe: str | None = None) -> None:
    """Write a dataset as a Montreal Forced Aligner corpus, or as NATSpeech's files.

    Args:
        kind: mfa, or natspeech, which adds metadata.json and the phone, word and speaker sets.
        dataset: A folder or URL.
        out: A new or empty folder.
        recipe: Whose words and phones to use. By default the dataset's if it knows words, else natspeech.
    """
    from shardtts.exporting.aligners import export

    print("\n".join(export(kind, dataset, Path(out), recipe, progress=True)))


def clean(dataset: str, *, delete: bool = False) -> None:
    """List, or delete, the files that a dataset no longer refers to.

    Training jobs that opened the dataset before it was last packed may still be reading them.

    Args:
        dataset: A folder or URL.
        delete: Delete them instead of only listing them.
    """
    from shardtts.building.leftovers import delete_leftovers, find_leftovers
    from shardtts.format.manifest import read_manifest
    from shardtts.progress import format_bytes
    from shardtts.storage import open_store

    store = open_store(dataset)
    leftovers = delete_leftovers(store) if delete else find_leftovers(store, read_manifest(store))
    for name in leftovers:
        print(store.url(name))
    amount = f"{len(leftovers):,} files ({format_bytes(sum(leftovers.values()))})"
    if delete or not leftovers:
        print(f"deleted {amount}" if leftovers else "nothing to delete", file=sys.stderr)
    else:
        print(f"to delete these {amount}: shardtts clean {shlex.quote(store.url())} --delete", file=sys.stderr)


def demo(folder: str, *, utterances: int = 300) -> None:
    """Speak a small corpus with eSpeak NG, to try things on.

    Args:
        folder: A new or empty folder.
        utterances: How many sentences to speak.
    """
    from shardtts.demo.corpus import write_demo_corpus
    from shardtts.progress import format_duration

    seconds = write_demo_corpus(Path(folder), utterances)
    print(f"spoke {len(seconds):,} sentences, {format_duration(sum(seconds))} in all, into {folder}")
