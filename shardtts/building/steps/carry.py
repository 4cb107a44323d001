"""The step that gives newly packed shards each earlier layer that still fits them.

It needs none of a layer's code, and computes nothing: stored members are at most put in a new order.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from shardtts.building.draft import FieldEntry, with_layer
from shardtts.building.jobs import Job, ShardWork, Slot, Task
from shardtts.building.output.destination import content_files
from shardtts.building.plan.earlier import EarlierWork, Known, open_earlier_work
from shardtts.building.plan.from_dataset import layer_plan, slots_of
from shardtts.building.steps.corrections import NOT_MADE_AGAIN
from shardtts.building.steps.layers import describe_layer
from shardtts.building.transaction import Build
from shardtts.fields.symbolic import FROM_CORPUS
from shardtts.format import names
from shardtts.format.index import Record, member_fingerprint
from shardtts.format.manifest import FieldSpec, Layer
from shardtts.reading.packed import Packed
from shardtts.reading.records import index_of
from shardtts.recipes.graph import FieldGraph, shared_fingerprints


def carry_layers(build: Build, graph: FieldGraph) -> None:
    """The earlier version's layers, and derived fields whose tool has run ahead of `pack`. It names those it drops."""
    base, draft = build.base, build.draft
    published = base.layers if base else {}
    run_ahead = {names.layer_of(name) for name in content_files(build.store) if name.endswith(".idx")}
    current = shared_fingerprints(graph.recipe) | {
        name: spec.fingerprint for name, spec in {**graph.specs, **draft.fields}.items()
    }
    for name in sorted({*published, *(name for name in draft.fields if name in run_ahead)}):
        if name in draft.stored_fields:
            continue  # It has been packed.
        if base and name in published and name not in graph.specs:
            entry, earlier = FieldEntry.of_manifest(base, name), published[name]
        else:
            entry, earlier = FieldEntry.of_graph(graph, name), None
        changed = [key for key, old in entry.spec.recipe_inputs.items() if current.get(key, old) != old]
        obstacle = f"{', '.join(changed)} changed" if changed else _carry(build, graph, entry, earlier)
        if obstacle is None and _differs(graph.recipe.to_tables().get(name, {}), entry.settings):
            build.outcome.append(f"kept the layer {name} with its own settings, which are not the recipe's")
        elif obstacle and name in published:
            build.outcome.append(f"dropped the layer {name}: {obstacle}; its tool will redo only what is needed")


def _carry(build: Build, graph: FieldGraph, entry: FieldEntry, published: Layer | None) -> str | None:
    """Add the layer to the draft, or say why not."""
    name, slots = entry.name, slots_of(build.draft)
    job = Job(build.store, FieldGraph(graph.recipe, {name: entry.spec}, code={}), (name,), layer=name)
    older = published.earlier_fingerprints if published else ()
    specs = [entry.spec, *(replace(entry.spec, fingerprint=fingerprint) for fingerprint in older)]
    unmade = _left_without_by_edits(build, name)
    with open_earlier_work(build, slots, lambda index_name: names.layer_of(index_name) == name) as earlier:

        def plan(slots: Sequence[Slot]) -> Iterator[str | ShardWork]:
            return (_plan_copy(build, job, slot, specs, earlier, unmade) for slot in slots)

        unfinished = (planned for planned in plan(slots) if isinstance(planned, ShardWork))
        stale = sum(not (task.stored or task.rejected) for shard in unfinished for task in shard.tasks)
        if stale:
            return f"{stale:,} of its values are out of date or lost"
        index_names = build.runner.build_tars(job, slots, plan)
    layer = describe_layer(build, name, index_names, max_rejected=None)
    build.draft = with_layer(build.draft, entry, replace(layer, settings=published.settings if published else {}))
    return None


def _left_without_by_edits(build: Build, name: str) -> set[str]:
    """Those ids stay without the layer. The others need not lose it for them."""
    if build.base is None or name not in build.base.patches:
        return set()
    packed = Packed.of(build.store, build.base)
    rows = packed.patches[name].rows.astype(np.int64)
    return set(packed.ids(rows[~packed.has(name, rows)]))


def _plan_copy(
    build: Build, job: Job, slot: Slot, specs: Sequence[FieldSpec], earlier: EarlierWork, unmade: set[str]
) -> str | ShardWork:
    records = index_of(build.store, slot.tar).records
    plan = layer_plan(job, slot, records)
    if finished := earlier.finished(job.layer, slot, plan):
        return finished
    known = earlier.of_ids(record.id for record in records)
    return ShardWork(slot, plan, [_copy_task(record, specs, known[record.id], unmade) for record in records])


def _copy_task(record: Record, specs: Sequence[FieldSpec], known: Known, unmade: set[str]) -> Task:
    """With the value that any of the layer's `specs` gave, or why it was left out, or with neither if it is stale."""
    record = replace(record, members={})
    fingerprints = [member_fingerprint(spec, record) for spec in specs]
    for fingerprint in fingerprints:
        if fingerprint in known.stored:
            return Task(record, None, {fingerprints[0]: known.stored[fingerprint]})
    reasons = filter(None, map(known.rejected.get, fingerprints))
    return Task(record, None, {}, next(reasons, NOT_MADE_AGAIN if record.id in unmade else None))


def _differs(wanted: dict[str, Any], settings: dict[str, Any]) -> bool:
    return any(settings.get(key) != value for key, value in wanted.items() if value not in (FROM_CORPUS, "", None))
