"""Layers: one more field for shards that are already written."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from shardtts.building.executors.runner import Runner
from shardtts.building.jobs import Job, ShardJob
from shardtts.building.output.contents import MemberColumns, publish_table
from shardtts.building.output.rejects import commonest_first, record_rejects
from shardtts.building.plan.cache import Cache
from shardtts.building.plan.stored import ClipsOf, read_shard_index, stored_tasks
from shardtts.fields.base import AUDIO, FIELDS, Derivable
from shardtts.fields.kinds import is_latent, source_key
from shardtts.fields.settings import as_table, parse_settings
from shardtts.fields.symbolic import FROM_CORPUS
from shardtts.format import names
from shardtts.format.hashing import fingerprint
from shardtts.format.index import by_length, member_fingerprint
from shardtts.format.manifest import FieldSpec, Layer, Manifest, Vocabulary
from shardtts.format.rejects import LeftOut
from shardtts.recipes.graph import FieldGraph, shared_fingerprints, stored_inputs


class FieldEntry(NamedTuple):
    """All that a manifest says of a field."""

    name: str
    spec: FieldSpec
    settings: dict[str, Any]
    vocabulary: Vocabulary | None
    input_settings: dict[str, Any]  # The tables of the models whose output it takes in.

    @staticmethod
    def of_graph(graph: FieldGraph, name: str) -> "FieldEntry":
        if name == AUDIO:
            return FieldEntry(name, graph.specs[name], as_table(graph.recipe.audio), None, {})
        spec, field, tables = graph.specs[name], graph.code[name], graph.recipe.to_tables()
        models = {needed: tables[needed] for needed in spec.recipe_inputs if is_latent(graph.code.get(needed))}
        return FieldEntry(name, spec, as_table(field), field.vocabulary(), models)

    @staticmethod
    def of_manifest(manifest: Manifest, name: str) -> "FieldEntry":
        inputs = manifest.fields[name].recipe_inputs
        models = {key: table for key, table in manifest.recipe.items() if key in inputs and source_key(key, table)}
        return FieldEntry(name, manifest.fields[name], manifest.recipe[name], manifest.vocabularies.get(name), models)


def build_layer(
    runner: Runner,
    graph: FieldGraph,
    name: str,
    manifest: Manifest,
    max_rejected: float,
    clips_of: ClipsOf | None = None,
) -> Layer:
    """Write the layer's tars and table. It is not in the manifest yet."""
    contents = MemberColumns((name,))
    left_out = []
    indexes = runner.run(*layer_jobs(runner, graph, name, manifest, clips_of))
    for shard, index in zip(manifest.shards, indexes, strict=True):
        made = {record.id: record for record in index.records}
        contents.add(index, [made.get(record.id) for record in by_length(read_shard_index(runner, shard).records)])
        left_out += [LeftOut(reject.id, shard.path, reject.reason) for reject in index.rejects]
    total = manifest.utterances
    rejected = record_rejects(runner.destination, name, left_out, total, max_rejected)
    table = publish_table(runner.destination, contents.columns(), name)
    return Layer(table, contents.tars, contents.statistics(), rejected, commonest_first(contents.warnings))


def with_layer(manifest: Manifest, entry: FieldEntry, layer: Layer) -> Manifest:
    fields = dict(sorted((manifest.fields | {entry.name: entry.spec}).items()))
    vocabularies = manifest.vocabularies | ({entry.name: entry.vocabulary} if entry.vocabulary else {})
    unstored = {name: table for name, table in entry.input_settings.items() if name not in fields}
    return msgspec.structs.replace(
        manifest,
        fields=fields,
        recipe=dict(
            sorted((manifest.recipe | unstored | {entry.name: entry.settings, "fields": list(fields)}).items())
        ),
        vocabularies=dict(sorted(vocabularies.items())),
        layers=dict(sorted((manifest.layers | {entry.name: layer}).items())),
    )


def with_derived(manifest: Manifest, entry: FieldEntry) -> Manifest:
    fields = dict(sorted((manifest.fields | {entry.name: msgspec.structs.replace(entry.spec, suffix=None)}).items()))
    return msgspec.structs.replace(manifest, fields=fields, recipe=manifest.recipe | {"fields": list(fields)})


