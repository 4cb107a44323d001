"""What packing would find and make, from the listing, the audio's headers and a trial on a few clips."""

import itertools
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from shardtts.audio.io.decode import declared_seconds
from shardtts.building.commands.pack_anew import pack_anew
from shardtts.building.commands.storing_costs import describe_storing_costs
from shardtts.building.options import DEFAULT_SHARD_HOURS, RunOptions
from shardtts.building.output.rejects import RejectCounter
from shardtts.building.plan.imported_codes import CodesImport, unused_column_notices
from shardtts.building.plan.intake import take_in
from shardtts.building.plan.recipes.suitability import suit_text
from shardtts.building.plan.recipes.transcripts import require_listed_transcripts
from shardtts.building.plan.repacking.dataset_corpus import datasets_in, with_datasets
from shardtts.building.plan.repacking.inherited import ChosenRecipe, choose_recipe
from shardtts.building.plan.rows import RowSet
from shardtts.building.plan.shards.assign import Sharding, sample_of
from shardtts.building.plan.sources import clip_of
from shardtts.corpus.source import CorpusSource
from shardtts.corpus.utterance import Utterance, source_of
from shardtts.errors import Rejected
from shardtts.fields.base import AUDIO
from shardtts.format.rejects import LeftOut
from shardtts.format.versions import read_version
from shardtts.progress import format_bytes, format_duration
from shardtts.reading.conditions import Conditions
from shardtts.reading.packed import Packed
from shardtts.reasons import Kind
from shardtts.recipes.graph import resolve_fields
from shardtts.recipes.recipe import Recipe, RecipeSource
from shardtts.storage import open_store
from shardtts.storage.local import temporary_folder
from shardtts.terminal import counted, printable

_HEADERS_TO_READ, _CLIPS_TO_PACK = 20_000, 24
_LANGUAGES_SHOWN = 8


class Forecast(NamedTuple):
    text: str
    share_rejected: float
    has_good_clips: bool


def forecast(
    corpus: CorpusSource,
    recipe: RecipeSource | None,
    fields: Sequence[str] | None,
    overrides: Mapping[str, Any] | None,
    conditions: Conditions,
    options: RunOptions,
) -> Forecast:
    corpus = with_datasets(corpus, conditions)
    chosen = choose_recipe(datasets_in(corpus), recipe, fields, overrides)
    graph = resolve_fields(chosen.recipe, chosen.recipe.fields)
    lines = [*chosen.recipe.notices, *unused_column_notices(graph)]
    with take_in(corpus, lines.append, codes=CodesImport.of_graph(graph)) as rows, temporary_folder() as spool:
        graph = suit_text(graph, rows.all, options.max_rejected, lines.append, insist=chosen.needs_tokens)
        require_listed_transcripts(graph, rows.all)
        sample = sample_of(rows.all, _HEADERS_TO_READ)
        seconds_of_good, bad_headers = _read_headers(sample, graph.recipe, spool)
        good_clips = len(rows.all) * len(seconds_of_good) / max(len(sample), 1)
        seconds = good_clips * statistics.fmean(seconds_of_good.values() or [0])
        wanted = rows.total - sum(row.kind == Kind.EXCLUDED for row in rows.left_out())
        lines += [
            _describe_rows(rows.all),
            f"{format_duration(seconds)} of audio, by the headers of {len(sample):,} of them",
            *RejectCounter(itertools.chain(rows.left_out(), bad_headers)).describe(),
        ]
        trial = [utterance for utterance in sample if utterance.id in seconds_of_good][:_CLIPS_TO_PACK]
        if trial:
            scale = seconds / sum(seconds_of_good[utterance.id] for utterance in trial)
            lines += _describe_trial(trial, chosen._replace(recipe=graph.recipe), scale, options.device, spool)
        else:
            lines.append("pack would write nothing; this was a dry run")
    return Forecast("\n".join(map(printable, lines)), 1 - good_clips / max(wanted, 1), good_clips > 0)


def _describe_trial(trial: list[Utterance], chosen: ChosenRecipe, scale: float, device: str, spool: str) -> list[str]:
    """Pack these clips in a temporary folder, and say what follows for a corpus that is `scale` times as long."""
    with temporary_folder() as out:
        store, sharding = open_store(out), Sharding(0, "id", DEFAULT_SHARD_HOURS)
        in_process = RunOptions(workers=0, max_rejected=1, device=device)
        result = pack_anew(trial, store, chosen, sharding, None, "pack", in_process)
        packed = Packed.of(store, read_version(store))
        kept = set(packed.ids(np.arange(packed.manifest.num_rows)))
    trial_bytes = sum(shard.bytes for shard in packed.manifest.shards)
    lines = [f"  {count:,} x {kind} in a trial of a few clips" for kind, count in result.rejected.items()]
    if kept and AUDIO in chosen.recipe.fields:
        # The trial's shards do not tell which files could be kept as they are, so the clips are decoded again. What
        # had to be fetched for their headers is still in the spool.
        clips = [clip_of(utterance, spool) for utterance in trial if utterance.id in kept]
        lines += describe_storing_costs(clips, chosen.recipe, trial_bytes, scale)
    return [*lines, f"pack would write about {format_bytes(round(scale * trial_bytes))}; this was a dry run"]


def _read_headers(sample: list[Utterance], recipe: Recipe, spool: str) -> tuple[dict[str, float], list[LeftOut]]:
    """The seconds of each good clip by id, and the bad ones."""
    good, bad = {}, []
    for utterance in sample:
        try:
            seconds = declared_seconds(clip_of(utterance, spool))
            recipe.limits.check_seconds(seconds)
            good[utterance.id] = seconds
        except Rejected as rejected:
            bad.append(LeftOut(utterance.id, source_of(utterance), rejected.reason))
    return good, bad


def _describe_rows(rows: RowSet) -> str:
    languages = Counter(rows.column("language"))
    commonest = ", ".join(language for language, _ in languages.most_common(_LANGUAGES_SHOWN))
    speakers = counted(len(rows.distinct("speaker")), "speaker")
    return f"{counted(len(rows), 'utterance')}, {speakers}, languages: {commonest}"
