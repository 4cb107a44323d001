"""The commands that read a corpus."""

import time
from collections.abc import Sequence
from typing import Any

from shardtts.cli.arguments import with_flags_of
from shardtts.cli.results import report_layer, report_work
from shardtts.corpus.source import Corpus
from shardtts.errors import Error, UsageError, require


@with_flags_of(Corpus)
def pack(
    corpus: Sequence[str],
    out: str,
    *,
    recipe: str | None = None,
    fields: list[str] | None = None,
    overrides: dict[str, Any] | None = None,
    val: float | None = None,
    val_by: str = "id",
    shard_hours: float = 4,
    speaker_map: str | None = None,
    append: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    part: str | None = None,
    device: str = "auto",
    max_rejected: float = 0.1,
    retry_rejected: bool = False,
    dry_run: bool = False,
    **described: Any,
) -> None:
    """Pack a corpus into WebDataset shards.

    It is safe to kill. Run again, it keeps finished shards and computes only what is missing or has changed.

    Args:
        corpus: A folder or a listing file, or tars or Parquet files, which may be behind a URL. Give one or several.
        out: A folder or URL that is new, empty or an earlier dataset.
        recipe: A built-in name, a TOML file, or a trainer's config. By default vits, or with --append the dataset's.
        fields: Such as audio,tokens,mel,mulaw,prior. By default the recipe's.
        overrides: Any recipe key, such as --mel.dtype float16 or --audio.format flac.
        val: The share (0.01 by default) or count to hold out, unless the corpus has splits of its own.
        val_by: Hold out by id, or whole speakers by speaker.
        shard_hours: About how much audio a shard holds.
        speaker_map: A JSON file of speaker ids to keep, such as a trained model's.
        append: Add the utterances to the dataset in OUT as new shards, instead of replacing it.
        workers: Processes to use, by default one per core, or per GPU for a model. 0 works in this process.
        cluster: A Dask scheduler's address, to run on its workers instead.
        part: I/N, from 0/N: build only this share of the shards. A last run without it publishes them all.
        device: Where models run: cpu, cuda for every GPU, or some, such as cuda:0,cuda:1. auto prefers CUDA.
        max_rejected: Fail if more than this share of the utterances is left out.
        retry_rejected: Try rejected utterances again although their row and audio file are unchanged.
        dry_run: Check the listing and the audio's headers and estimate the size, and write nothing to OUT.
    """
    arguments = {name: value for name, value in locals().items() if name not in ("corpus", "dry_run", "described")}
    from shardtts.building.commands.dry_run import forecast
    from shardtts.building.commands.pack import pack_corpus
    from shardtts.cli.summary import summarise
    from shardtts.format.manifest import read_manifest
    from shardtts.storage import open_store

    corpora = [Corpus(path, **described) for path in corpus]
    if dry_run:
        require(not append, "append", append, "left out of a dry run")
        print(expected := forecast(corpora, recipe or "vits", fields, overrides, device, max_rejected))
        if expected.share_rejected > max_rejected or not expected.good_clips:
            raise Error(f"{expected.share_rejected:.1%} would be rejected, and --max_rejected is {max_rejected:g}")
        return
    started = time.monotonic()
    result = pack_corpus(corpora, **arguments, progress=True)
    report_work(result, started)
    if not part:
        print(summarise(store := open_store(out), read_manifest(store)))


@with_flags_of(Corpus)
def extract(
    field: str,
    source: Sequence[str],
    out: str | None = None,
    *,
    recipe: str | None = None,
    overrides: dict[str, Any] | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    part: str | None = None,
    device: str = "auto",
    max_rejected: float = 0.1,
    retry_rejected: bool = False,
    **described: Any,
) -> None:
    """Compute one field, for a packed dataset or ahead of pack.

    Given a dataset, it adds the field as a layer and changes no tar. Given a corpus and OUT, it leaves the field in
    OUT, where pack with the same recipe reuses it.

    Args:
        field: A built-in field, or one that the recipe imports.
        source: A packed dataset, or one corpus or several if OUT is given.
        out: Where pack will write.
        recipe: A built-in name or a TOML file. By default the dataset's, or vits for a corpus.
        overrides: Any recipe key, such as --mulaw.bits 9.
        workers: Processes to use, by default one per core, or per GPU for a model. 0 works in this process.
        cluster: A Dask scheduler's address, to run on its workers instead.
        part: I/N, from 0/N: build only this share of the shards. A last run without it publishes them all.
        device: Where models run: cpu, cuda for every GPU, or some, such as cuda:0,cuda:1. auto prefers CUDA.
        max_rejected: Fail if more than this share of the utterances is left out.
        retry_rejected: Try rejected utterances again although their row and audio file are unchanged.
    """
    from shardtts.building.commands.add_field import add_field, precompute_field
    from shardtts.format.manifest import NotADatasetError

    started = time.monotonic()
    shared: dict[str, Any] = {
        "overrides": overrides,
        "workers": workers,
        "cluster": cluster,
        "part": part,
        "device": device,
        "max_rejected": max_rejected,
        "retry_rejected": retry_rejected,
        "progress": True,
    }
    if out is not None:
        corpora = [Corpus(path, **described) for path in source]
        result = precompute_field(field, corpora, out, recipe or "vits", **shared)
    elif described:
        raise UsageError(f"--{min(described)} describes a corpus; give CORPUS and OUT")
    else:
        try:
            result = add_field(field, source[0], recipe, **shared)
        except NotADatasetError as error:
            raise NotADatasetError(f"{error}. If this is a corpus, give OUT too") from None
    report_work(result, started)
    if not part:
        report_layer(result, field, out or source[0], is_ahead_of_pack=bool(out))
