"""The commands that write."""

import shlex
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shardtts.errors import UsageError

if TYPE_CHECKING:
    from shardtts.build.options import BuildResult


def pack(
    corpus: str,
    out: str,
    *,
    recipe: str = "vits",
    fields: list[str] | None = None,
    overrides: dict[str, Any] | None = None,
    val: float | None = None,
    val_by: str = "id",
    shard_hours: float = 4,
    layout: str | None = None,
    encoding: str | None = None,
    columns: list[str] | None = None,
    speaker_map: str | None = None,
    workers: int | None = None,
    max_rejected: float = 0.1,
    retry_rejected: bool = False,
) -> None:
    """Pack a corpus into WebDataset shards.

    It is safe to kill. Run again, it keeps finished shards and computes only what is missing or has changed.

    Args:
        corpus: A folder or a listing file.
        out: A folder or URL that is new, empty or an earlier dataset.
        recipe: A built-in name, a TOML file, or a trainer's config file.
        fields: Such as audio,tokens,mel,mulaw,prior. By default the recipe's.
        overrides: Any recipe key, such as --mel.dtype float16 or --audio.format flac.
        val: The share (0.01 by default) or count to hold out, unless the corpus has splits of its own.
        val_by: Hold out by id, or whole speakers by speaker.
        shard_hours: About how much audio a shard holds.
        layout: ljspeech or jsonl. By default it is detected.
        encoding: The listing's, if it is not UTF-8 and has no byte order mark.
        columns: What the cells of a pipe listing are, such as audio,speaker,text.
        speaker_map: A JSON file of speaker ids to keep, such as a trained model's.
        workers: Processes to use, by default one per core. 0 works in this process.
        max_rejected: Fail if more than this share of the utterances is left out.
        retry_rejected: Try rejected utterances again although their row and audio file are unchanged.
    """
    arguments = locals()
    from shardtts.build.packing import pack_corpus
    from shardtts.cli.summary import summarise
    from shardtts.format.manifest import read_manifest
    from shardtts.storage import open_store

    started = time.monotonic()
    result = pack_corpus(**arguments, progress=True)
    _report(result, started)
    store = open_store(out)
    print(summarise(store, read_manifest(store)))


def extract(
    field: str,
    source: str,
    out: str | None = None,
    *,
    recipe: str | None = None,
    overrides: dict[str, Any] | None = None,
    layout: str | None = None,
    encoding: str | None = None,
    columns: list[str] | None = None,
    workers: int | None = None,
    max_rejected: float = 0.1,
    retry_rejected: bool = False,
) -> None:
    """Compute one field, for a packed dataset or ahead of pack.

    Given a dataset, it adds the field as a layer and changes no tar. Given a corpus and OUT, it leaves the field in
    OUT, where pack with the same recipe reuses it.

    Args:
        field: A built-in field, or one that the recipe imports.
        source: A packed dataset, or a corpus if OUT is given.
        out: Where pack will write.
        recipe: A built-in name or a TOML file. By default the dataset's, or vits for a corpus.
        overrides: Any recipe key, such as --mulaw.bits 9.
        layout: For a corpus, as in pack.
        encoding: For a corpus, as in pack.
        columns: For a corpus, as in pack.
        workers: Processes to use, by default one per core. 0 works in this process.
        max_rejected: Fail if more than this share of the utterances is left out.
        retry_rejected: Try rejected utterances again although their row and audio file are unchanged.
    """
    from shardtts.build.extracting import add_field, precompute_field
    from shardtts.format import names
    from shardtts.format.manifest import NotADatasetError
    from shardtts.storage import open_store

    started = time.monotonic()
    shared: dict[str, Any] = {
        "overrides": overrides,
        "workers": workers,
        "max_rejected": max_rejected,
        "retry_rejected": retry_rejected,
        "progress": True,
    }
    if out is not None:
        listing: dict[str, Any] = {"layout": layout, "encoding": encoding, "columns": columns}
        result = precompute_field(field, source, out, recipe or "vits", **listing, **shared)
    elif layout or encoding or columns:
        raise UsageError("--layout, --encoding and --columns describe a corpus; give CORPUS and OUT")
    else:
        try:
            result = add_field(field, source, recipe, **shared)
        except NotADatasetError as error:
            raise NotADatasetError(f"{error}. If this is a corpus, give OUT too") from None
    _report(result, started)
    store = open_store(out or source)
    print(f"{field} of {result.utterances:,} utterances is in {store.url()}{', ready for pack' if out else ''}")
    for kind, count in result.rejected.items():
        print(f"  rejected {count:,} x {kind} (see {store.url(names.in_layer(field, names.REJECTED))})")


def copy(dataset: str, out: str, *, plain: bool = False) -> None:
    """Copy a dataset between folders and URLs, checking every byte on the way.

    It is safe to kill. Run again, it keeps the files that have arrived.

    Args:
        dataset: A folder or URL.
        out: A folder or URL that is new, empty or an earlier copy.
        plain: Export only the tars, named train-000000.tar and so on, for stock WebDataset readers.
    """
    from shardtts.build.copying import copy_dataset, export_plain

    print("\n".join((export_plain if plain else copy_dataset)(dataset, out, progress=True)))


def export(kind: str, dataset: str, out: str, *, recipe: str | None = None) -> None:
    """Write a dataset as a Montreal Forced Aligner corpus, or as NATSpeech's files.

    Args:
        kind: mfa, or natspeech, which adds metadata.json and the phone, word and speaker sets.
        dataset: A folder or URL.
        out: A new or empty folder.
        recipe: Whose words and phones to use. By default the dataset's if it knows words, else natspeech.
    """
    from shardtts.build.exporting import export

    print("\n".join(export(kind, dataset, Path(out), recipe, progress=True)))


def clean(dataset: str, *, delete: bool = False) -> None:
    """List, or delete, the files that a dataset no longer refers to.

    Training jobs that opened the dataset before it was last packed may still be reading them.

    Args:
        dataset: A folder or URL.
        delete: Delete them instead of only listing them.
    """
    from shardtts.build.leftovers import delete_leftovers, find_leftovers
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


def _report(result: "BuildResult", started: float) -> None:
    for notice in result.notices:
        print(notice)
    work = ", ".join(f"{name} x {count:,}" for name, count in result.computed.items()) or "nothing, as all was there"
    print(f"computed {work} ({time.monotonic() - started:.1f} s)")
