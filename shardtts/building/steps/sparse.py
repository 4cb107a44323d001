"""The step that makes one member anew for a few rows, in small tars that a patch points into."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from shardtts.building.jobs import Job, ShardWork, Slot, Task, Written
from shardtts.building.output.destination import Destination
from shardtts.building.plan.shards.from_dataset import by_shard
from shardtts.building.steps.patches import add_to_patch
from shardtts.building.transaction import Build
from shardtts.building.worker.assemble import assemble
from shardtts.format import names
from shardtts.format.code_shape import CODE_COLUMNS, NO_CODES, code_columns
from shardtts.format.index import ABSENT, Reject, read_index
from shardtts.format.manifest import TarFile
from shardtts.format.members import TEXT, Array
from shardtts.format.patches import ROW, Entries, as_strings, encode_warnings, member_entries
from shardtts.reading.packed import Packed
from shardtts.reading.records import index_of

_ROWS_PER_TAR = 4096

# The tasks for some rising rows of the shard at a position, in that order.
PlanRows = Callable[[int, Array], list[Task]]


class MadeMembers(NamedTuple):
    entries: Entries
    tars: list[TarFile]
    rejects: list[Reject]


def make_members(build: Build, job: Job, rows: Array, plan: PlanRows, first_number: int = 0) -> MadeMembers:
    """Make the job's member for these rising rows, of which there is at least one, and add it to the patch.

    A row that is rejected is left without the member.
    """
    packed, name = build.packed, str(job.layer)

    def work() -> Iterator[ShardWork]:
        for number, start in enumerate(range(0, len(rows), _ROWS_PER_TAR), first_number):
            groups = by_shard(packed, rows[start : start + _ROWS_PER_TAR])
            tasks = [task for position, some in groups for task in plan(position, some)]
            yield ShardWork(Slot(names.EDITED, number, len(tasks)), "", tasks)

    pieces = build.runner.map(job, work(), _publish, name, len(rows))
    entries = {key: np.concatenate([piece.entries[key] for piece in pieces]) for key in pieces[0].entries}
    tars = [tar for piece in pieces for tar in piece.tars]
    _add_to_member_patch(build, name, {ROW: rows, **entries}, tars)
    return MadeMembers({ROW: rows, **entries}, tars, [reject for piece in pieces for reject in piece.rejects])


def leave_without(build: Build, name: str, rows: Array) -> None:
    """Take the member from these rows, so that no reader gets a value that was made from what an edit replaced."""
    entries = member_entries([ABSENT] * len(rows)) | code_columns([NO_CODES] * len(rows))
    entries |= {ROW: rows, "tar": as_strings([""] * len(rows)), "value": np.full(len(rows), np.nan)}
    entries |= {f"{score}.value": entries["value"] for score in build.draft.fields[name].scores}
    _add_to_member_patch(build, name, entries, [])


def _add_to_member_patch(build: Build, name: str, entries: Entries, tars: list[TarFile]) -> None:
    packed = build.packed
    unwanted: list[str] = []
    if f"{name}.value" not in packed.table_of(name):
        unwanted.append("value")
    if name not in packed.num_classes:
        unwanted += CODE_COLUMNS
    entries = {key: values for key, values in entries.items() if key not in unwanted}
    add_to_patch(build, name, entries | {"withdrawn": _warnings_in_tars(packed, name, entries[ROW])}, tars)


def _publish(job: Job, written: Written, destination: Destination) -> MadeMembers:
    """Publish one small tar, and return its entries for the patch, in the order of the tasks."""
    name, rejects, tars = str(job.layer), [], []
    for part in written.parts:
        rejects += part.rejects
        part.rejects = []  # Two edits that give the same tar share its index, and must not get each other's.
    records = {record.id: record for part in written.parts for record in part.records}
    if records:
        index = read_index(job.store, assemble(job, written, destination))
        tars.append(index.as_file())
        records = {record.id: record for record in index.records}
    else:
        for part in written.parts:
            part.path.unlink()

    ids = [task.record.id for task in written.shard.tasks]
    entries = member_entries([records[key].members[name] if key in records else ABSENT for key in ids])
    entries["tar"] = as_strings([tars[0].path if key in records else "" for key in ids])
    for scalar in (name, *job.scores.get(name, ())):
        values = {key: value for part in written.parts for key, value in part.values.get(scalar, {}).items()}
        column = f"{scalar}.value".removeprefix(f"{name}.")
        entries[column] = np.array([values.get(key, np.nan) for key in ids], np.float64)
    shapes = {key: found[name] for part in written.parts for key, found in part.code_shapes.items() if name in found}
    entries |= code_columns([shapes.get(key, NO_CODES) for key in ids])
    return MadeMembers(entries, tars, rejects)


def _warnings_in_tars(packed: Packed, name: str, rows: Array) -> Array:
    """The warnings of the values that the shards or the layer hold in these rows, which the manifest counts."""
    manifest, layer = packed.manifest, packed.layer_of(name)
    if name == TEXT or not manifest.holder(layer).warnings:
        return as_strings([encode_warnings(())] * len(rows))
    encoded = []
    for position, some in by_shard(packed, rows):
        records = index_of(packed.store, manifest.tars(layer)[position].path).records
        warnings = {record.id: record.members[name].warnings for record in records}
        encoded += [encode_warnings(warnings.get(utterance_id, ())) for utterance_id in packed.ids(some)]
    return as_strings(encoded)
