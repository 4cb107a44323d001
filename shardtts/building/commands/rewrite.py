"""Changing which tars hold which fields. Members are copied, and nothing is computed."""

import functools
from collections.abc import Sequence

import msgspec

from shardtts.building.executors.runner import Runner
from shardtts.building.jobs import Job, ShardJob
from shardtts.building.layers import without_field
from shardtts.building.leftovers import leftovers_notice
from shardtts.building.options import Notices, RunOptions
from shardtts.building.output.contents import ShardContents, shard_members
from shardtts.building.output.destination import open_destination
from shardtts.building.output.rejects import commonest_first
from shardtts.building.plan.stored import stored_tasks
from shardtts.errors import Error, UsageError, unknown_name
from shardtts.fields.base import AUDIO
from shardtts.format import names
from shardtts.format.hashing import fingerprint
from shardtts.format.manifest import Manifest, read_manifest
from shardtts.recipes.graph import FieldGraph
from shardtts.recipes.recipe import load_recipe
from shardtts.storage import Location, Store, open_store


def merge_layers(dataset: Location, fields: Sequence[str] | None, options: RunOptions) -> list[str]:
    """Move these layers, or all that can be moved, into the shards. Returns what to tell the user."""
    store = open_store(dataset)
    manifest = read_manifest(store)
    notices, merged = [], []
    for name in dict.fromkeys(manifest.layers if fields is None else fields):
        if name not in manifest.layers:
            raise unknown_name("layer", name, manifest.layers)
        if missing := manifest.utterances - sum(tar.utterances for tar in manifest.tars(name)):
            cause = f"it leaves out {missing:,} utterances, and a shard has every field of each"
            if fields is not None:
                raise UsageError(f"{name} cannot be merged: {cause}")
            notices.append(f"{name} stays a layer: {cause}")
        else:
            merged.append(name)
    if not merged:
        return [*notices, "nothing to merge"]
    layers = {name: layer for name, layer in manifest.layers.items() if name not in merged}
    result = _commit(store, manifest, msgspec.structs.replace(manifest, layers=layers), options)
    return [f"merged {', '.join(merged)} into the shards", *notices, *leftovers_notice(store, result)]


def drop_field(dataset: Location, field: str, options: RunOptions) -> list[str]:
    """Remove a field, and those that readers derive from it. Returns what to tell the user."""
    store = open_store(dataset)
    manifest = read_manifest(store)
    if field not in manifest.fields:
        raise unknown_name("field", field, manifest.fields)
    revised = without_field(manifest, field)
    if not revised.fields:
        raise UsageError(f"{store.url()} would have no field left")
    dropped = [name for name in manifest.fields if name not in revised.fields]
    result = _commit(store, manifest, revised, options)
    return [f"dropped {', '.join(dropped)}", *leftovers_notice(store, result)]


def _in_shards(manifest: Manifest) -> list[str]:
    return [name for name, spec in manifest.fields.items() if spec.suffix and name not in manifest.layers]


def _commit(store: Store, manifest: Manifest, revised: Manifest, options: RunOptions) -> Manifest:
    with open_destination(store) as destination:
        if _in_shards(revised) != _in_shards(manifest):
            revised = _rewrite_shards(Runner(destination, options, Notices(options)), manifest, revised)

        def unless_changed(latest: Manifest | None) -> Manifest:
            if latest != manifest:
                raise Error(f"{store.url()} changed meanwhile; run this again, and its work will be reused")
            return revised

        return destination.commit(unless_changed)


def _rewrite_shards(runner: Runner, manifest: Manifest, revised: Manifest) -> Manifest:
    """Utterances keep their shards and their order, so the other layers still fit."""
    specs = {name: manifest.fields[name] for name in _in_shards(revised)}
    graph = FieldGraph(load_recipe(fields=[AUDIO], dataset_tables=manifest.recipe), specs, code={})
    job = Job(runner.destination.store, graph, shard_members(specs))
    jobs = []
    for position, shard in enumerate(manifest.shards):
        sources = [manifest.tars(name if name in manifest.layers else None)[position].path for name in specs]
        plan = fingerprint(shard.path, sources, [[name, spec.fingerprint] for name, spec in specs.items()])
        tasks = functools.partial(stored_tasks, runner, graph, manifest, position)
        jobs.append(ShardJob(shard.split, names.shard_number(shard.path), shard.utterances, plan, tasks))
    contents = ShardContents(job.members)
    for shard, index in zip(manifest.shards, runner.run(job, jobs), strict=True):
        contents.add_shard(index, shard.split)
    return msgspec.structs.replace(
        revised,
        statistics=contents.statistics(),
        warnings=commonest_first(contents.warnings),
        table=contents.publish(runner.destination, manifest.speakers, manifest.languages),
        shards=contents.shards,
    )
