"""The command that packs a corpus."""

import time
from collections.abc import Sequence
from typing import Any

from shardtts.building.options import RunOptions
from shardtts.cli.arguments import flags_for, with_flags_of
from shardtts.cli.results import report_work
from shardtts.corpus.source import Corpus
from shardtts.errors import Error, require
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
    """Pack a corpus into a dataset of WebDataset shards.

    A corpus is your audio with its transcripts. The recipe says which fields to compute from it, such as tokens and mel
    spectrograms, and how. It is safe to kill. If you run it again, it keeps the finished shards, and computes only what
    is missing or has changed.

    A packed dataset can be the corpus too, with its edits. Conditions such as --speakers then choose a part of it.

    Args:
        corpus: What to read, one or several. Each is a folder, a listing such as metadata.csv, a packed dataset, or
            tars or Parquet files. The last three may be behind a URL.
        out: The folder or URL for the dataset. It must be new, empty or an earlier dataset.
        recipe: A TOML file, a trainer's config file, or one of vits, coqui_vits, magvits, tacotron2, parakeet,
            natspeech, f5, hifigan, vocos and wavernn. By default vits, even if OUT has a dataset already. There are
            two exceptions. With --append, the default is the recipe of the dataset in OUT. If CORPUS is a packed
            dataset, the default is that dataset's recipe.
        fields: The fields to pack, such as audio,tokens,mel,mulaw,prior. By default those of the recipe.
        overrides: Sets any key of the recipe, such as --mel.dtype float16 or --audio.format flac. The command recipe
            prints the keys.
        val: How much to hold out for validation, as a share below 1 or as a count. By default 0.01, but nothing if the
            corpus has splits of its own or is a dataset.
        val_by: What to hold out: id for single utterances, or speaker for whole speakers.
        shard_hours: About how many hours of audio a shard holds.
        speaker_map: A JSON file that maps speakers' names to the ids that they must keep, such as a trained model's.
        append: Add the utterances to the dataset in OUT as new shards, instead of replacing it.
        dry_run: Only check the listing and the audio's headers, and estimate the size. Nothing is written to OUT.

    Example:
        shardtts pack LJSpeech-1.1 shards --recipe vits
        shardtts pack speech shards --fields audio,tokens,mel --mel.bands 100
        shardtts pack more-speech shards --append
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
        rejected = f"{expected.share_rejected:.1%} would be rejected"
        if not expected.has_good_clips:
            raise Error(f"{rejected}, which leaves nothing to pack; mend the causes above")
        if expected.share_rejected > options.max_rejected:
            raise Error(
                f"{rejected}, and --max_rejected is {options.max_rejected:g}; mend the causes above, or raise it"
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
