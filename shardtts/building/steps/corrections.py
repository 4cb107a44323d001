"""The step that follows an edit: whatever is made from a changed value is made again, and nothing else."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from shardtts.building.draft import FieldEntry, with_derived_fields_updated, with_field, with_layer_replaced
from shardtts.building.jobs import Job, Task
from shardtts.building.output.patches import tally_warnings
from shardtts.building.output.rejects import RejectCounter, listed_rejects, stage_rejects
from shardtts.building.plan.recipes.matching import (
    Given,
    graph_over,
    is_users_code,
    layer_graph,
    match_layer,
    needs_model,
)
from shardtts.building.plan.shards.earlier import open_earlier_work
from shardtts.building.plan.shards.from_dataset import by_shard, slots_of, stored_tasks, with_earlier_work
from shardtts.building.steps.sparse import leave_without, make_members
from shardtts.building.transaction import Build
from shardtts.errors import DamageError, Error, StorageError, UsageError
from shardtts.format import names
from shardtts.format.index import Record, Reject
from shardtts.format.manifest import Manifest
from shardtts.format.members import Array
from shardtts.format.rejects import LeftOut
from shardtts.reading.packed import Packed
from shardtts.reading.records import shard_records
from shardtts.reasons import Kind, Reason
from shardtts.recipes.graph import FieldGraph
from shardtts.recipes.vocabularies import learning_again, with_vocabularies
from shardtts.terminal import command_line, counted

NO_ROWS = np.empty(0, np.int64)
NOT_MADE_AGAIN = Reason.of(Kind.NOT_MADE_AGAIN, "it was edited, and the field's code or model was not at hand")

# Told of an utterance that `pack` would now reject.
Refuse = Callable[[Reject], None]


def make_again(build: Build, changed: Mapping[str, Array], brought_back: Array, given: Given, refuse: Refuse) -> None:
    """Make each stored field again for the rows in which something that it rests on has changed.

    `changed` has the rows with a new `text`, `speaker`, `language` or `labels`, which the draft has already. Rows that
    were `brought_back` may have missed a layer while they were removed.
    """
    before = build.draft
    unmade: dict[str, Array] = {}
    for name in before.stored_fields_in_order:
        spec = before.fields[name]
        stale = _union(*(changed.get(part, NO_ROWS) for part in spec.utterance_inputs))
        missed = brought_back[~build.packed.has(name, brought_back)] if name in before.layers else NO_ROWS
        rows = _union(stale, missed)
        if len(rows) == 0:
            continue
        graph = _graph_if_at_hand(build, before, name, given, rows)
        without_inputs = _union(*(unmade.get(needed, NO_ROWS) for needed in spec.recipe_inputs))
        unmade[name] = rows if graph is None else np.intersect1d(rows, without_inputs)
        rejects = _leave_unmade(build, name, unmade[name])
        if graph is not None:
            _record_grown_vocabulary(build, graph, name)
            made_rejects = _make(build, graph, name, np.setdiff1d(rows, unmade[name]))
            _report_rejects(build, name, made_rejects, stale, refuse)
            rejects += made_rejects
        _replace_rejects(build, name, rows, rejects)
    if build.draft.vocabularies != before.vocabularies:
        build.draft = with_derived_fields_updated(build.draft)


def fill_gaps(build: Build, graph: FieldGraph, name: str) -> list[Reject]:
    """Make a field of the shards for the utterances that an edit left without it. Returns those that still are."""
    packed = build.packed
    rejects = _make(build, graph, name, np.flatnonzero(packed.kept & ~packed.has(name)))
    _tell_of_left_out(build, name, rejects)
    return rejects


def how_to_fill(dataset: str, manifest: Manifest, name: str) -> str:
    command = command_line("extract_field", name, dataset)
    if is_users_code(manifest, name):
        return f"to fill it, with the recipe that names your code as RECIPE: {command} --recipe RECIPE"
    if needs_model(manifest, name):
        return f"to fill it, where its model is: {command}"
    return f"to fill it: {command}"


def _union(*rows: Array) -> Array:
    return np.unique(np.concatenate([NO_ROWS, *rows]))


def _graph_if_at_hand(build: Build, before: Manifest, name: str, given: Given, rows: Array) -> FieldGraph | None:
    """The graph that makes the field, or None if its code or its model is not here.

    A vocabulary that was learnt takes in any new symbols of these rows.
    """
    draft = build.draft
    try:
        matched = match_layer(build.store, before, name, given)
    except (DamageError, StorageError):
        raise
    except Error as error:
        if name in draft.layers:
            return None
        inputs = before.fields[name].recipe_inputs.keys() & before.fields.keys()
        has_grown_input = any(before.fields[needed] != draft.fields[needed] for needed in inputs)
        if has_grown_input or not (is_users_code(before, name) or needs_model(before, name)):
            raise UsageError(f"the shards hold {name}, which has to be made again: {error}") from None
        return None
    recipe = learning_again(matched.for_layer(build.store, draft, name), draft)
    recipe = with_vocabularies(graph_over(draft, recipe, name), _EditedRecords(build.packed, rows), draft)
    return layer_graph(build.store, draft, recipe, name)


@dataclasses.dataclass(frozen=True)
class _EditedRecords:
    """The records of some rows. They are read only if a vocabulary is to be learnt."""

    packed: Packed
    rows: Array

    def __iter__(self) -> Iterator[Record]:
        for position, rows in by_shard(self.packed, self.rows):
            yield from _records_in(self.packed, position, rows)


def _records_in(packed: Packed, position: int, rows: Array) -> list[Record]:
    records = shard_records(packed, position)
    return [records[row] for row in rows.tolist()]


def _record_grown_vocabulary(build: Build, graph: FieldGraph, name: str) -> None:
    """Note the field's new fingerprint, if its vocabulary or an input's has grown. No stored id has moved."""
    draft, earlier = build.draft, build.draft.fields[name].fingerprint
    if graph.specs[name].fingerprint == earlier:
        return
    if layer := draft.layers.get(name):
        layer = replace(layer, earlier_fingerprints=(*layer.earlier_fingerprints, earlier))
        draft = with_layer_replaced(draft, name, layer)
    build.draft = with_field(draft, FieldEntry.of_graph(graph, name))


def _leave_unmade(build: Build, name: str, rows: Array) -> list[Reject]:
    if len(rows) == 0:
        return []
    leave_without(build, name, rows)
    advice = how_to_fill(build.store.url(), build.draft, name)
    build.outcome.append(
        f"left {counted(len(rows), 'utterance')} without {name}, which could not be made again here; {advice}"
    )
    return [Reject(utterance_id, NOT_MADE_AGAIN) for utterance_id in build.packed.ids(rows)]


def _make(build: Build, graph: FieldGraph, name: str, rows: Array) -> list[Reject]:
    if len(rows) == 0:
        return []
    packed, slots = build.packed, slots_of(build.draft)
    job = Job(build.store, _with_derived_code(build.draft, graph, name), (name,), layer=name)

    def is_of_an_edit(index_name: str) -> bool:
        return names.layer_of(index_name) == name and names.split_of(index_name) == names.EDITED

    with open_earlier_work(build, [], is_of_an_edit) as earlier:

        def plan(position: int, some: Array) -> list[Task]:
            tasks = stored_tasks(packed, graph, slots[position], _records_in(packed, position, some))
            return with_earlier_work(tasks, earlier)

        made = make_members(build, job, rows, plan)
    for message, tally in tally_warnings(packed.table, made.entries, "warnings").items():
        build.outcome.append(f"warning: {tally.count:,} x {message}, such as {tally.example}")
    return made.rejects


def _with_derived_code(manifest: Manifest, graph: FieldGraph, name: str) -> FieldGraph:
    """Add the fields that readers derive from this one, as they set limits on an utterance just as in `pack`."""
    if name in manifest.layers:
        return graph
    unstored = manifest.fields.keys() - manifest.stored_fields
    derived = {other: graph.recipe.field(other) for other in unstored if name in manifest.fields[other].recipe_inputs}
    return dataclasses.replace(graph, code=derived | dict(graph.code))


def _report_rejects(build: Build, name: str, rejects: list[Reject], stale: Array, refuse: Refuse) -> None:
    """Refuse the edits that a shard's field or the tokens reject. Any other layer may leave an utterance out."""
    is_strict = name == "tokens" or name not in build.draft.layers
    edited = set(build.packed.ids(stale)) if rejects and is_strict else set()
    left_out = []
    for reject in rejects:
        if reject.id in edited and reject.reason.kind != Kind.MISSING_INPUT:
            refuse(reject)
        else:
            left_out.append(reject)
    _tell_of_left_out(build, name, left_out)


def _tell_of_left_out(build: Build, name: str, rejects: list[Reject]) -> None:
    counter = RejectCounter(LeftOut(reject.id, reject.id, reject.reason) for reject in rejects)
    build.outcome += [f"{name} leaves out {line.strip()}" for line in counter.describe()]


def _replace_rejects(build: Build, name: str, rows: Array, rejects: list[Reject]) -> None:
    """If the field is a layer, list `rejects` in place of all that it lists for these rows."""
    packed, layer = build.packed, build.draft.layers.get(name)
    if layer is None:
        return
    shards = (build.draft.shards[position].path for position in packed.shards_of(rows).tolist())
    shard_of = dict(zip(packed.ids(rows), shards, strict=True))
    earlier = (entry for entry in listed_rejects(build.destination, layer.rejects) if entry.id not in shard_of)
    new = (LeftOut(reject.id, shard_of[reject.id], reject.reason) for reject in rejects)
    staged = stage_rejects(build.destination, name, itertools.chain(earlier, new))
    build.draft = with_layer_replaced(build.draft, name, replace(layer, rejects=staged.file, rejected=staged.tallies))
