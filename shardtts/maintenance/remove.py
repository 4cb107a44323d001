"""Taking utterances out by conditions: so that they can be brought back, or for good."""

import dataclasses
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from shardtts.building.commands.describing import describe_command
from shardtts.building.executors.runner import Runner
from shardtts.building.options import BuildResult, Notices, RunOptions
from shardtts.building.output.destination import Destination
from shardtts.building.output.edit_log import extended_log
from shardtts.building.steps.patches import hide_rows
from shardtts.building.transaction import Build, rehearse, transact
from shardtts.errors import DamageError, Error, MissingFileError, UsageError, require, require_booleans
from shardtts.format.edit_log import removal_of, removed_ids
from shardtts.format.members import Array
from shardtts.format.versions import kept_versions, read_head, read_tags
from shardtts.maintenance.choice import Choice
from shardtts.maintenance.purging.doomed import Doomed, read_doomed, store_doomed
from shardtts.maintenance.purging.erase import erase
from shardtts.maintenance.purging.finding import find_doomed
from shardtts.progress import format_duration
from shardtts.reading.conditions import Conditions
from shardtts.reading.filtering import Filter
from shardtts.reading.packed import Packed
from shardtts.storage import Location, StorageOptions, Store, open_store
from shardtts.storage.options import puts_storage_in_force
from shardtts.terminal import counted

_EXAMPLES = 5


@puts_storage_in_force
def remove(
    dataset: Location,
    filters: Filter | None = None,
    *,
    keep: bool = False,
    purge: bool = False,
    dry_run: bool = False,
    storage: StorageOptions | None = None,
    progress: bool = False,
    **conditions: Any,
) -> BuildResult:
    """Take the utterances that pass `filters` and meet all of the conditions out of a dataset.

    No tar is written. The utterances stay out through `update`, `pack_corpus` and appends, and `edit` or `restore`
    brings them back. At least one filter or condition must be given, and at least one utterance must remain.

    Args:
        dataset: The folder or URL of a packed dataset.
        filters: Chooses the utterances. With None, the conditions alone do.
        keep: Keep the chosen utterances, and take out all the others.
        purge: Erase the utterances from every file and every version, as for a takedown. It asks no question and
            cannot be undone. If it is killed, call it again.
        dry_run: Change nothing, and say in the result's notices what would go.
        storage: How URLs are read and written. None means the usual `StorageOptions`.
        progress: Show progress, and print notices as they come.
        **conditions: The conditions of `shardtts remove`, such as `ids=["a"]`, `speakers=["ana"]` or
            `where="snr_db<15"`.

    Returns:
        The new version's number, and how many utterances remain. Its notices say which went.
    """
    require(isinstance(filters, Filter | None), "filters", filters, "a shardtts.Filter; give ids as ids=[...]")
    require_booleans(keep=keep, purge=purge, dry_run=dry_run)
    choice = choose(Conditions.named(conditions), filters, keep)
    store, options = open_store(dataset, storage), RunOptions(progress=progress)
    if purge:
        return purge_chosen(store, choice, options, dry_run=dry_run, confirm=lambda: None)
    return remove_chosen(store, choice, options, dry_run=dry_run)


def choose(conditions: Conditions, filters: Filter | None, keep: bool) -> Choice:
    given = tuple(each for each in (conditions, filters) if each and each != Filter())
    if not given:
        raise UsageError("say which utterances, such as with --ids, --speakers or --where")
    return Choice(given, keep)


def remove_chosen(store: Store, choice: Choice, options: RunOptions, *, dry_run: bool) -> BuildResult:
    def steps(build: Build) -> None:
        build.tells_all_changes = True
        packed = build.packed
        rows = np.flatnonzero(choice.rows_in(packed) & packed.kept)
        _require_others(packed, rows)
        build.outcome.append(_describe_rows(packed, rows))
        _take_out(build, rows, choice.named_ids())

    return rehearse(store, steps, options) if dry_run else transact(store, steps, _command(choice), options)


