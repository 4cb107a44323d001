"""A dataset follows its sources. Only what has changed in them is written."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Unpack

import numpy as np
from msgspec.structs import replace

from shardtts.building.commands.describing import describe_command, describe_corpus
from shardtts.building.options import DEFAULT_SHARD_HOURS, BuildResult, RunKeywords, RunOptions, takes_run_options
from shardtts.building.plan.catalogs import KeptCatalogs
from shardtts.building.plan.provenance.reread import Rereading
from shardtts.building.plan.recipes.matching import Given
from shardtts.building.plan.recipes.own_recipes import OwnRecipes, match_recipes
from shardtts.building.plan.recipes.suitability import suit_text
from shardtts.building.plan.rows import Rows, SplitOf
from shardtts.building.plan.shards.assign import TRAIN, VAL, Sharding, assign, choose_splits, splits_by_speaker
from shardtts.building.steps.apply_edits import with_edits
from shardtts.building.steps.extend import add_new_shards, build_new_shards, require_room_for_labels
from shardtts.building.steps.known import mark_known_ids
from shardtts.building.steps.patches import hide_rows
from shardtts.building.steps.reconcile import reconcile
from shardtts.building.transaction import Build, rehearse, transact
from shardtts.corpus.source import Corpus, OneCorpus
from shardtts.errors import UsageError, require_booleans
from shardtts.format.members import Array
from shardtts.recipes.graph import resolve_fields
from shardtts.recipes.recipe import RecipeSource
from shardtts.storage import Location, StorageOptions, open_store
from shardtts.storage.options import puts_storage_in_force
from shardtts.terminal import counted


class _Update(NamedTuple):
    corpora: list[Corpus]
    allow_commands: bool
    given: Given


@takes_run_options
@puts_storage_in_force
def update(
    dataset: Location,
    corpus: OneCorpus | Iterable[OneCorpus] = (),
    *,
    recipe: RecipeSource | None = None,
    overrides: Mapping[str, Any] | None = None,
    allow_commands: bool = False,
    dry_run: bool = False,
    storage: StorageOptions | None = None,
    **run_options: Unpack[RunKeywords],
) -> BuildResult:
    """Read a dataset's sources again, and take in what was added, changed or lost there.

    It uses the recipe and the corpus flags that the dataset remembers, keeps the edits, and writes only what is new.
    If nothing has changed, no version is made.

    Args:
        dataset: The folder or URL of a packed dataset.
        corpus: Where each source is now, in the order in which they were packed, if any has moved. A dataset that
            remembers no source must be given its corpus once. The options of a `Corpus` go over the remembered ones.
        recipe: The recipe that names your code, if some fields are made with it. None means the dataset's own
            settings.
        overrides: Keys of that recipe to change. None changes nothing.
        allow_commands: Run the shell commands that a corpus gives for its audio. A dataset never remembers this.
        dry_run: Do the work in a temporary folder, change nothing, and say in the result's notices what would change.
        storage: How URLs are read and written. None means the usual `StorageOptions`.
        **run_options: How the work is run. These are the keywords of `RunOptions`, such as `workers` and `device`.

    Returns:
        The number of the version afterwards, and its counts. Its notices say what has changed.
    """
    options, store = RunOptions(**run_options), open_store(dataset, storage)
    require_booleans(allow_commands=allow_commands, dry_run=dry_run)
    if dry_run and (options.cluster is not None or options.part is not None):
        raise UsageError("a dry run works in a temporary folder on this machine; leave out --cluster and --part")
    places = corpus if isinstance(corpus, Iterable) and not isinstance(corpus, str) else [corpus]
    corpora = [place if isinstance(place, Corpus) else Corpus(place) for place in places]
    paths, flags = describe_corpus(corpora) if corpora else ([], {})
    flags = {"allow_commands": allow_commands} | flags
    command = describe_command("update", *paths, recipe=recipe, **flags, overrides=overrides)
    steps = functools.partial(_update, _Update(corpora, allow_commands, Given(recipe, overrides)))
    return rehearse(store, steps, options) if dry_run else transact(store, steps, command, options)


def _update(wanted: _Update, build: Build) -> None:
    """The sources are read in each attempt, as a command that was first may have added one."""
    build.tells_all_changes = True
    catalogs = KeptCatalogs(build.store, build.options, build.notify, lambda: build.destination)
    rereading = Rereading(build.packed, wanted.corpora, wanted.allow_commands, catalogs)
    recipes = match_recipes(build.store, build.draft, wanted.given, build.notify)._replace(keeps_learning=True)
    build.notify(*recipes.for_shards(build.draft).notices)
    with rereading.rows(build.notify) as listed, with_edits(build, listed, is_whole_corpus=True) as rows:
        mark_known_ids(build, rows)
        reconciled = reconcile(build, recipes.for_shards(build.draft), wanted.given, rows)
        _settle_unlisted(build, reconciled.unlisted)
        if _are_all_sources(build, listed, reconciled.unlisted):
            _leave_all_to_the_sources(build)
        _add_new_rows(build, recipes, rows, _splits_like_the_dataset(build, rows, reconciled.splits), catalogs)
    build.draft = replace(build.draft, provenance=replace(build.draft.provenance, sources=tuple(rereading.sources)))


def _settle_unlisted(build: Build, rows: Array) -> None:
    """Drop the rows that no source lists, unless they may be from a source that the dataset does not remember."""
    if len(rows) == 0:
        return
    unlisted = f"the sources lack {counted(len(rows), 'utterance')}, such as {build.packed.ids(rows[:1])[0]!r}"
    if build.draft.provenance.has_all_sources:
        build.outcome.append(unlisted)
        hide_rows(build, rows, is_gone=True)
    else:
        build.outcome.append(f"{unlisted}; they stay, as some came from a program or from shardtts 0.1")


def _are_all_sources(build: Build, listed: Rows, unlisted: Array) -> bool:
    """Whether the sources account for every utterance, even the removed ones, which may be brought back."""
    if build.draft.provenance.has_all_sources:
        return True
    return len(unlisted) == 0 and all(map(listed.lists, build.packed.ids(np.flatnonzero(build.packed.removed))))


def _leave_all_to_the_sources(build: Build) -> None:
    """Record that the sources list everything. Their rejects then take the place of all earlier ones."""
    provenance = replace(build.draft.provenance, has_all_sources=True)
    build.draft = replace(build.draft, rejects=None, rejected={}, provenance=provenance)


def _splits_like_the_dataset(build: Build, rows: Rows, earlier: Mapping[str, str]) -> SplitOf:
    """The splits of new rows. A share is held out as `pack` would do it, and a count is full already."""
    provenance = build.draft.provenance
    remembers_sharding = provenance.shard_hours is not None
    val = provenance.val if remembers_sharding or VAL in build.draft.splits else 0
    is_count = val is not None and val >= 1
    sharding = Sharding(0 if is_count else val, provenance.val_by, DEFAULT_SHARD_HOURS)
    as_in_pack = choose_splits(rows.all, sharding, lambda notice: None)
    may_go_by_speaker = provenance.val_by == "speaker" or not remembers_sharding
    of_speaker = splits_by_speaker(build.packed) if may_go_by_speaker else {}

    def split_of(utterance_id: str, speaker: str, split: str | None) -> str:
        if utterance_id in earlier:
            return earlier[utterance_id]
        if split in (None, TRAIN) and speaker in of_speaker:
            return of_speaker[speaker]
        return as_in_pack(utterance_id, speaker, split)

    return split_of


def _add_new_rows(build: Build, recipes: OwnRecipes, rows: Rows, split_of: SplitOf, catalogs: KeptCatalogs) -> None:
    before = build.draft
    recipe = recipes.for_shards(before)
    if len(rows.new):
        suit_text(resolve_fields(recipe, recipe.fields), rows.all, build.options.max_rejected, build.notify)
    require_room_for_labels(build, rows)
    slots = assign(rows, split_of, before.provenance.shard_hours or DEFAULT_SHARD_HOURS, catalogs)
    add_new_shards(build, recipes, rows, build_new_shards(build, recipes, rows, slots), before)
