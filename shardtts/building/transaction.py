"""Every change to a dataset is a few steps over a draft of its manifest, and one commit.

Steps write only files that are named by their content, which no reader sees until the commit. If another command
commits first, the steps are replayed on its result and find their own work finished. So commands that run at once
leave the dataset as if they had run in turn.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from shardtts.building.changes import displaced_scores, find_changes
from shardtts.building.executors.job_array import ShareBuilt
from shardtts.building.executors.runner import Runner
from shardtts.building.jobs import Counts
from shardtts.building.options import BuildResult, Notices, RunOptions
from shardtts.building.output.commit import commit, find_head, refresh
from shardtts.building.output.destination import (
    Destination,
    content_files,
    open_alone,
    open_destination,
    open_scratch,
    require_no_foreign_files,
)
from shardtts.building.output.likeness import with_likeness
from shardtts.building.output.upgrade import UPGRADE_NOTICE, upgraded
from shardtts.errors import DamageError, Error, MissingFileError
from shardtts.format import names
from shardtts.format.manifest import FORMAT_VERSION, Commit, Manifest, NotADatasetError
from shardtts.format.manifest_file import read_manifest
from shardtts.format.versions import read_head
from shardtts.progress import format_bytes
from shardtts.reading.packed import Packed
from shardtts.storage import LocalStore, Store
from shardtts.storage.local import temporary_folder
from shardtts.storage.overlay import OverlayStore
from shardtts.terminal import command_line, counted

_MOST_ATTEMPTS = 50


class Build:
    """One attempt at a command's steps."""

    def __init__(self, runner: Runner, seen: Manifest | None) -> None:
        self.runner = runner
        self.destination = runner.destination
        self.store = runner.destination.store
        self.options = runner.options
        self.notify = runner.notify
        self.is_upgrade = seen is not None and seen.format_version != FORMAT_VERSION
        self.base = None if seen is None else upgraded(seen, self.store, self.destination, self.notify)
        """The version that the steps start from, if there is a dataset."""
        self.outcome: list[str] = []
        """Notices that are true only once the draft is committed."""
        self.tells_all_changes = False
        """Whether the user is told of each change, and not only of losses."""
        self.passed_limit: list[str | None] = []
        """The layers, and None for the shards, whose rejects were held against the limit."""
        self.draft: Manifest
        """The version that they are making. Where there is no dataset yet, the first step sets it."""
        if self.base is not None:
            self.draft = self.base
        self._packed: Packed | None = None

    @property
    def packed(self) -> Packed:
        """The draft, as a reader would see it."""
        if self._packed is None or self._packed.manifest is not self.draft:
            self._packed = Packed.of(self.store, self.draft)
        return self._packed


CommandSteps = Callable[[Build], Counts | None]


def transact(
    store: Store,
    steps: CommandSteps,
    command: str | None,
    options: RunOptions,
    notify: Notices | None = None,
    *,
    may_create: bool = False,
    erase: Callable[[Destination], None] | None = None,
) -> BuildResult:
    """Run `steps`, and commit their draft as a version that records `command`. With no command, commit nothing.

    `erase` deletes files after the commit. No other command can then run meanwhile, and nothing can be undone.
    """
    notify = notify or Notices(options)
    if may_create:
        require_room_for_dataset(store)
    else:
        read_head(store)  # It fails where there is no dataset, before anything is written.
    opening = open_alone(store) if erase else open_destination(store, notify)
    with _leaving_no_empty_folder(store), opening as destination:
        runner = Runner(destination, options, notify)
        try:
            counts, version = _run_until_committed(runner, steps, command, can_be_undone=erase is None)
        except ShareBuilt as built:
            counts, version = built.counts, None
        if erase:
            erase(destination)
    return _result(runner, counts, version)


def rehearse(store: Store, steps: CommandSteps, options: RunOptions) -> BuildResult:
    """A dry run: do all of the work in a temporary folder, and say what a commit would change."""
    seen, notify = read_head(store), Notices(options)
    with temporary_folder() as folder, open_scratch(OverlayStore(store, Path(folder))) as destination:
        build = Build(Runner(destination, options, notify), seen)
        steps(build)
        changes = [] if build.draft == build.base else find_changes(build.store, build.base, build.draft)
    verdict = "; its version would say:" if changes else ", and there is nothing to change"
    notify(*build.outcome, f"this was a dry run{verdict}", *(f"- {change.summary}" for change in changes))
    return _result(build.runner, Counts(build.draft.utterances, build.draft.rejected), None)


