"""A corpus becomes the next version of a dataset."""

import dataclasses
import functools
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Unpack

import msgspec
from msgspec.structs import replace

from shardtts.building.commands.append import append_corpus
from shardtts.building.commands.provenance import describe_command, describe_corpus, describe_recipe
from shardtts.building.draft import FieldEntry, empty_draft, with_field
from shardtts.building.jobs import Slot
from shardtts.building.options import (
    DEFAULT_SHARD_HOURS,
    BuildResult,
    Notices,
    RunKeywords,
    RunOptions,
    takes_run_options,
)
from shardtts.building.plan.assign import Sharding, assign, choose_splits
from shardtts.building.plan.intake import take_in
from shardtts.building.plan.matching import Given, graph_over
from shardtts.building.plan.remembered import source_read_in
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.suitability import asks_for_tokens, suit_text
from shardtts.building.steps.apply_edits import with_edits
from shardtts.building.steps.carry import carry_layers
from shardtts.building.steps.codebooks import with_codebook
from shardtts.building.steps.follow_ids import Renaming, follow_ids, tell_of_returns
from shardtts.building.steps.layers import add_layer
from shardtts.building.steps.remember import remember
from shardtts.building.steps.shards import add_shards, build_shards, number_speakers
from shardtts.building.transaction import Build, transact
from shardtts.corpus.combine import Context
from shardtts.corpus.source import CorpusSource
from shardtts.errors import UsageError, unknown_name
from shardtts.format.manifest import Home, Provenance
from shardtts.recipes.graph import (
    FieldGraph,
    decoding_fingerprint,
    fields_for_layers,
    fields_to_store,
    resolve_fields,
    weights_notices,
)
from shardtts.recipes.recipe import DEFAULT_RECIPE, Recipe, RecipeSource, load_recipe
from shardtts.recipes.vocabularies import left_to_corpus, with_vocabularies
from shardtts.storage import Location, open_store
from shardtts.terminal import command_line

_BUILT_IN_BALANCES = {"speaker", "language", "length"}


class _Pack(NamedTuple):
    graph: FieldGraph
    needs_tokens: bool
    sharding: Sharding
    speakers: Mapping[str, int] | None
    listed: Rows
    homes: Sequence[Home]
    provenance: Provenance


@takes_run_options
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
    **run_options: Unpack[RunKeywords],
) -> BuildResult:
    """Pack a corpus into shards at `out`, reusing whatever is there. `shardtts pack --help` explains the arguments.

    `corpus` may also be an iterable of `Utterance`. `overrides` sets recipe keys, as in `{"mel.bands": 100}`.
    `cluster` may also be a Dask client.
    """
    options, sharding, store = RunOptions(**run_options), Sharding(val, val_by, shard_hours), open_store(out)
    speakers = None if speaker_map is None else _read_speaker_map(speaker_map)
    paths, corpus_flags = describe_corpus(corpus)
    command = describe_command(
        "pack",
        *paths,
        append=append,
        recipe=recipe,
        fields=fields,
        val=val,
        val_by=None if val_by == "id" else val_by,
        shard_hours=None if shard_hours == DEFAULT_SHARD_HOURS else shard_hours,
        speaker_map=speaker_map,
        **corpus_flags,
        overrides=overrides,
    )
    if append:
        return append_corpus(corpus, store, Given(recipe, overrides), fields, sharding, speakers, command, options)

    recipe = DEFAULT_RECIPE if recipe is None else recipe
    loaded = load_recipe(recipe, fields=fields, overrides=overrides)
    graph, notify = resolve_fields(loaded, loaded.fields), Notices(options)
    notify(*loaded.notices, *weights_notices(graph))
    decoding_fingerprint(loaded.audio)  # A step's missing library shows before any work.
    context = Context()
    with take_in(corpus, notify, context) as listed:
        source = source_read_in(context)
        provenance = Provenance(
            recipe=describe_recipe(recipe),
            sources=(source,) if source else (),
            has_all_sources=source is not None,
            val=None if val is None else float(val),
            val_by=val_by,
            shard_hours=float(shard_hours),
        )
        insist = asks_for_tokens(recipe, fields, overrides)
        steps = functools.partial(_pack, _Pack(graph, insist, sharding, speakers, listed, context.homes, provenance))
        return transact(store, steps, command, options, notify, may_create=True)


