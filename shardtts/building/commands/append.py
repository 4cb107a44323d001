"""New utterances become new shards of a dataset, with all of its fields. Nothing that is there changes."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np

from shardtts.building.draft import FieldEntry, with_derived_fields_updated, with_field
from shardtts.building.jobs import Slot
from shardtts.building.options import BuildResult, Notices, RunOptions
from shardtts.building.output.labels import require_few_labels
from shardtts.building.plan.assign import TRAIN, VAL, Sharding, assign, choose_splits
from shardtts.building.plan.intake import take_in
from shardtts.building.plan.matching import (
    Given,
    graph_over,
    layer_graph,
    match_layer,
    other_settings,
    shards_graph,
    shards_mismatch,
)
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.suitability import suit_text
from shardtts.building.steps.known import check_repeated_audio, mark_known_ids, reject_known_that_differ
from shardtts.building.steps.layers import extend_layer
from shardtts.building.steps.shards import add_shards, build_shards, number_speakers
from shardtts.building.transaction import Build, transact
from shardtts.corpus.source import CorpusSource
from shardtts.corpus.utterance import DEFAULT_SPEAKER
from shardtts.errors import UsageError
from shardtts.format.manifest import Manifest
from shardtts.format.table import Table
from shardtts.format.versions import read_head
from shardtts.recipes.graph import FieldGraph, resolve_fields
from shardtts.recipes.vocabularies import with_vocabularies
from shardtts.storage import Store


def append_corpus(
    corpus: CorpusSource,
    store: Store,
    given: Given,
    fields: Sequence[str] | None,
    sharding: Sharding,
    speakers: Mapping[str, int] | None,
    command: str,
    options: RunOptions,
) -> BuildResult:
    dataset, notify = read_head(store), Notices(options)
    if new_fields := sorted(set(fields or ()) - dataset.fields.keys()):
        raise UsageError(f"the dataset has no {new_fields[0]}; add it with its tool, before or after --append")
    recipe = _match_recipes(store, dataset, given, notify)[None].for_shards(dataset)  # Before the corpus is read.
    notify(*recipe.notices)
    if given == Given() and "tokens" in dataset.stored_fields:
        notify("the dataset's recipe and symbols are used; --tokens.symbols corpus would add any new symbols")
    with take_in(corpus, notify, has_train=TRAIN in dataset.splits) as rows:
        suit_text(resolve_fields(recipe, recipe.fields), rows.all, options.max_rejected, notify)
        return transact(store, functools.partial(_append, given, rows, sharding, speakers), command, options, notify)


def _append(given: Given, rows: Rows, sharding: Sharding, speakers: Mapping[str, int] | None, build: Build) -> None:
    before = build.draft
    if speakers and not before.speakers.items() <= speakers.items():
        raise UsageError("with --append, the speaker map must keep every id of the dataset")
    matched = _match_recipes(build.store, before, given, build.notify)
    mark_known_ids(build, rows)
    _require_room_for_labels(build, rows)
    if DEFAULT_SPEAKER in before.speakers and DEFAULT_SPEAKER in rows.new.distinct("speaker"):
        build.notify(
            "the new utterances name no speaker, and join the dataset's unnamed one; --speaker sets them apart"
        )

    graph = _with_new_symbols(build, matched[None], rows)
    number_speakers(build, rows, speakers)
    index_names = build_shards(build, graph, rows, _assign_like_the_dataset(build, rows, sharding))
    reject_known_that_differ(build, graph.recipe, rows)
    add_shards(build, rows, index_names)
    check_repeated_audio(build, before)

    for name in before.layers_in_order:
        recipe = matched[name].for_layer(build.draft, name)
        recipe = with_vocabularies(graph_over(build.draft, recipe, name), rows.new, before)
        extend_layer(build, layer_graph(build.store, build.draft, recipe, name), name, rows)
    if build.draft.vocabularies != before.vocabularies:
        build.draft = with_derived_fields_updated(build.draft)
    added = build.draft.shards[len(before.shards) :]
    build.outcome.append(f"appended {sum(shard.utterances for shard in added):,} utterances in {len(added):,} shards")


def _match_recipes(store: Store, dataset: Manifest, given: Given, notify: Notices) -> dict[str | None, Given]:
    """What makes each layer, and under None the shards. They may have come from different recipes."""
    matched: dict[str | None, Given] = {name: match_layer(store, dataset, name, given) for name in dataset.layers}
    for name in dataset.layers:
        if matched[name] == Given() and any(key.startswith(f"{name}.") for key in given.overrides or ()):
            notify(f"the layer {name} keeps its own settings, which are not the ones given")
    mismatch = shards_mismatch(store, dataset, given)
    fitted_by_it = [name for name in dataset.layers if given.source is not None and matched[name] == given]
    if mismatch and any(_has_a_recipe_of_its_own(store, dataset, name, given) for name in fitted_by_it):
        notify("the recipe makes a layer but not the shards, which keep the dataset's own settings")
        given = Given(None, given.overrides)
        mismatch = shards_mismatch(store, dataset, given)
    if mismatch:
        raise other_settings(mismatch)
    return matched | {None: given}


def _require_room_for_labels(build: Build, rows: Rows) -> None:
    known = set(Table(build.store, build.draft.table).label_names)
    if new := {name for utterance in rows.new for name in utterance.labels} - known:
        require_few_labels(known | new, f"with those of {build.store.url()}")


def _has_a_recipe_of_its_own(store: Store, dataset: Manifest, layer: str, given: Given) -> bool:
    """Not just any recipe that leaves the layer's settings alone: that one may be a mistake."""
    if dataset.layers[layer].settings:
        return True
    try:
        match_layer(store, dataset, layer, Given(None, given.overrides))
    except UsageError:
        return True
    return False


def _with_new_symbols(build: Build, given: Given, rows: Rows) -> FieldGraph:
    """The graph of the shards' fields. Vocabularies that are left to the corpus grow at their ends."""
    before = build.draft
    recipe = given.for_shards(before)
    recipe = with_vocabularies(resolve_fields(recipe, recipe.fields), rows.new, before)
    graph = shards_graph(build.store, before, recipe)
    for name in recipe.fields:
        if graph.specs[name].fingerprint != before.fields[name].fingerprint:
            build.draft = with_field(build.draft, FieldEntry.of_graph(graph, name))
    return graph


def _assign_like_the_dataset(build: Build, rows: Rows, sharding: Sharding) -> list[Slot]:
    if len(rows.new) == 0:
        return []
    if split_of := _splits_by_speaker(build.store, build.draft):
        return assign(rows, lambda _, speaker, split: split or split_of.get(speaker, TRAIN), sharding.shard_hours)
    if sharding.val is None and VAL not in build.draft.splits:
        sharding = dataclasses.replace(sharding, val=0)
    return assign(rows, choose_splits(rows.new, sharding, lambda notice: None), sharding.shard_hours)


def _splits_by_speaker(store: Store, dataset: Manifest) -> dict[str, str]:
    """Empty unless the dataset holds out whole speakers, who must then stay held out."""
    if len(dataset.splits) == 1:
        return {}
    found: dict[int, str] = {}
    by_shard = np.split(Table(store, dataset.table).load("speaker"), dataset.shard_starts()[1:-1])
    for shard, speakers in zip(dataset.shards, by_shard, strict=True):
        for speaker in np.unique(speakers).tolist():
            if found.setdefault(speaker, shard.split) != shard.split:
                return {}
    return {name: found[number] for name, number in dataset.speakers.items() if number in found}
