"""New utterances become new shards of a dataset, with all of its fields. Nothing that is there changes."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from shardtts.building.jobs import Slot
from shardtts.building.options import BuildResult, Notices, RunOptions
from shardtts.building.plan.catalogs import KeptCatalogs, open_catalogs
from shardtts.building.plan.imported_codes import CodesImport
from shardtts.building.plan.intake import take_in
from shardtts.building.plan.provenance.remembered import source_read_in
from shardtts.building.plan.recipes.matching import Given, packed_recipe
from shardtts.building.plan.recipes.own_recipes import match_recipes
from shardtts.building.plan.recipes.suitability import suit_text
from shardtts.building.plan.repacking.dataset_corpus import datasets_in
from shardtts.building.plan.repacking.inherited import audio_notices
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.shards.assign import TRAIN, VAL, Sharding, assign, choose_splits, splits_by_speaker
from shardtts.building.steps.apply_edits import with_edits
from shardtts.building.steps.extend import add_new_shards, build_new_shards, require_room_for_labels
from shardtts.building.steps.follow_ids import tell_of_returns
from shardtts.building.steps.known import mark_known_ids, reject_known_that_differ, require_no_known_excluded
from shardtts.building.steps.remember import remember
from shardtts.building.transaction import Build, transact
from shardtts.corpus.combine import CorpusContext
from shardtts.corpus.source import CorpusSource
from shardtts.corpus.utterance import DEFAULT_SPEAKER
from shardtts.errors import UsageError
from shardtts.format.manifest import Provenance, Source
from shardtts.format.versions import read_head
from shardtts.recipes.graph import resolve_fields
from shardtts.storage import Store
from shardtts.terminal import counted


class _Append(NamedTuple):
    given: Given
    sharding: Sharding
    speakers: Mapping[str, int] | None
    listed: Rows
    source: Source | None
    catalogs: KeptCatalogs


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
    notify(*match_recipes(store, dataset, given, notify).for_shards(dataset).notices)  # Before the corpus is read.
    if given == Given() and "tokens" in dataset.stored_fields and not dataset.tokenizer:
        notify("the dataset's recipe and symbols are used; --tokens.symbols corpus would add any new symbols")
    notify(*audio_notices(datasets_in(corpus), packed_recipe(dataset).audio))
    context = CorpusContext(has_train=TRAIN in dataset.splits)
    with (
        open_catalogs(store, options, notify) as catalogs,
        take_in(corpus, notify, context, CodesImport.of_manifest(dataset), catalogs) as listed,
    ):
        wanted = _Append(given, sharding, speakers, listed, source_read_in(context), catalogs)
        return transact(store, functools.partial(_append, wanted), command, options, notify)


def _append(wanted: _Append, build: Build) -> None:
    before = build.draft
    if wanted.speakers and (not_kept := before.speakers.items() - wanted.speakers.items()):
        name, number = min(not_kept)
        raise UsageError(
            f"with --append, the speaker map must keep every id of the dataset; give {name!r} the id {number}"
        )
    with with_edits(build, wanted.listed, is_whole_corpus=False) as rows:
        if rows.total:
            _append_rows(build, wanted, rows)
    added = build.draft.shards[len(before.shards) :]
    build.outcome.append(
        f"appended {counted(sum(shard.utterances for shard in added), 'utterance')} in {counted(len(added), 'shard')}"
    )
    if added or (wanted.source and not before.provenance.has_all_sources):
        remember(build, _with_source(build.draft.provenance, wanted.source))


def _append_rows(build: Build, wanted: _Append, rows: Rows) -> None:
    before = build.draft
    recipes = match_recipes(build.store, before, wanted.given, build.notify)
    recipe = recipes.for_shards(before)
    suit_text(resolve_fields(recipe, recipe.fields), rows.all, build.options.max_rejected, build.notify)
    require_no_known_excluded(build, rows)
    mark_known_ids(build, rows)
    require_room_for_labels(build, rows)
    tell_of_returns(build, before, rows)
    if DEFAULT_SPEAKER in before.speakers and DEFAULT_SPEAKER in rows.new.distinct("speaker"):
        build.notify(
            "the new utterances name no speaker, and join the dataset's unnamed one; --speaker sets them apart"
        )
    slots = _assign_like_the_dataset(build, rows, wanted.sharding, wanted.catalogs)
    index_names = build_new_shards(build, recipes, rows, slots, wanted.speakers)
    reject_known_that_differ(build, recipe, rows)
    add_new_shards(build, recipes, rows, index_names, before)
    has_held_out = any(slot.split == VAL for slot in slots) and VAL not in rows.new.distinct("split")
    if has_held_out and before.provenance.val == 0:  # Or `update` would take them for rows that belong in train.
        build.draft = replace(build.draft, provenance=replace(before.provenance, val=wanted.sharding.val))


def _with_source(provenance: Provenance, source: Source | None) -> Provenance:
    """Add the appended source. A corpus that has grown stays one source, to be read as it was this time."""
    if source is None:
        return replace(provenance, has_all_sources=False)
    sources = list(provenance.sources)
    for number, earlier in enumerate(sources):
        if _stands_for(source, earlier):
            sources[number] = replace(source, has_train=earlier.has_train)
            break
    else:
        sources.append(source)
    return replace(provenance, sources=tuple(sources))


def _stands_for(source: Source, earlier: Source) -> bool:
    """Whether `source` lists all that the dataset has from `earlier`. An append excludes nothing that is there."""

    def described(each: Source, ignored: dict[str, None]) -> object:
        return [(corpus.path, corpus.flags | ignored) for corpus in each.corpora], each.homes

    has_limit = any("limit" in corpus.flags for corpus in source.corpora)
    ignored = dict.fromkeys(["exclude"] if has_limit else ["exclude", "limit"])
    return described(source, ignored) == described(earlier, ignored)


def _assign_like_the_dataset(build: Build, rows: Rows, sharding: Sharding, catalogs: KeptCatalogs) -> list[Slot]:
    if len(rows.new) == 0:
        return []
    if of_speaker := splits_by_speaker(build.packed):

        def split_of(utterance_id: str, speaker: str, split: str | None) -> str:
            return split or of_speaker.get(speaker, TRAIN)

        return assign(rows, split_of, sharding.shard_hours, catalogs)
    if sharding.val is None and VAL not in build.draft.splits:
        sharding = dataclasses.replace(sharding, val=0)
    return assign(rows, choose_splits(rows.new, sharding, lambda notice: None), sharding.shard_hours, catalogs)
