"""Steps that give the draft a layer: one more field for shards that are written already."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from shardtts.building.draft import FieldEntry, with_layer, with_patch
from shardtts.building.jobs import Job
from shardtts.building.output.columns import publish_table
from shardtts.building.output.contents import MemberContents
from shardtts.building.output.rejects import RejectLimit, listed_rejects, stage_rejects
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.shards.from_dataset import first_free_numbers, plan_layer, slots_of
from shardtts.building.transaction import Build
from shardtts.fields.settings import as_table
from shardtts.format.index import read_index
from shardtts.format.manifest import Layer, Manifest
from shardtts.format.rejects import LeftOut
from shardtts.format.table import Table
from shardtts.recipes.graph import FieldGraph
from shardtts.storage.spill import open_spill


def add_layer(build: Build, graph: FieldGraph, name: str, rows: Rows | None = None) -> None:
    """Give every shard this layer, in place of any of that name. `rows` give the audio if the shards lack it."""
    index_names = _build_tars(build, graph, name, rows, after=None)
    layer = describe_layer(build, name, index_names, build.options.max_rejected)
    layer = replace(layer, settings=_settings_of_its_own(build.draft, graph, name))
    # It is made from the values as edited, so no earlier correction of it is needed.
    build.draft = with_layer(with_patch(build.draft, name, None), FieldEntry.of_graph(graph, name), layer)


def extend_layer(build: Build, graph: FieldGraph, name: str, rows: Rows, before: Manifest) -> None:
    """Extend a layer to the shards that the draft has gained since `before`. Its earlier tars are not read."""
    earlier, earlier_spec = before.layers[name], before.fields[name]
    index_names = _build_tars(build, graph, name, rows, after=before)
    layer = describe_layer(build, name, index_names, build.options.max_rejected, earlier) if index_names else earlier
    for kind, tally in layer.rejected.items():
        if added := tally.count - (earlier.rejected[kind].count if kind in earlier.rejected else 0):
            build.outcome.append(f"the layer {name} leaves out {added:,} of the new utterances: {kind}")
    entry = FieldEntry.of_graph(graph, name)
    if entry.spec.fingerprint != earlier_spec.fingerprint:  # Its vocabulary has grown, and no id has moved.
        layer = replace(layer, earlier_fingerprints=(*layer.earlier_fingerprints, earlier_spec.fingerprint))
    build.draft = with_layer(build.draft, entry, layer)


def describe_layer(
    build: Build, name: str, index_names: Sequence[str], max_rejected: float | None, earlier: Layer | None = None
) -> Layer:
    """Write the table and the rejects for a layer's finished tars, which follow those of the `earlier` one."""
    draft, destination = build.draft, build.destination
    first = len(earlier.tars) if earlier else 0
    table, starts = Table(build.store, draft.table), draft.shard_starts()
    with open_spill() as spill:
        contents = MemberContents(spill, build.store, (name,), earlier)

        def gather_and_list_rejects() -> Iterator[LeftOut]:
            for position, index_name in enumerate(index_names, first):
                index = read_index(build.store, index_name)
                made = {record.id: record for record in index.records}
                ids = table.strings("id", np.arange(starts[position], starts[position + 1]))
                contents.add(index, [made.get(utterance_id) for utterance_id in ids])
                yield from (LeftOut(reject.id, draft.shards[position].path, reject.reason) for reject in index.rejects)

        limit = RejectLimit(name, draft.utterances, max_rejected)
        earlier_rejects = listed_rejects(destination, earlier.rejects if earlier else None)
        entries = itertools.chain(earlier_rejects, gather_and_list_rejects())
        staged = stage_rejects(destination, name, limit.counting(entries))
        limit.enforce(destination, staged, build.base)
        build.passed_limit.append(name)
        return Layer(
            table=publish_table(destination, contents.columns(), name),
            tars=[*(earlier.tars if earlier else ()), *contents.tars],
            statistics=contents.statistics(),
            rejected=staged.tallies,
            warnings=contents.warnings(),
            rejects=staged.file,
            settings=earlier.settings if earlier else {},
            earlier_fingerprints=earlier.earlier_fingerprints if earlier else (),
        )


def describe_layer_again(build: Build, name: str, index_names: Sequence[str]) -> Layer:
    """Describe other tars that hold the values of a layer which the draft has."""
    earlier, layer = build.draft.layers[name], describe_layer(build, name, index_names, max_rejected=None)
    return replace(layer, settings=earlier.settings, earlier_fingerprints=earlier.earlier_fingerprints)


def _build_tars(build: Build, graph: FieldGraph, name: str, rows: Rows | None, after: Manifest | None) -> list[str]:
    """Build the layer's tars for the draft's shards, or for those that it has beyond the ones of `after`."""
    job = Job(build.store, graph, (name,), layer=name)
    slots = slots_of(build.draft)[len(after.shards) if after else 0 :]
    first_free = first_free_numbers(after) if after else {}
    return build.runner.build_tars(job, slots, functools.partial(plan_layer, build, job, rows, first_free))


def _settings_of_its_own(draft: Manifest, graph: FieldGraph, name: str) -> dict[str, Any]:
    """The settings that the layer was made with, where they differ from the dataset's recipe.

    They are those of its limits, and of inputs that are not stored. An append needs them to extend the layer.
    """
    tables = graph.recipe.to_tables()
    used = {other: tables.get(other) or as_table(field) for other, field in graph.code.items() if other != name}
    used["limits"] = tables["limits"]
    recorded = draft.recipe | FieldEntry.of_graph(graph, name).model_settings
    return {key: table for key, table in used.items() if recorded.get(key) != table}
