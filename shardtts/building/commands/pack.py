"""A corpus becomes a published dataset."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from shardtts.building.codebooks import with_codebook
from shardtts.building.commands.append import append_corpus
from shardtts.building.executors.runner import Runner
from shardtts.building.jobs import Job
from shardtts.building.layers import FieldEntry, build_layer, keep_layers, with_derived, with_layer
from shardtts.building.leftovers import leftovers_notice, losses_notice
from shardtts.building.options import DEFAULT_MAX_REJECTED, DEFAULT_SHARD_HOURS, BuildResult, Notices, RunOptions
from shardtts.building.output.contents import shard_members
from shardtts.building.output.destination import open_destination
from shardtts.building.plan.assign import Sharding, assign
from shardtts.building.plan.intake import Intake, shard_jobs, take_in
from shardtts.building.plan.suitability import asks_for_tokens, suit_text
from shardtts.building.publishing import build_shards, graph_over, source_clips
from shardtts.corpus.source import CorpusSource
from shardtts.errors import UsageError, unknown_name
from shardtts.format.manifest import Manifest
from shardtts.recipes.graph import (
    decoding_fingerprint,
    fields_for_layers,
    fields_to_store,
    resolve_fields,
    weights_notices,
)
from shardtts.recipes.recipe import DEFAULT_RECIPE, Recipe, RecipeSource, load_recipe
from shardtts.recipes.vocabularies import with_vocabularies
from shardtts.storage import Location, open_store


def pack_corpus(
    corpus: CorpusSource,
    out: Location,
    recipe: RecipeSource | None = None,
    *,
    fields: Sequence[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    val: float | None = None,
    val_by: str = "id",
    shard_hours: float = DEFAULT_SHARD_HOURS,
    speaker_map: Mapping[str, int] | Location | None = None,
    append: bool = False,
    workers: int | None = None,
    cluster: Any = None,
    part: str | None = None,
    device: str = "auto",
    max_rejected: float = DEFAULT_MAX_REJECTED,
    retry_rejected: bool = False,
    progress: bool = False,
) -> BuildResult:
    """Pack a corpus into shards at `out`, reusing whatever is there. `shardtts pack --help` explains the arguments.

    `corpus` may also be an iterable of `Utterance`. `overrides` sets recipe keys, as in `{"mel.bands": 100}`.
    `cluster` may also be a Dask client.
    """
    options = RunOptions(workers, device, max_rejected, retry_rejected, progress, cluster, part)
    given_speakers = None if speaker_map is None else _read_speaker_map(speaker_map)
    sharding = Sharding(val, val_by, shard_hours)
    if append:
        return append_corpus(corpus, open_store(out), recipe, fields, overrides, sharding, given_speakers, options)
    recipe = DEFAULT_RECIPE if recipe is None else recipe
    loaded = load_recipe(recipe, fields=fields, overrides=overrides)
    graph, store = resolve_fields(loaded, loaded.fields), open_store(out)
    notify = Notices(options)
    notify(*loaded.notices, *weights_notices(graph))
    decoding_fingerprint(loaded.audio)  # A step's missing library shows before any work.
    intake = take_in(corpus, notify)
    _check_balance(loaded, intake)
    insist = asks_for_tokens(recipe, fields, overrides)
    graph = suit_text(graph, intake.utterances.values(), max_rejected, notify, insist=insist)
    assignments = assign(list(intake.utterances.values()), sharding, notify)

    with open_destination(store) as destination:
        loaded = with_vocabularies(graph, intake.rows, destination.previous)
        stored, later = fields_to_store(loaded), fields_for_layers(graph)
        first = dataclasses.replace(loaded, fields=tuple(name for name in loaded.fields if name not in later))
        job = Job(store, resolve_fields(first, first.fields), shard_members(set(stored) - set(later)))
        runner = Runner(destination, options, notify)
        jobs = shard_jobs(job, assignments, runner)
        if options.part:
            return runner.run_part(job, jobs)

        manifest = build_shards(runner, job, jobs, intake, given_speakers)
        clips_of = source_clips(manifest, jobs)
        for name in later:
            if name in stored:
                graph = with_codebook(runner, graph_over(manifest, first, name), manifest, clips_of)
                layer = build_layer(runner, graph, name, manifest, max_rejected, clips_of)
                manifest = with_layer(manifest, FieldEntry.of_graph(graph, name), layer)
            elif name in loaded.fields:
                manifest = with_derived(manifest, FieldEntry.of_graph(graph_over(manifest, first, name), name))

        changes: list[str] = []

        def with_earlier_layers(previous: Manifest | None) -> Manifest:
            changes.clear()
            revised = keep_layers(runner, job.graph, previous, manifest, changes.append)
            changes.extend(losses_notice(store, previous, revised) if previous else [])
            return revised

        committed = destination.commit(with_earlier_layers)

    notify(*changes, *leftovers_notice(store, committed))
    return runner.result(committed.utterances, committed.rejected)


def _read_speaker_map(source: Mapping[str, int] | Location) -> dict[str, int]:
    try:
        content = (
            dict(source) if isinstance(source, Mapping) else json.loads(Path(source).read_text(encoding="utf-8-sig"))
        )
        speakers = msgspec.convert(content, dict[str, Annotated[int, msgspec.Meta(ge=0, lt=2**31)]])
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"cannot read the speaker map, a JSON object from names to ids: {error}") from None
    if len(set(speakers.values())) < len(speakers):
        raise UsageError("the speaker map gives two speakers one id")
    return speakers


def _check_balance(recipe: Recipe, intake: Intake) -> None:
    for by in set(recipe.loader.balance) - (built_in := {"speaker", "language", "length"}):
        labels = {name for utterance in intake.utterances.values() for name in utterance.labels}
        if by not in labels:
            raise unknown_name("value of loader.balance", by, built_in | labels)