def _pack(wanted: _Pack, build: Build) -> None:
    build.draft = empty_draft(wanted.graph.recipe, build.base)
    renaming = Renaming(build.base, wanted.homes, wanted.listed) if build.base else None
    if renaming:
        follow_ids(build, renaming)
    with with_edits(build, wanted.listed, is_whole_corpus=True) as rows:
        _check_balance(wanted.graph.recipe, rows)
        graph = suit_text(wanted.graph, rows.all, build.options.max_rejected, build.notify, insist=wanted.needs_tokens)
        slots = assign(rows, choose_splits(rows.all, wanted.sharding, build.notify), wanted.sharding.shard_hours)
        if build.base:
            tell_of_returns(build, build.base, rows, renaming)
        _tell_of_namesakes(build, rows, wanted.homes)
        _pack_rows(build, graph, rows, slots, wanted.speakers)
    carried = build.base.provenance.learnt if build.base else ()
    learnt = {*left_to_corpus(graph), *(name for name in carried if name not in graph.specs)}
    remember(build, replace(wanted.provenance, learnt=tuple(sorted(learnt & build.draft.fields.keys()))))


def _pack_rows(
    build: Build, graph: FieldGraph, rows: Rows, slots: list[Slot], speakers: Mapping[str, int] | None
) -> None:
    recipe = with_vocabularies(graph, rows.all, build.base)
    stored, after_shards = fields_to_store(recipe), fields_for_layers(graph)
    shards_recipe = dataclasses.replace(
        recipe, fields=tuple(name for name in recipe.fields if name not in after_shards)
    )
    shards_graph = resolve_fields(shards_recipe, shards_recipe.fields)

    build.draft = empty_draft(shards_recipe, build.draft)
    for name in shards_recipe.fields:
        entry = FieldEntry.of_graph(shards_graph, name)
        build.draft = with_field(build.draft, entry if name in stored else entry.as_derived())
    number_speakers(build, rows, speakers)
    add_shards(build, rows, build_shards(build, shards_graph, rows, slots))

    for name in after_shards:
        if name in stored:
            add_layer(build, with_codebook(build, graph_over(build.draft, shards_recipe, name), rows), name, rows)
        elif name in recipe.fields:
            entry = FieldEntry.of_graph(graph_over(build.draft, shards_recipe, name), name)
            build.draft = with_field(build.draft, entry.as_derived())
    carry_layers(build, shards_graph)


def _tell_of_namesakes(build: Build, rows: Rows, homes: Sequence[Home]) -> None:
    """Several folders are kept apart, though they may be recordings of one voice."""
    if len(homes) < 2:
        return
    by_own_name = defaultdict(list)
    for speaker in sorted(rows.all.distinct("speaker")):
        prefixes = (home.prefix for home in homes if speaker.startswith(home.prefix))
        by_own_name[speaker.removeprefix(max(prefixes, key=len, default=""))].append(speaker)
    name, namesakes = max(by_own_name.items(), key=lambda item: len(item[1]), default=("", []))
    if len(namesakes) > 1:
        pairs = ",".join(f"{speaker}={name}" for speaker in namesakes)
        advice = command_line("edit", build.store.url(), "--rename_speakers", pairs)
        build.outcome.append(f"speakers of the same name in several folders are kept apart; for one voice: {advice}")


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


def _check_balance(recipe: Recipe, rows: Rows) -> None:
    for by in set(recipe.loader.balance) - _BUILT_IN_BALANCES:
        if not any(by in utterance.labels for utterance in rows.all):
            labels = {name for utterance in rows.all for name in utterance.labels}
            raise unknown_name("value of loader.balance", by, _BUILT_IN_BALANCES | labels)
