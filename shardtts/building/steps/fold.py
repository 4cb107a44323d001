"""The step that makes the tars hold what readers get, so that no patch is left. Members are copied, never computed."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from shardtts.building.draft import with_layer_replaced
from shardtts.building.jobs import Job, ShardWork, Slot
from shardtts.building.output.rejects import listed_rejects
from shardtts.building.plan.recipes.matching import copying_graph
from shardtts.building.plan.shards.from_dataset import layer_plan, slots_of, stored_tasks
from shardtts.building.steps.corrections import how_to_fill
from shardtts.building.steps.layers import describe_layer_again
from shardtts.building.steps.shards import copy_shards, describe_shards
from shardtts.building.transaction import Build
from shardtts.errors import UsageError
from shardtts.format import names
from shardtts.format.manifest import TarFile
from shardtts.format.patches import HIDDEN
from shardtts.reading.packed import Packed
from shardtts.reading.records import index_of, kept_records
from shardtts.reasons import Reason
from shardtts.terminal import counted


def fold(build: Build, layers: Collection[str] = ()) -> None:
    """Write the edits into the tars, and move these layers into the shards.

    Without any layers, only the tars that an edit touches are written. A shard that has no utterance left goes, with
    its tars of every layer. The log of edits stays.
    """
    packed, draft = build.packed, build.draft
    if not layers and not draft.patches:
        return
    require_whole_shards(packed)
    sizes = packed.count_kept_by_shard()
    slots = [slot._replace(size=size) for slot, size in zip(slots_of(draft), sizes, strict=True) if size]
    staying = {name: layer for name, layer in draft.layers.items() if name not in layers}
    revised = replace(draft, layers=staying, patches={})

    touched = [slot for slot in slots if layers or slot.position in packed.edited_shards]
    of_shards = _index_names(draft.shards, slots, touched, copy_shards(build, packed, touched, revised))
    followers = [name for name in staying if name in draft.patches or HIDDEN in draft.patches]
    of_layers = {name: _fold_layer(build, name, slots) for name in followers}

    build.draft = revised
    describe_shards(build, of_shards)
    for name, index_names in of_layers.items():
        layer = describe_layer_again(build, name, index_names)
        build.draft = with_layer_replaced(build.draft, name, layer)


def require_whole_shards(packed: Packed) -> None:
    """A shard has every field of each of its utterances, and an edit may have left some without one."""
    for name in packed.manifest.shard_fields:
        if lacking := packed.count_lacking(name):
            advice = how_to_fill(packed.store.url(), packed.manifest, name)
            raise UsageError(
                f"an edit left {counted(lacking, 'utterance')} without {name}, which their shards need; {advice}"
            )


def _index_names(
    tars: Sequence[TarFile], slots: Sequence[Slot], touched: Sequence[Slot], written: Sequence[str]
) -> list[str]:
    """For each slot, the name of the index that was `written` for it, or else that of the tar which it has."""
    new = dict(zip(touched, written, strict=True))
    return [new.get(slot) or names.index_name(tars[slot.position].path) for slot in slots]


def _fold_layer(build: Build, name: str, slots: Sequence[Slot]) -> list[str]:
    packed, tars = build.packed, build.draft.tars(name)
    job = Job(build.store, copying_graph(build.draft, [name]), (name,), layer=name)
    corrected, with_hidden = packed.patched_shards([name]), packed.patched_shards([HIDDEN])
    touched = [
        slot
        for slot in slots
        if slot.position in corrected or (slot.position in with_hidden and _lists_hidden_rows(packed, name, slot))
    ]
    left_out_by_edits = _left_out_by_edits(build, name)

    def plan(slots: Sequence[Slot]) -> Iterator[ShardWork]:
        """No finished tar is taken instead: one that was computed again may differ by rounding."""
        return (_plan_copy(packed, job, slot, left_out_by_edits) for slot in slots)

    return _index_names(tars, slots, touched, build.runner.build_tars(job, touched, plan))


def _lists_hidden_rows(packed: Packed, name: str, slot: Slot) -> bool:
    """Whether the layer's tar names a hidden utterance. A layer that was added after the removal does not."""
    rows = packed.rows_in_shard(slot.position)
    hidden = set(packed.ids(rows[~packed.are_kept(rows)]))
    index = index_of(packed.store, packed.manifest.tars(name)[slot.position].path)
    return any(record.id in hidden for record in index.records) or any(each.id in hidden for each in index.rejects)


def _left_out_by_edits(build: Build, name: str) -> dict[str, Reason]:
    """Why edits left utterances without this layer, by id. Its list of rejects says so, and its indexes do not."""
    packed = build.packed
    if name not in packed.patches:
        return {}
    rows = packed.patches[name].rows.astype(np.int64)
    ids = set(packed.ids(rows[packed.are_kept(rows) & ~packed.has(name, rows)]))
    rejects = listed_rejects(build.destination, build.draft.layers[name].rejects)
    return {entry.id: entry.reason for entry in rejects if entry.id in ids}


def _plan_copy(packed: Packed, job: Job, slot: Slot, left_out_by_edits: Mapping[str, Reason]) -> ShardWork:
    records = kept_records(packed, slot.position)
    index = index_of(packed.store, packed.manifest.tars(job.layer)[slot.position].path)
    left_out = {reject.id: reject.reason for reject in index.rejects}
    tasks = []
    for task in stored_tasks(packed, job.graph, slot, records):
        reason = left_out_by_edits.get(task.record.id) or left_out.get(task.record.id)
        tasks.append(task if task.stored else task._replace(rejected=reason))
    return ShardWork(slot, layer_plan(job, slot, records), tasks)