def purge_chosen(
    store: Store, choice: Choice, options: RunOptions, *, dry_run: bool, confirm: Callable[[], None]
) -> BuildResult:
    """Erase utterances for good. `confirm` is called once the user has been told what would go, and may raise."""
    notify = Notices(options)
    read_head(store)
    if not dry_run and (unfinished := read_doomed(store)):
        notify("finishing a purge that was interrupted")
        _purge(store, unfinished, options, notify)

    packed = Packed.of(store, read_head(store))
    doomed, twins = find_doomed(packed, choice, notify)
    rows = _kept_rows(packed, doomed.ids)
    _require_others(packed, rows)
    notify(_describe_rows(packed, rows))
    notify(*_describe_the_rest(packed, doomed, twins))
    if (doomed.all_ids or doomed.unjudged_edits) and not dry_run:
        confirm()
        return _purge(store, doomed, options, notify)
    notify("this was a dry run" if dry_run else "nothing was purged")
    manifest = packed.manifest
    return BuildResult(
        utterances=manifest.utterances - (len(rows) if dry_run else 0),
        rejected={kind: tally.count for kind, tally in manifest.rejected.items()},
        computed={},
        notices=notify.told,
        version=None if dry_run else manifest.version.number,
    )


def _purge(store: Store, doomed: Doomed, options: RunOptions, notify: Notices) -> BuildResult:
    def steps(build: Build) -> None:
        rows = _kept_rows(build.packed, doomed.ids)
        _require_others(build.packed, rows)
        if read_doomed(store) not in (None, doomed):
            raise Error(f"another purge of {store.url()} has begun meanwhile; run this again")
        store_doomed(build.destination, doomed)
        _take_out(build, rows, doomed.ids)

    def erase_doomed(destination: Destination) -> None:
        erase(Runner(destination, options, notify), doomed)

    # The conditions are not recorded, as they may quote what is erased.
    return transact(store, steps, "remove --purge", options, notify, erase=erase_doomed)


def _take_out(build: Build, rows: Array, named: Set[str]) -> None:
    """Hide these rows and log their removal. Ids that were `named` stay out even if the dataset lacks them now."""
    packed, edits = build.packed, build.draft.edits
    absent = named - set(packed.ids(packed.rows_of(named)))
    if absent:
        absent -= removed_ids(build.store, edits.log)
    if absent:
        build.outcome.append(
            f"{counted(len(absent), 'id')} that the dataset does not have will stay out if a corpus lists them"
        )
    log = extended_log(build.destination, edits.log, map(removal_of, [*packed.ids(rows), *sorted(absent)]))
    build.draft = replace(build.draft, edits=replace(edits, log=log))
    hide_rows(build, rows)


def _kept_rows(packed: Packed, ids: Set[str]) -> Array:
    rows = np.sort(packed.rows_of(ids))
    return np.asarray(rows[packed.are_kept(rows)])


def _require_others(packed: Packed, rows: Array) -> None:
    if len(rows) == packed.manifest.utterances:
        raise UsageError(f"that would remove every utterance of {packed.store.url()}, so nothing was changed")


def _describe_rows(packed: Packed, rows: Array) -> str:
    count = f"{len(rows):,} of {counted(packed.manifest.utterances, 'utterance')} will go"
    if len(rows) == 0:
        return count
    seconds = packed.table["num_samples"][rows].sum(dtype=np.int64) / packed.manifest.sample_rate
    return f"{count} ({format_duration(seconds)}), such as {_examples(packed.ids(rows[:_EXAMPLES]))}"


def _describe_the_rest(packed: Packed, doomed: Doomed, twins: list[str]) -> Iterator[str]:
    """What else a purge would do, and what it would not."""
    if len(doomed.ids) > len(_kept_rows(packed, doomed.ids)):
        yield f"with those that are out already, which a file may still hold, that is {len(doomed.ids):,} to erase"
    if twins:
        yield f"it leaves {counted(len(twins), 'other utterance')} with the same audio, such as {_examples(twins)}"
    if doomed.unjudged_edits:
        yield (
            f"it also erases the logged edits of {counted(len(doomed.unjudged_edits), 'utterance')} that no version "
            f"has, since the conditions cannot be judged on them, such as {_examples(sorted(doomed.unjudged_edits))}"
        )
    tags = read_tags(packed.store)
    for manifest in kept_versions(packed.store):
        with suppress(DamageError, MissingFileError):
            earlier, number = Packed.of(packed.store, manifest), manifest.version.number
            if earlier.are_kept(doomed.rows_in(earlier)).sum() == manifest.utterances:
                tagged = "".join(f", and its tag {name}" for name in tags if tags[name] == number)
                yield f"it deletes version {number}, which has nothing else{tagged}"


def _examples(ids: list[str]) -> str:
    return ", ".join(map(repr, ids[:_EXAMPLES]))


def _command(choice: Choice) -> str:
    flags: dict[str, Any] = {}
    for conditions in choice.conditions:
        for field in dataclasses.fields(conditions):
            value = getattr(conditions, field.name)
            if value not in (None, {}):
                flags[field.name] = sorted(value) if isinstance(value, frozenset) else value
    return describe_command("remove", **flags, keep=choice.keep)
