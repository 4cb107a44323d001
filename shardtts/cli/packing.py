"""The commands that read a corpus."""

import time
from collections.abc import Sequence
from typing import Any

from shardtts.building.options import RunOptions
from shardtts.cli.arguments import flags_for, with_flags_of
from shardtts.cli.results import report_layer, report_work
from shardtts.corpus.source import Corpus
from shardtts.errors import Error, UsageError, require
from shardtts.reading.conditions import Conditions


@with_flags_of(Corpus)
@with_flags_of(RunOptions, without=["progress"])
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
    dry_run: bool = False,
    conditions: Conditions,
    **flags: Any,
) -> None:
    """Pack a corpus into WebDataset shards.

    It is safe to kill. Run again, it keeps finished shards and computes only what is missing or has changed.
    A packed dataset is a corpus too, with its edits; conditions such as --speakers and --where choose a part of it.

    Args:
        corpus: A folder or a listing file; or a dataset, tars or Parquet files, which may be behind a URL. Give one or
            several.
        out: A folder or URL that is new, empty or an earlier dataset.
        recipe: A built-in name, a TOML file, or a trainer's config. By default vits, or the recipe of the dataset
            that is packed again or appended to.
        fields: Such as audio,tokens,mel,mulaw,prior. By default the recipe's.
        overrides: Any recipe key, such as --mel.dtype float16 or --audio.format flac.
        val: The share (0.01 by default) or count to hold out, unless the corpus has splits of its own. Of a dataset,
            none by default.
        val_by: Hold out by id, or whole speakers by speaker.
        shard_hours: About how much audio a shard holds.
        speaker_map: A JSON file of speaker ids to keep, such as a trained model's.
        append: Add the utterances to the dataset in OUT as new shards, instead of replacing it.
        dry_run: Check the listing and the audio's headers and estimate the size, and write nothing to OUT.
    """
    from shardtts.building.commands.dry_run import forecast
    from shardtts.building.commands.pack import pack_corpus
    from shardtts.cli.summary import summarise
    from shardtts.format.versions import read_version
    from shardtts.storage import open_store

    corpora = [Corpus(path, **flags_for(Corpus, flags)) for path in corpus]
    run_options = flags_for(RunOptions, flags)
    options = RunOptions(**run_options)
    if dry_run:
        require(not append, "append", append, "left out of a dry run")
        expected = forecast(corpora, recipe, fields, overrides, conditions, options)
        print(expected.text)
        if expected.share_rejected > options.max_rejected or not expected.has_good_clips:
            raise Error(
                f"{expected.share_rejected:.1%} would be rejected, and --max_rejected is {options.max_rejected:g}"
            )
        return
    started = time.monotonic()
    result = pack_corpus(
        corpora,
        out,
        recipe,
        fields=fields,
        overrides=overrides,
        val=val,
        val_by=val_by,
        shard_hours=shard_hours,
        speaker_map=speaker_map,
        append=append,
        filters=conditions,
        **run_options,
        progress=True,
    )
    report_work(result, started)
    if result.version is not None:
        store = open_store(out)
        print(summarise(store, read_version(store, result.version)))


@with_flags_of(Corpus)
@with_flags_of(RunOptions, without=["progress"])
def extract(
    field: str,
    source: Sequence[str],
    out: str | None = None,
    *,
    recipe: str | None = None,
    overrides: dict[str, Any] | None = None,
    **flags: Any,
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
    """
    from shardtts.building.commands.add_field import add_field
    from shardtts.building.commands.precompute import precompute_field
    from shardtts.format.manifest import NotADatasetError

    started = time.monotonic()
    described, run_options = flags_for(Corpus, flags), flags_for(RunOptions, flags)
    if out is not None:
        corpora = [Corpus(path, **described) for path in source]
        result = precompute_field(
            field, corpora, out, recipe or "vits", overrides=overrides, **run_options, progress=True
        )
    elif described:
        raise UsageError(f"--{min(described)} describes a corpus; give CORPUS and OUT")
    else:
        try:
            result = add_field(field, source[0], recipe, overrides=overrides, **run_options, progress=True)
        except NotADatasetError as error:
            raise NotADatasetError(f"{error}. If this is a corpus, give OUT too") from None
    report_work(result, started)
    if run_options.get("part") is None:
        report_layer(result, field, out or source[0])
