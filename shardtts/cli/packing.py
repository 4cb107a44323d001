"""The commands that read a corpus."""

import time
from typing import Any

from shardtts.cli.results import report_work
from shardtts.errors import UsageError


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
    device: str = "auto",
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
        workers: Processes to use, by default one per core, or per GPU for a model. 0 works in this process.
        device: Where models run: cpu, cuda for every GPU, or some, such as cuda:0,cuda:1. auto prefers CUDA.
        max_rejected: Fail if more than this share of the utterances is left out.
        retry_rejected: Try rejected utterances again although their row and audio file are unchanged.
    """
    arguments = locals()
    from shardtts.build.packing import pack_corpus
    from shardtts.cli.summary import summarise
    from shardtts.corpus.source import Corpus
    from shardtts.format.manifest import read_manifest
    from shardtts.storage import open_store

    started = time.monotonic()
    described = {name: arguments.pop(name) for name in ("layout", "encoding", "columns")}
    result = pack_corpus(Corpus(arguments.pop("corpus"), **described), **arguments, progress=True)
    report_work(result, started)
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
    device: str = "auto",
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
        workers: Processes to use, by default one per core, or per GPU for a model. 0 works in this process.
        device: Where models run: cpu, cuda for every GPU, or some, such as cuda:0,cuda:1. auto prefers CUDA.
        max_rejected: Fail if more than this share of the utterances is left out.
        retry_rejected: Try rejected utterances again although their row and audio file are unchanged.
    """
    from shardtts.build.extracting import add_field, precompute_field
    from shardtts.corpus.source import Corpus
    from shardtts.format import names
    from shardtts.format.manifest import NotADatasetError
    from shardtts.storage import open_store

    started = time.monotonic()
    shared: dict[str, Any] = {
        "overrides": overrides,
        "workers": workers,
        "device": device,
        "max_rejected": max_rejected,
        "retry_rejected": retry_rejected,
        "progress": True,
    }
    if out is not None:
        corpus = Corpus(source, layout=layout, encoding=encoding, columns=columns)
        result = precompute_field(field, corpus, out, recipe or "vits", **shared)
    elif layout or encoding or columns:
        raise UsageError("--layout, --encoding and --columns describe a corpus; give CORPUS and OUT")
    else:
        try:
            result = add_field(field, source, recipe, **shared)
        except NotADatasetError as error:
            raise NotADatasetError(f"{error}. If this is a corpus, give OUT too") from None
    report_work(result, started)
    store = open_store(out or source)
    print(f"{field} of {result.utterances:,} utterances is in {store.url()}{', ready for pack' if out else ''}")
    for kind, count in result.rejected.items():
        print(f"  rejected {count:,} x {kind} (see {store.url(names.in_layer(field, names.REJECTED))})")
