"""A corpus replaces all that a dataset has. Whatever still fits is reused."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from shardtts.building.commands.describing import describe_recipe
from shardtts.building.draft import FieldEntry, empty_draft, with_field
from shardtts.building.jobs import Slot
from shardtts.building.options import BuildResult, Notices, RunOptions
from shardtts.building.plan.catalogs import KeptCatalogs, has_shards_of_release, open_catalogs
from shardtts.building.plan.imported_codes import CodesImport, unused_column_notices
from shardtts.building.plan.intake import take_in
from shardtts.building.plan.provenance.remembered import source_read_in
from shardtts.building.plan.recipes.matching import graph_over
from shardtts.building.plan.recipes.suitability import suit_text
from shardtts.building.plan.recipes.transcripts import require_listed_transcripts
from shardtts.building.plan.repacking.dataset_corpus import DatasetCorpus, datasets_in
from shardtts.building.plan.repacking.inherited import ChosenRecipe, with_ids_of
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.shards.assign import Sharding, assign, choose_splits, own_splits_of
from shardtts.building.steps.apply_edits import with_edits
from shardtts.building.steps.carry import carry_layers
from shardtts.building.steps.codebooks import with_codebook
from shardtts.building.steps.follow_ids import Renaming, follow_ids, tell_of_returns
from shardtts.building.steps.layers import add_layer
from shardtts.building.steps.remember import remember
from shardtts.building.steps.shards import add_shards, build_shards, number_speakers
from shardtts.building.steps.tokenizer import store_tokenizer
from shardtts.building.transaction import Build, transact
from shardtts.corpus.combine import CorpusContext
from shardtts.corpus.source import CorpusSource
from shardtts.errors import unknown_name
from shardtts.format.manifest import Home, Provenance
from shardtts.recipes.graph import (
    FieldGraph,
    decoding_fingerprint,
    fields_for_layers,
    fields_to_store,
    resolve_fields,
    weights_notices,
)
from shardtts.recipes.recipe import Recipe
from shardtts.recipes.vocabularies import left_to_corpus, with_vocabularies
from shardtts.storage import Store
from shardtts.terminal import command_line

_BUILT_IN_BALANCES = {"speaker", "language", "length"}


class _Pack(NamedTuple):
    graph: FieldGraph
    needs_tokens: bool
    sharding: Sharding
    speakers: Mapping[str, int] | None
    listed: Rows
    homes: Sequence[Home]
    datasets: Sequence[DatasetCorpus]
    provenance: Provenance
    catalogs: KeptCatalogs


def pack_anew(
    corpus: CorpusSource,
    store: Store,
    chosen: ChosenRecipe,
    sharding: Sharding,
    speakers: Mapping[str, int] | None,
    command: str,
    options: RunOptions,
) -> BuildResult:
    loaded = chosen.recipe
    graph, notify = resolve_fields(loaded, loaded.fields), Notices(options)
    notify(*loaded.notices, *weights_notices(graph), *unused_column_notices(graph))
    decoding_fingerprint(loaded.audio)  # A step's missing library shows before any work.
    context = CorpusContext()
    with (
        open_catalogs(store, options, notify) as catalogs,
        take_in(corpus, notify, context, CodesImport.of_graph(graph), catalogs) as listed,
    ):
        source = source_read_in(context)
        provenance = Provenance(
            recipe=describe_recipe(chosen.source),
            sources=(source,) if source else (),
            has_all_sources=source is not None,
            val=None if sharding.val is None else float(sharding.val),
            val_by=sharding.val_by,
            shard_hours=float(sharding.shard_hours),
        )
        datasets = datasets_in(context.corpora)
        wanted = _Pack(
            graph, chosen.needs_tokens, sharding, speakers, listed, context.homes, datasets, provenance, catalogs
        )
        return transact(store, functools.partial(_pack, wanted), command, options, notify, may_create=True)


def _pack(wanted: _Pack, build: Build) -> None:
    build.draft = empty_draft(wanted.graph.recipe, build.base)
    if wanted.datasets and build.base is None:
        build.draft = with_ids_of(build.draft, wanted.datasets[0], wanted.homes)
    renaming = Renaming(build.base, wanted.homes, wanted.listed) if build.base else None
    if renaming:
        follow_ids(build, renaming)
    with with_edits(build, wanted.listed, is_whole_corpus=True) as rows:
        _check_balance(wanted.graph.recipe, rows)
        graph = suit_text(wanted.graph, rows.all, build.options.max_rejected, build.notify, insist=wanted.needs_tokens)
        require_listed_transcripts(graph, rows.all)
        split_of = choose_splits(rows.all, wanted.sharding, build.notify)
        by_id = has_shards_of_release(build.base)
        slots = assign(rows, split_of, wanted.sharding.shard_hours, wanted.catalogs, by_id=by_id)
        if build.base:
            tell_of_returns(build, build.base, rows, renaming)
        _tell_of_namesakes(build, rows, wanted.homes)
        _pack_rows(build, graph, rows, slots, wanted)
        val = 0.0 if own_splits_of(rows.all) else wanted.provenance.val
    remember(build, replace(wanted.provenance, val=val, learnt=_learnt_fields(build, graph, wanted.datasets)))


def _learnt_fields(build: Build, graph: FieldGraph, datasets: Sequence[DatasetCorpus]) -> tuple[str, ...]:
    """The draft's fields whose symbols come from the corpus: the recipe's, and those of layers that were carried."""
    earlier = filter(None, [build.base, *(dataset.manifest for dataset in datasets)])
    carried = {name for manifest in earlier for name in manifest.provenance.learnt if name not in graph.specs}
    return tuple(sorted({*left_to_corpus(graph), *carried} & build.draft.fields.keys()))


def _pack_rows(build: Build, graph: FieldGraph, rows: Rows, slots: list[Slot], wanted: _Pack) -> None:
    """Write the shards, then the fields that must be layers, and then carry over the earlier layers that fit."""
    datasets = wanted.datasets
    recipe = with_vocabularies(graph, rows.all, build.base, *(dataset.manifest for dataset in datasets))
    stored, after_shards = fields_to_store(recipe), fields_for_layers(graph)
    shards_recipe = dataclasses.replace(
        recipe, fields=tuple(name for name in recipe.fields if name not in after_shards)
    )
    shards_graph = resolve_fields(shards_recipe, shards_recipe.fields)

    build.draft = empty_draft(shards_recipe, build.draft)
    for name in shards_recipe.fields:
        store_tokenizer(build, shards_graph, name)
        entry = FieldEntry.of_graph(shards_graph, name)
        build.draft = with_field(build.draft, entry if name in stored else entry.as_derived())
    number_speakers(build, rows, wanted.speakers)
    add_shards(build, rows, build_shards(build, shards_graph, rows, slots))

    for name in after_shards:
        if name in stored:
            over_shards = graph_over(build.draft, shards_recipe, name)
            add_layer(build, with_codebook(build, over_shards, rows, datasets), name, rows)
        elif name in recipe.fields:
            entry = FieldEntry.of_graph(graph_over(build.draft, shards_recipe, name), name)
            build.draft = with_field(build.draft, entry.as_derived())
    carry_layers(build, shards_graph, rows, datasets)


def _tell_of_namesakes(build: Build, rows: Rows, homes: Sequence[Home]) -> None:
    """Point out speakers of one name in several folders. They are kept apart, though they may be one voice."""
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


def _check_balance(recipe: Recipe, rows: Rows) -> None:
    for by in set(recipe.loader.balance) - _BUILT_IN_BALANCES:
        if not any(by in utterance.labels for utterance in rows.all):
            labels = {name for utterance in rows.all for name in utterance.labels}
            raise unknown_name("value of loader.balance", by, _BUILT_IN_BALANCES | labels)
