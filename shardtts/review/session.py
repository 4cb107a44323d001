"""A dataset under review: its current version, the pending changes, and all that changes either."""

import secrets
import threading
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from shardtts.building.options import BuildResult
from shardtts.building.plan.recipes.matching import Given
from shardtts.corpus.edits.cells import speaker_in, text_in
from shardtts.errors import Error, StorageError, UsageError
from shardtts.fields.base import AUDIO
from shardtts.format.members import Array
from shardtts.format.versions import read_version
from shardtts.maintenance.history import restore
from shardtts.reading.packed import Packed
from shardtts.recipes.recipe import RecipeSource
from shardtts.review.journal import Journal, JournalStep
from shardtts.review.pending import Pending
from shardtts.review.saving import OutdatedError, save_pending
from shardtts.review.selecting import Query, select
from shardtts.review.snapshot import Snapshot
from shardtts.storage import Location, Store, open_store
from shardtts.storage.leases import leased

_SELECTIONS_KEPT = 16


class ReadOnlyError(Error):
    """The dataset cannot be written."""


class Typed(Struct, frozen=True, forbid_unknown_fields=True):
    """A text or a speaker from the page, with what the page showed when the typing began."""

    id: str
    key: Literal["text", "speaker"]
    value: str | None  # None withdraws the correction.
    stored: str | None = None
    shown: str | None = None  # With any pending correction.
    typing: str | None = None


class ClipSelection(NamedTuple):
    """The rows of a query. They stay as they were found, so that a clip does not leave the list while it is open."""

    name: str
    query: Query
    rows: Array


class Session:
    """One dataset under review. Its methods may be called from several threads."""

    def __init__(self, dataset: Location, recipe: RecipeSource | None = None) -> None:
        self.dataset = dataset
        self._given = Given(recipe)
        self._store = open_store(dataset)
        manifest = read_version(self._store)
        if recipe is not None:  # A mistake in it would otherwise show only at the save.
            self._given.load(self._store, manifest, manifest.recipe, [AUDIO])
        self.snapshot = Snapshot(Packed.of(self._store, manifest), self._given)
        self.why_read_only = _why_read_only(self._store)
        self.journal = Journal(self._store)
        self.lock = threading.RLock()  # Also for spelling, as a phonemizer serves one thread at a time.
        self._rows_of_steps: dict[int, Array] = {}
        self._selections: dict[str, ClipSelection] = {}
        self._pending = Pending(self.snapshot, {}, {})

    def pending(self) -> Pending:
        with self.lock:
            snapshot, steps, known = self.snapshot, self.journal.steps(), self._rows_of_steps
            if self._pending.snapshot is not snapshot or self._pending.steps.keys() != steps.keys():
                self._rows_of_steps = {
                    number: known[number] if number in known else snapshot.packed.rows_of(set(step.ids))
                    for number, step in steps.items()
                }
                self._pending = Pending(snapshot, steps, self._rows_of_steps)
            return self._pending

    def refresh(self) -> Pending:
        """Move on to the dataset's current version, whoever has made it."""
        seen = self.snapshot
        manifest = read_version(self._store)  # Outside the lock, as a slow store must not hold up the typing.
        with self.lock:
            if self.snapshot is seen and manifest != seen.packed.manifest:
                self.snapshot = Snapshot(Packed.of(self._store, manifest), self._given, seen)
                self._selections = {}
                self._rows_of_steps = {}
            return self.pending()

    def select(self, query: Query) -> tuple[Pending, ClipSelection]:
        pending = self.pending()
        selection = ClipSelection(secrets.token_hex(8), query, select(pending, query))
        with self.lock:
            if pending.snapshot is self.snapshot:
                self._keep(selection)
        return pending, selection

    def selection(self, name: str) -> tuple[Pending, ClipSelection]:
        with self.lock:
            if name not in self._selections:
                raise OutdatedError("the list is out of date")
            selection = self._selections.pop(name)
            self._keep(selection)
            return self.pending(), selection

    def correct(self, typed: Typed) -> None:
        """Note a typed text or speaker. It is kept whatever has happened to the clip meanwhile."""
        with self.lock:
            read = text_in if typed.key == "text" else speaker_in
            value = None if typed.value is None else read(typed.value, None)
            rival = self._rival_of(typed)
            if value == typed.stored and rival is None:
                value = None
            if rival == value:
                rival = None
            self._add(JournalStep(typed.key, [typed.id], value, typed.stored, rival, typed.typing))

    def flag(self, key: Literal["remove", "good"], clip_id: str, value: bool) -> None:
        with self.lock:
            snapshot = self.snapshot
            if key == "good" and snapshot.has_other_label_good:
                raise UsageError("the dataset has a label of your own called good, which the mark would overwrite")
            flags = snapshot.removed if key == "remove" else snapshot.good
            stored = flags[snapshot.row_of(clip_id)]
            self._add(JournalStep(key, [clip_id], None if value == stored else value))

    def remove_selection(self, name: str, value: bool) -> int:
        """Remove the selection's clips, or bring them back. Returns how many clips that changes."""
        with self.lock:
            pending, selection = self.selection(name)
            rows = np.sort(selection.rows[pending.removed[selection.rows] != value])
            if len(rows):
                number = self._add(JournalStep("remove", pending.snapshot.packed.ids(rows), value))
                self._rows_of_steps[number] = rows
            return len(rows)

    def undo(self) -> JournalStep | None:
        with self.lock:
            return self.journal.undo()

    def redo(self) -> JournalStep | None:
        with self.lock:
            return self.journal.redo()

    def save(self, revision: str) -> BuildResult:
        """Save what the page showed at that revision, as one version. What cannot be saved stays pending."""
        with self.lock:
            self._require_writable()
            pending = self.refresh()
            if pending.revision != revision:
                raise OutdatedError("the dataset or the pending changes have changed; look at them again")
            result = save_pending(pending, self._given)
            self.journal.forget(pending.steps.keys() - {correction.number for correction in pending.held_back})
            self.refresh()
            return result

    def restore(self, version: int) -> BuildResult:
        """Restore an earlier version. Pending changes stay pending."""
        with self.lock:
            self._require_writable()
            result = restore(self.dataset, version)
            self.refresh()
            return result

    def _rival_of(self, typed: Typed) -> str | None:
        """A pending value that the page had not shown when the typing began."""
        pending = self.pending()
        correction = pending.corrections.get((typed.id, typed.key))
        if correction is None or typed.value is None:
            return None
        step = pending.steps[correction.number]
        if typed.typing is not None and step.typing == typed.typing:
            return step.rival
        was_shown = typed.shown is not None and correction.value == typed.shown.strip()
        return None if was_shown else correction.value

    def _add(self, step: JournalStep) -> int:
        self._require_writable()
        return self.journal.add(step)

    def _keep(self, selection: ClipSelection) -> None:
        self._selections[selection.name] = selection
        if len(self._selections) > _SELECTIONS_KEPT:
            del self._selections[next(iter(self._selections))]

    def _require_writable(self) -> None:
        if self.why_read_only:
            raise ReadOnlyError(f"the dataset is read-only: {self.why_read_only}")


def _why_read_only(store: Store) -> str | None:
    """Why the dataset cannot be written, or None if it can.

    It tries the first thing that an edit does, as permissions tell nothing of a bucket or of a mount.
    """
    try:
        with leased(store, "build"):
            return None
    except StorageError as error:
        return str(error).rpartition(": ")[2]  # The lease's name would only puzzle.