def _result(runner: Runner, counts: Counts, version: int | None) -> BuildResult:
    return BuildResult(
        utterances=counts.utterances,
        rejected={kind: tally.count for kind, tally in counts.rejected.items()},
        computed=dict(runner.computed),
        notices=runner.notify.told,
        version=version,
    )


@contextmanager
def _leaving_no_empty_folder(store: Store) -> Iterator[None]:
    """Remove a new dataset's folder again if it stays empty, as when a command fails before its first tar."""
    new_folder = store.root if isinstance(store, LocalStore) and not store.root.exists() else None
    try:
        yield
    finally:
        if new_folder:
            with suppress(OSError):
                new_folder.rmdir()


def require_room_for_dataset(store: Store) -> None:
    if find_head(store) is not None:
        return
    try:
        require_no_foreign_files(store)
    except Error:
        if find_head(store) is None:  # Or another command has just made one.
            raise


def _run_until_committed(
    runner: Runner, steps: CommandSteps, command: str | None, *, can_be_undone: bool
) -> tuple[Counts, int | None]:
    destination = runner.destination
    for _ in range(_MOST_ATTEMPTS):
        seen = find_head(destination.store)
        build = Build(runner, seen)
        counts = steps(build)
        if command is None:
            assert counts is not None
            build.notify(*build.outcome)
            return counts, None
        build.draft = with_likeness(destination, build.draft, build.base)
        committed = _commit_draft(build, seen, command, can_be_undone=can_be_undone)
        if committed is not None:
            counts = counts or Counts(committed.utterances, committed.rejected)
            return counts, committed.version.number
    raise Error(f"{destination.store.url()} keeps changing; run this again later, and its work will be reused")


def _commit_draft(build: Build, seen: Manifest | None, command: str, *, can_be_undone: bool) -> Manifest | None:
    """Commit the draft if it differs from the base. Returns the current version, or None if another was first."""
    store, base = build.store, build.base
    if seen and not _is_in_place(store, seen):
        build.outcome.insert(0, f"recovered {store.url(names.MANIFEST)} from version {seen.version.number}")
    if seen and base and replace(build.draft, version=base.version) == base:
        # Format 1 is left as it is, so that older programs can go on reading it.
        if not build.is_upgrade and not refresh(build.destination, seen, base):
            return None
        _finish(build, ["nothing has changed"] if build.tells_all_changes else [])
        return base

    changes = find_changes(store, base, build.draft)
    version = Commit(
        number=base.version.number + 1 if base else 1,
        time=datetime.now(UTC).isoformat(timespec="milliseconds"),
        command=command,
        changes=tuple(change.summary for change in changes),
        lineage=build.draft.lineage,
    )
    manifest = replace(build.draft, version=version)
    build.outcome += displaced_scores(store, base, manifest)
    if not commit(build.destination, seen, base, manifest):
        return None
    losses = [change.loss for change in changes if change.loss]
    told = list(version.changes) if build.tells_all_changes else losses
    if losses:
        told.append(f"to undo this: {command_line('restore', store.url(), version.number - 1)}")
    if build.is_upgrade:
        build.outcome.append(UPGRADE_NOTICE)
    _finish(build, [*told, *_superseded_notice(store, base, manifest)] if can_be_undone else [])
    return manifest


def _is_in_place(store: Store, head: Manifest) -> bool:
    try:
        return read_manifest(store) == head
    except (DamageError, NotADatasetError):
        return False


def _finish(build: Build, notices: list[str]) -> None:
    for layer in build.passed_limit:
        with suppress(MissingFileError):  # The list of an earlier run that failed.
            build.store.delete(names.in_layer(layer, names.REJECTED_UNPUBLISHED))
    build.notify(*build.outcome, *notices)


def _superseded_notice(store: Store, base: Manifest | None, manifest: Manifest) -> list[str]:
    def tars_of(version: Manifest) -> list[object]:
        return [version.tars(layer) for layer in [None, *version.layers]]

    if base and tars_of(base) == tars_of(manifest):  # As after an edit.
        return []
    current = manifest.file_sizes()
    sizes = [size for name, size in content_files(store).items() if name.endswith(".tar") and name not in current]
    if not sizes:
        return []
    # It does not suggest `clean`, which would make a mistake that has just happened permanent.
    return [
        f"kept {counted(len(sizes), 'superseded tar')} ({format_bytes(sum(sizes))}), which a reader that globs would "
        "pick up; `shardtts info --urls SPLIT` lists the current ones"
    ]
