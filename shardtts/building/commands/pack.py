"""A corpus becomes the next version of a dataset."""

import dataclasses
import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Unpack

import msgspec

from shardtts.building.commands.append import append_corpus
from shardtts.building.commands.provenance import describe_command, describe_corpus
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
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.suitability import asks_for_tokens, suit_text
from shardtts.building.steps.carry import carry_layers
from shardtts.building.steps.codebooks import with_codebook
from shardtts.building.steps.layers import add_layer
from shardtts.building.steps.shards import add_shards, build_shards, number_speakers
from shardtts.building.transaction import Build, transact
from shardtts.corpus.source import CorpusSource
from shardtts.errors import UsageError, unknown_name
from shardtts.recipes.graph import (
    FieldGraph,
    decoding_fingerprint,
    fields_for_layers,
    fields_to_store,
    resolve_fields,
    weights_notices,
)
from shardtts.recipes.recipe import DEFAULT_RECIPE, Recipe, RecipeSource, load_recipe
from shardtts.recipes.vocabularies import with_vocabularies
from shardtts.storage import Location, open_store

_BUILT_IN_BALANCES = {"speaker", "language", "length"}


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
    with take_in(corpus, notify) as rows:
        _check_balance(loaded, rows)
        insist = asks_for_tokens(recipe, fields, overrides)
        graph = suit_text(graph, rows.all, options.max_rejected, notify, insist=insist)
        slots = assign(rows, choose_splits(rows.all, sharding, notify), sharding.shard_hours)
        steps = functools.partial(_pack, graph, rows, slots, speakers)
        return transact(store, steps, command, options, notify, may_create=True)


def _pack(graph: FieldGraph, rows: Rows, slots: list[Slot], speakers: Mapping[str, int] | None, build: Build) -> None:
    recipe = with_vocabularies(graph, rows.all, build.base)
    stored, after_shards = fields_to_store(recipe), fields_for_layers(graph)
    shards_recipe = dataclasses.replace(
        recipe, fields=tuple(name for name in recipe.fields if name not in after_shards)
    )
    shards_graph = resolve_fields(shards_recipe, shards_recipe.fields)

    build.draft = empty_draft(shards_recipe, build.base)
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