def without_field(manifest: Manifest, name: str) -> Manifest:
    """And without those that readers derive from it."""
    gone = {name, *(other for other in manifest.fields if name in _derived_from(manifest, other))}

    def rest(entries: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in entries.items() if key not in gone}

    return msgspec.structs.replace(
        manifest,
        fields=rest(manifest.fields),
        recipe=manifest.recipe | {"fields": list(rest(manifest.fields))},
        vocabularies=rest(manifest.vocabularies),
        layers=rest(manifest.layers),
    )


def _derived_from(manifest: Manifest, name: str) -> list[str]:
    if manifest.fields[name].suffix or not issubclass(cls := FIELDS[name], Derivable):
        return []
    return stored_inputs(parse_settings(cls, manifest.recipe.get(name, {}), name))


def keep_layers(
    runner: Runner, graph: FieldGraph, previous: Manifest | None, manifest: Manifest, notify: Callable[[str], None]
) -> Manifest:
    """Add to newly built shards each earlier layer that still fits them, and name those that do not.

    This needs none of a layer's code, and computes nothing: stored members are at most put in a new order.
    """
    if previous != runner.destination.previous:  # A tool finished meanwhile.
        runner.cache = Cache(runner.destination.store, False, runner.options.owns)
    published = previous.layers if previous else {}
    current = shared_fingerprints(graph.recipe) | {
        name: spec.fingerprint for name, spec in {**graph.specs, **manifest.fields}.items()
    }
    for name in sorted({*published, *(runner.cache.layers & manifest.fields.keys())}):
        if name in manifest.fields and manifest.fields[name].suffix:
            continue  # It is in the shards now.
        if previous and name in published and name not in graph.specs:
            entry = FieldEntry.of_manifest(previous, name)
        else:
            entry = FieldEntry.of_graph(graph, name)
        copy_only = FieldGraph(graph.recipe, {name: entry.spec}, code={})
        changed = [key for key, old in entry.spec.recipe_inputs.items() if current.get(key, old) != old]
        if not changed and not (stale := _count_stale(runner, copy_only, name, manifest)):
            manifest = with_layer(manifest, entry, build_layer(runner, copy_only, name, manifest, max_rejected=1))
            if _differs(graph.recipe.to_tables().get(name, {}), entry.settings):
                notify(f"kept the layer {name} with its own settings, which are not the recipe's")
        elif name in published:
            cause = f"{', '.join(changed)} changed" if changed else f"{stale:,} of its values are out of date or lost"
            notify(f"dropped the layer {name}: {cause}; its tool will redo only what is needed")
    return manifest


def _differs(wanted: dict[str, Any], settings: dict[str, Any]) -> bool:
    return any(settings.get(key) != value for key, value in wanted.items() if value not in (FROM_CORPUS, "", None))


def _count_stale(runner: Runner, graph: FieldGraph, name: str, manifest: Manifest) -> int:
    unfinished = (job for job in layer_jobs(runner, graph, name, manifest)[1] if not runner.cache.finished(job.plan))
    return sum(
        not task.rejected and member_fingerprint(graph.specs[name], task.record) not in task.stored
        for job in unfinished
        for task in job.tasks()
    )


def layer_jobs(
    runner: Runner, graph: FieldGraph, name: str, manifest: Manifest, clips_of: ClipsOf | None = None
) -> tuple[Job, list[ShardJob]]:
    shards = []
    for position, shard in enumerate(manifest.shards):
        if runner.options.owns(number := names.shard_number(shard.path)):
            records = read_shard_index(runner, shard).records
            members = [(record.id, member_fingerprint(graph.specs[name], record)) for record in records]
            plan = fingerprint(name, shard.split, number, members)
            tasks = functools.partial(stored_tasks, runner, graph, manifest, position, clips_of, name)
            shards.append(ShardJob(shard.split, number, len(members), plan, tasks, keep_order=True))
    return Job(runner.destination.store, graph, (name,), layer=name), shards
