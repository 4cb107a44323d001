"""The commands that write, other than those that compute fields."""

from pathlib import Path


def copy(dataset: str, out: str, *, plain: bool = False, version: str | None = None) -> None:
    """Copy a dataset between folders and URLs, checking every byte on the way.

    One version is copied, and becomes the next one there. It is safe to kill: run again, it keeps what has arrived.

    Args:
        dataset: A folder or URL.
        out: A folder or URL that is new, empty or an earlier copy.
        plain: Export only the tars, with the edits, as train-000000.tar and so on, for stock WebDataset readers.
        version: A version's number or a tag. By default the current one.
    """
    from shardtts.maintenance.copy import copy_dataset
    from shardtts.maintenance.plain import export_plain

    if plain:
        print("\n".join(export_plain(dataset, out, version=version, progress=True)))
    else:
        copy_dataset(dataset, out, version=version, progress=True)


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
