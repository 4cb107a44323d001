"""What the journal's steps come to in one version of the dataset, and which of it can be saved."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shardtts.format.hashing import fingerprint
from shardtts.format.members import Array, Label
from shardtts.format.patches import LABEL_PREFIX
from shardtts.report.columns import GOOD
from shardtts.review.catalog import Catalog
from shardtts.review.journal import Key, Step
from shardtts.review.spelling import Spelling

_ROWS_AT_A_TIME = 4096


@dataclass(frozen=True)
class Correction:
    """A new text or speaker for one clip."""

    number: int  # Of its step.
    id: str
    key: Key
    row: int | None  # None if the dataset has lost the clip.
    value: str
    stored: str | None
    conflict: str | None  # In plain words.
    theirs: str | None  # The value that it is in conflict with.


class Pending:
    """It never changes, so a request can use it while another adds a step."""

    def __init__(self, catalog: Catalog, steps: Mapping[int, Step], rows_of_steps: Mapping[int, Array]) -> None:
        self.catalog = catalog
        self.steps = steps
        self.revision = fingerprint(catalog.stamp, list(steps))
        self.removed, self.good = catalog.removed.copy(), catalog.good.copy()
        flags = {"remove": (self.removed, catalog.removed), "good": (self.good, catalog.good)}
        latest: dict[tuple[str, Key], int] = {}
        self._rows_of_steps = rows_of_steps
        for number, step in steps.items():
            if step.key in flags:
                (mask, stored), rows = flags[step.key], rows_of_steps[number]
                mask[rows] = stored[rows] if step.value is None else step.value
            else:
                latest[step.ids[0], step.key] = number
        catalog.read_ahead(row for number in latest.values() for row in rows_of_steps[number].tolist())
        found = (_correction(catalog, number, steps[number], rows_of_steps[number]) for number in latest.values())
        self.corrections = {(each.id, each.key): each for each in found if each}
        self.kept = (catalog.kept | catalog.removed) & ~self.removed
        self.spellings = {
            each.id: self._spelling(each.row) for each in self.corrections.values() if each.row is not None
        }

    def value(self, clip_id: str, key: Key, stored: str) -> str:
        correction = self.corrections.get((clip_id, key))
        return correction.value if correction else stored

    def corrected(self, key: Key) -> Iterator[tuple[int, Correction]]:
        """With their rows."""
        return ((each.row, each) for each in self.corrections.values() if each.key == key and each.row is not None)

    def obstacle(self, correction: Correction) -> str | None:
        """Why it cannot be saved as it is."""
        return correction.conflict or self.spellings[correction.id].refusal

    @cached_property
    def held_back(self) -> list[Correction]:
        return [each for each in self.corrections.values() if self.obstacle(each)]

    @cached_property
    def ready(self) -> list[Correction]:
        return [each for each in self.corrections.values() if not self.obstacle(each)]

    @cached_property
    def flagged(self) -> dict[str, Array]:
        """The rows of each change that is no correction."""
        catalog = self.catalog
        return {
            "remove": np.flatnonzero(self.removed & ~catalog.removed),
            "bring_back": np.flatnonzero(catalog.removed & ~self.removed),
            "good": np.flatnonzero(self.good & ~catalog.good),
            "not_good": np.flatnonzero(catalog.good & ~self.good),
        }

    @cached_property
    def unplaced(self) -> list[str]:
        """The ids that were marked or removed here, and that the dataset has lost since."""
        verdicts: dict[tuple[str, Key], bool] = {}
        for number, step in self.steps.items():
            rows = self._rows_of_steps[number]
            if step.key in ("remove", "good") and len(rows) < len(step.ids):
                for clip_id in set(step.ids).difference(self.catalog.packed.ids(rows)):
                    verdicts[clip_id, step.key] = step.value is not None
        return sorted({clip_id for (clip_id, _), stands in verdicts.items() if stands})

    @cached_property
    def changed(self) -> Array:
        """A mask."""
        mask = (self.removed != self.catalog.removed) | (self.good != self.catalog.good)
        mask[[each.row for each in self.corrections.values() if each.row is not None]] = True
        return np.asarray(mask)

    @cached_property
    def severity(self) -> Array:
        """Above 0 for a suspect."""
        return np.where(self.good, 0, self.catalog.suspects.severity)

    def as_edit(self) -> Iterator[dict[str, Label]]:
        """All that can be saved, as rows for `shardtts.edit`."""
        catalog, changed = self.catalog, np.flatnonzero(self.changed)
        ready: dict[str, dict[str, Label]] = {}
        for correction in self.ready:
            ready.setdefault(correction.id, {})[correction.key] = correction.value
        for rows in np.split(changed, range(_ROWS_AT_A_TIME, len(changed), _ROWS_AT_A_TIME)):
            for row, clip_id in zip(rows.tolist(), catalog.packed.ids(rows), strict=True):
                values = ready.get(clip_id, {})
                if self.removed[row] != catalog.removed[row]:
                    values["remove"] = bool(self.removed[row])
                if self.good[row] != catalog.good[row]:
                    values[LABEL_PREFIX + GOOD] = bool(self.good[row])
                if values:
                    yield {"id": clip_id, **values}

    def _spelling(self, row: int) -> Spelling:
        item = self.catalog.utterance(row)
        text, speaker = (self.value(item["id"], key, item[key]) for key in ("text", "speaker"))
        if not speaker or (item["text"] and not text):  # An edit takes an empty value for no change.
            return Spelling(refusal=f"The {'text' if speaker else 'speaker'} cannot be empty.")
        return self.catalog.spelling(row, text, speaker)


def _correction(catalog: Catalog, number: int, step: Step, rows: Array) -> Correction | None:
    """None if the step was withdrawn, or the dataset has come to agree with it."""
    if not isinstance(step.value, str):
        return None
    row = int(rows[0]) if len(rows) else None
    stored = None if row is None else catalog.utterance(row)[step.key]
    if step.value == stored:
        return None
    if row is None:
        conflict, theirs = "This clip is no longer in the dataset.", None
    elif step.was != stored:
        conflict, theirs = f"The {step.key} was changed in the dataset meanwhile.", stored
    elif step.rival is not None:
        conflict, theirs = f"The {step.key} was changed in another tab meanwhile.", step.rival
    else:
        conflict, theirs = None, None
    return Correction(number, step.ids[0], step.key, row, step.value, stored, conflict, theirs)
