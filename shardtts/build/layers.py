"""Layers: one more field for shards that are already written."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec

from shardtts.build.contents import MemberColumns, publish_table
from shardtts.build.jobs import Job, ShardJob, Stored, Task
from shardtts.build.rejects import commonest_first, record_rejects
from shardtts.build.runner import Runner
from shardtts.corpus.utterance import LeftOut
from shardtts.errors import DamageError, MissingFileError
from shardtts.fields.base import AUDIO
from shardtts.fields.graph import FieldGraph, shared_fingerprints
from shardtts.fields.settings import as_table
from shardtts.format import names
from shardtts.format.hashing import fingerprint
from shardtts.format.index import Record, by_length, member_fingerprint, read_index
from shardtts.format.manifest import FieldSpec, Layer, Manifest, Shard, Vocabulary


class FieldEntry(NamedTuple):
    """All that a manifest says of a field."""

    name: str
    spec: FieldSpec
    settings: dict[str, Any]
    vocabulary: Vocabulary | None

    @staticmethod
    def of_graph(graph: FieldGraph, name: str) -> "FieldEntry":
        if name == AUDIO:
            return FieldEntry(name, graph.specs[name], as_table(graph.recipe.audio), None)
        return FieldEntry(name, graph.specs[name], as_table(graph.code[name]), graph.code[name].vocabulary())

    @staticmethod
    def of_manifest(manifest: Manifest, name: str) -> "FieldEntry":
        return FieldEntry(name, manifest.fields[name], manifest.recipe[name], manifest.vocabularies.get(name))


def build_layer(runner: Runner, graph: FieldGraph, name: str, manifest: Manifest, max_rejected: float) -> Layer:
    """Write the layer's tars and table. It is not in the manifest yet."""
    job = Job(runner.destination.store, graph, (name,), layer=name)
    contents = MemberColumns(job.members)
    left_out = []
    indexes = runner.run(job, list(_shard_jobs(runner, name, graph.specs[name], manifest)))
    for shard, index in zip(manifest.shards, indexes, strict=True):
        made = {record.id: record for record in index.records}
        contents.add(index, [made.get(record.id) for record in by_length(_records(runner, shard))])
        left_out += [LeftOut(reject.id, shard.path, reject.reason) for reject in index.rejects]
    total = sum(shard.utterances for shard in manifest.shards)
    rejected = record_rejects(runner.destination, name, left_out, total, max_rejected)
    table = publish_table(runner.destination, contents.columns(), name)
    return Layer(table, contents.tars, rejected, commonest_first(contents.warnings))


def with_layer(manifest: Manifest, entry: FieldEntry, layer: Layer) -> Manifest:
    fields = dict(sorted((manifest.fields | {entry.name: entry.spec}).items()))
    vocabularies = manifest.vocabularies | ({entry.name: entry.vocabulary} if entry.vocabulary else {})
    return msgspec.structs.replace(
        manifest,
        fields=fields,
        recipe=dict(sorted((manifest.recipe | {entry.name: entry.settings, "fields": list(fields)}).items())),
        vocabularies=dict(sorted(vocabularies.items())),
        layers=dict(sorted((manifest.layers | {entry.name: layer}).items())),
    )


def without_layer(manifest: Manifest, name: str) -> Manifest:
    def rest(entries: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in entries.items() if key != name}

    return msgspec.structs.replace(
        manifest,
        fields=rest(manifest.fields),
        recipe=manifest.recipe | {"fields": list(rest(manifest.fields))},
        vocabularies=rest(manifest.vocabularies),
        layers=rest(manifest.layers),
    )


def keep_layers(runner: Runner, graph: FieldGraph, manifest: Manifest, notify: Callable[[str], None]) -> Manifest:
    """Add to newly built shards each earlier layer that still fits them, and name those that do not.

    This needs none of a layer's code, and computes nothing: stored members are at most put in a new order.
    """
    previous = runner.destination.previous
    published = previous.layers if previous else {}
    current = shared_fingerprints(graph.recipe) | {name: spec.fingerprint for name, spec in graph.specs.items()}
    for name in sorted({*published, *(runner.cache.layers & manifest.fields.keys())}):
        if previous and name in published and name not in graph.specs:
            entry = FieldEntry.of_manifest(previous, name)
        else:
            entry = FieldEntry.of_graph(graph, name)
        if name in manifest.fields and manifest.fields[name].suffix:
            continue  # It is in the shards now.
        changed = [key for key, old in entry.spec.recipe_inputs.items() if current.get(key, old) != old]
        if not changed and not (stale := _count_stale(runner, name, entry.spec, manifest)):
            copy_only = FieldGraph(graph.recipe, {name: entry.spec}, code={})
            manifest = with_layer(manifest, entry, build_layer(runner, copy_only, name, manifest, max_rejected=1))
        elif name in published:
            cause = f"{', '.join(changed)} changed" if changed else f"it is out of date for {stale:,} utterances"
            notify(f"dropped the layer {name}: {cause}; its tool will redo only what is needed")
    return manifest


def _count_stale(runner: Runner, name: str, spec: FieldSpec, manifest: Manifest) -> int:
    unfinished = (job for job in _shard_jobs(runner, name, spec, manifest) if not runner.cache.finished(job.plan))
    return sum(
        member_fingerprint(spec, task.record) not in {*task.stored, *task.rejected}
        for job in unfinished
        for task in job.tasks()
    )


def _shard_jobs(runner: Runner, name: str, spec: FieldSpec, manifest: Manifest) -> Iterator[ShardJob]:
    for shard in manifest.shards:
        number = names.shard_number(shard.path)
        members = [(record.id, member_fingerprint(spec, record)) for record in _records(runner, shard)]
        plan = fingerprint(name, shard.split, number, members)
        yield ShardJob(
            shard.split, number, len(members), plan, functools.partial(_tasks, runner, shard), keep_order=True
        )


def _records(runner: Runner, shard: Shard) -> list[Record]:
    try:
        return read_index(runner.destination.store, names.index_name(shard.path)).records
    except MissingFileError as error:
        raise DamageError(f"{error}; run `pack` again to restore it") from None


def _tasks(runner: Runner, shard: Shard) -> list[Task]:
    records = _records(runner, shard)
    earlier = runner.cache.earlier_work(record.id for record in records)
    tasks = []
    for record in records:
        work = earlier[record.id]
        own = {member.fingerprint: Stored(shard.path, member) for member in record.members.values()}
        tasks.append(Task(msgspec.structs.replace(record, members={}), None, work.stored | own, work.rejected))
    return tasks
