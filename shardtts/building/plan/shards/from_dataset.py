"""The work for shards that are packed already: their inputs are members of the dataset's own tars."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from shardtts.building.jobs import Job, ShardWork, Slot, Stored, Task
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.shards.earlier import EarlierWork, open_earlier_work
from shardtts.building.plan.shards.offers import offered_with
from shardtts.building.plan.sources import clip_of
from shardtts.building.transaction import Build
from shardtts.corpus.utterance import Utterance
from shardtts.fields.base import AUDIO
from shardtts.format import names
from shardtts.format.hashing import fingerprint
from shardtts.format.index import Record, member_fingerprint
from shardtts.format.manifest import FieldSpec, Manifest
from shardtts.format.members import Array
from shardtts.reading.packed import Packed
from shardtts.reading.records import index_of, kept_records
from shardtts.recipes.graph import FieldGraph

Listed = Callable[[str], Utterance | None]  # Finds an id in a corpus.


def slots_of(manifest: Manifest) -> list[Slot]:
    return [
        Slot(
            shard.split,
            names.shard_number(shard.path),
            shard.utterances,
            tar=shard.path,
            position=position,
            ties_by_hash=shard.ties_by_hash,
        )
        for position, shard in enumerate(manifest.shards)
    ]


def first_free_numbers(manifest: Manifest) -> dict[str, int]:
    """For each split, the number after its last shard's."""
    return {shard.split: names.shard_number(shard.path) + 1 for shard in manifest.shards}


def by_shard(packed: Packed, rows: Array) -> Iterator[tuple[int, Array]]:
    """Rising rows in groups, each with its shard's position."""
    positions, starts = np.unique(packed.shards_of(rows), return_index=True)
    return zip(positions.tolist(), np.split(rows, starts)[1:], strict=True)


def stored_tasks(packed: Packed, graph: FieldGraph, slot: Slot, records: Sequence[Record]) -> list[Task]:
    """Tasks for some of a shard's records, with the stored members that `graph` takes in or, without code, copies."""
    manifest = packed.manifest
    needed = {name for field in graph.code.values() for name in field.inputs()} if graph.code else graph.specs.keys()
    inputs = {name: graph.specs[name] for name in needed - graph.code.keys() if name in manifest.stored_fields}
    tasks = {record.id: Task(replace(record, members={}), None, {}) for record in records}
    for holder in [None, *(inputs.keys() & manifest.layers.keys())]:
        tar = manifest.tars(holder)[slot.position].path
        add_stored(tasks, inputs, tar, index_of(packed.store, tar).records if holder else records)
    for name in inputs.keys() & packed.patches.keys():
        for utterance_id, stored in _patched_members(packed, name, slot):
            if task := tasks.get(utterance_id):
                key = member_fingerprint(inputs[name], task.record)
                task.stored.pop(key, None)  # What the tar has was made from the values before the edit.
                if stored.member.offset:
                    task.stored[key] = stored
    return list(tasks.values())


def _patched_members(packed: Packed, name: str, slot: Slot) -> Iterator[tuple[str, Stored]]:
    patch, rows = packed.patches[name], packed.rows_in_shard(slot.position)
    places, positions = patch.find(rows)
    stored = map(Stored, patch.values("tar", positions), patch.members(positions))
    return zip(packed.ids(rows[places]), stored, strict=True)


def with_clips(build: Build, tasks: list[Task], listed: Listed | None) -> list[Task]:
    """Give the tasks their clips from the corpus, if the dataset does not hold the audio."""
    if listed is None or AUDIO in build.draft.fields:
        return tasks
    found = ((task, listed(task.record.id)) for task in tasks)
    return [task._replace(clip=clip_of(row, build.destination.spool)) if row else task for task, row in found]


def add_stored(tasks: dict[str, Task], specs: dict[str, FieldSpec], tar: str, records: Iterable[Record]) -> None:
    """Offer the tasks a published tar's members, found by the field's name.

    The fingerprints in its index will not do: another run that gave the same bytes may have replaced them.
    """
    for record in records:
        if task := tasks.get(record.id):
            for name in specs.keys() & record.members.keys():
                task.stored[member_fingerprint(specs[name], task.record)] = Stored(tar, record.members[name])


def with_earlier_work(tasks: list[Task], earlier: EarlierWork) -> list[Task]:
    known = earlier.of_ids(task.record.id for task in tasks)
    return [task._replace(stored=known[task.record.id].stored | task.stored) for task in tasks]


def _with_offers(tasks: list[Task], rows: Rows) -> list[Task]:
    return [task._replace(stored=offered_with(rows.get(task.record.id)).stored | task.stored) for task in tasks]


def layer_plan(job: Job, slot: Slot, records: Sequence[Record]) -> str:
    spec = job.graph.specs[str(job.layer)]
    members = [(record.id, member_fingerprint(spec, record)) for record in records]
    return fingerprint(job.layer, slot.split, slot.number, members)


def plan_layer(
    build: Build, job: Job, rows: Rows | None, first_free: dict[str, int], slots: Sequence[Slot]
) -> Iterator[str | ShardWork]:
    """For each of `slots`, the index of its finished tar or else the work that it needs.

    Values are reused from earlier layers, from a tool's run ahead of `pack`, and from superseded shards.
    """
    current = {names.index_name(shard.path) for shard in build.draft.shards}

    def is_useful(name: str) -> bool:
        is_of_the_job = name not in current and names.layer_of(name) in (None, *job.graph.code)
        return is_of_the_job and names.is_numbered_from(name, first_free)

    with open_earlier_work(build, slots, is_useful) as earlier:
        for slot in slots:
            records = kept_records(build.packed, slot.position)
            plan = layer_plan(job, slot, records)
            if finished := earlier.finished(job.layer, slot, plan):
                yield finished
            else:
                tasks = stored_tasks(build.packed, job.graph, slot, records)
                tasks = with_earlier_work(tasks, earlier)
                if rows is not None:
                    tasks = _with_offers(with_clips(build, tasks, rows.get), rows)
                yield ShardWork(slot, plan, tasks)
