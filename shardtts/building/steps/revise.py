"""The step that gives some rows new values: the one way in which `edit`, `remove` and `update` change a row."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from shardtts.building.jobs import Job, Task
from shardtts.building.plan.recipes.matching import Given, packed_recipe
from shardtts.building.steps.corrections import NO_ROWS, Refuse, make_again
from shardtts.building.steps.patches import add_to_patch, hide_rows, set_names, show_rows
from shardtts.building.steps.sparse import make_members
from shardtts.building.transaction import Build
from shardtts.format.edit_log import REMOVED
from shardtts.format.members import TEXT, Array, Label
from shardtts.format.patches import LANGUAGE, ROW, SPEAKER, label_entries
from shardtts.reading.packed import LABELS
from shardtts.reading.records import shard_records
from shardtts.recipes.graph import FieldGraph


class Revisions:
    """New values for rows, under the keys of the log of edits."""

    def __init__(self) -> None:
        self._rows: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
        self._values: defaultdict[str, list[Label | None]] = defaultdict(list)

    def add(self, row: int, values: Mapping[str, Label | None]) -> None:
        for key, value in values.items():
            self._rows[key].append(row)
            self._values[key].append(value)

    def forget(self, rows: Array) -> None:
        for key, (revised, values) in self.columns().items():
            stays = ~np.isin(revised, rows)
            self._rows[key] = array("q", revised[stays].tolist())
            self._values[key] = list(itertools.compress(values, stays))

    def columns(self) -> dict[str, tuple[Array, list[Label | None]]]:
        filled = sorted(key for key, rows in self._rows.items() if rows)
        return {key: (np.array(self._rows[key], np.int64), self._values[key]) for key in filled}


def revise_rows(build: Build, revisions: Revisions, given: Given, refuse: Refuse) -> None:
    changed: dict[str, Array] = {}
    brought_back = NO_ROWS
    for key, (rows, values) in revisions.columns().items():
        if key == REMOVED:
            is_removed = np.array(values, bool)
            brought_back = rows[~is_removed]
            hide_rows(build, rows[is_removed])
            show_rows(build, brought_back)
        elif key == TEXT:
            _set_texts(build, dict(zip(rows.tolist(), map(str, values), strict=True)))
            changed[key] = rows
        elif key in (SPEAKER, LANGUAGE):
            set_names(build, key, rows, list(map(str, values)))
            changed[key] = rows
        else:
            add_to_patch(build, key, {ROW: rows, **label_entries(values)})
            changed[LABELS] = np.union1d(changed.get(LABELS, NO_ROWS), rows)
    make_again(build, changed, brought_back, given, refuse)


def _set_texts(build: Build, texts: Mapping[int, str]) -> None:
    packed = build.packed

    def plan(position: int, rows: Array) -> list[Task]:
        records = shard_records(packed, position)
        return [Task(replace(records[row], text=texts[row], members={}), None, {}) for row in rows.tolist()]

    job = Job(build.store, FieldGraph(packed_recipe(build.draft), {}, code={}), (TEXT,), layer=TEXT)
    make_members(build, job, np.array(sorted(texts), np.int64), plan)
