"""The step that gives newly packed shards each layer that still fits them: the dataset's own, and its sources'.

It needs none of a layer's code, and computes nothing: stored members are at most put in a new order.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from shardtts.building.draft import FieldEntry, with_layer
from shardtts.building.jobs import Job, ShardWork, Slot, Task
from shardtts.building.output.destination import content_files
from shardtts.building.plan.repacking.dataset_corpus import DatasetCorpus
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.shards.earlier import EarlierWork, Known, open_earlier_work
from shardtts.building.plan.shards.from_dataset import layer_plan, slots_of
from shardtts.building.plan.shards.offers import Offer, offered_with
from shardtts.building.steps.corrections import NOT_MADE_AGAIN
from shardtts.building.steps.layers import describe_layer
from shardtts.building.transaction import Build
from shardtts.fields.symbolic import FROM_CORPUS
from shardtts.format import names
from shardtts.format.codebook import read_codebook
from shardtts.format.index import Record, member_fingerprint
from shardtts.format.manifest import FieldSpec, Layer, Manifest
from shardtts.format.tokenizer import read_tokenizer
from shardtts.reading.packed import Packed
from shardtts.reading.records import index_of
from shardtts.recipes.graph import FieldGraph, shared_fingerprints


class _Candidate(NamedTuple):
    entry: FieldEntry
    layer: Layer | None  # None if the recipe describes the field.
    dataset: DatasetCorpus | None  # The source that has it, if any.
    is_published: bool


def carry_layers(build: Build, graph: FieldGraph, rows: Rows, datasets: Sequence[DatasetCorpus]) -> None:
    """Carry the layers that fit, and derived fields whose tool has run ahead of `pack`. Tell of those that do not."""
    losses: dict[str, str] = {}
    candidates = list(_own_layers(build, graph))
    for dataset in datasets:
        candidates += _layers_of(dataset, graph)
    rows_with_offers = rows if datasets else None
    for candidate in candidates:
        name = candidate.entry.name
        if name in build.draft.stored_fields:
            continue  # It has been packed, or carried.
        obstacle = _changed_inputs(build, graph, candidate) or _carry(build, graph, candidate, rows_with_offers)
        if obstacle is None:
            losses.pop(name, None)
            if _differs(graph.recipe.to_tables().get(name, {}), candidate.entry.settings):
                build.outcome.append(f"kept the layer {name} with its own settings, which are not the recipe's")
        elif candidate.dataset:
            losses.setdefault(name, f"the layer {name} of {candidate.dataset.url} does not come along: {obstacle}")
        elif candidate.is_published:
            losses[name] = f"dropped the layer {name}: {obstacle}; its tool will redo only what is needed"
    build.outcome += losses.values()
    for dataset in datasets:
        if unwanted := [name for name in dataset.manifest.shard_fields if name not in build.draft.fields]:
            build.outcome.append(
                f"the shards of {dataset.url} also hold {', '.join(unwanted)}, which --fields can keep"
            )


def _own_layers(build: Build, graph: FieldGraph) -> Iterator[_Candidate]:
    base = build.base
    published = base.layers if base else {}
    run_ahead = {names.layer_of(name) for name in content_files(build.store) if name.endswith(".idx")}
    for name in sorted({*published, *(name for name in build.draft.fields if name in run_ahead)}):
        if name in build.draft.stored_fields:
            continue
        if base and name in published and name not in graph.specs:
            yield _Candidate(FieldEntry.of_manifest(base, name), published[name], None, is_published=True)
        else:
            yield _Candidate(FieldEntry.of_graph(graph, name), None, None, is_published=name in published)


def _layers_of(dataset: DatasetCorpus, graph: FieldGraph) -> Iterator[_Candidate]:
    manifest = dataset.manifest
    for name in manifest.layers_in_order:
        if name in graph.specs:
            yield _Candidate(FieldEntry.of_graph(graph, name), None, dataset, is_published=True)
        else:
            layer = _with_settings_spelt_out(manifest, name, graph)
            yield _Candidate(FieldEntry.of_manifest(manifest, name), layer, dataset, is_published=True)


def _with_settings_spelt_out(manifest: Manifest, name: str, graph: FieldGraph) -> Layer:
    """The layer with its inputs' settings. It leaves the recipe that had them, and an append needs them."""
    layer, tables = manifest.layers[name], graph.recipe.to_tables()
    inputs = (manifest.fields[name].recipe_inputs.keys() & manifest.recipe.keys()) - {*graph.specs, *manifest.layers}
    used = {key: manifest.recipe[key] for key in sorted(inputs - {"stft"}) if manifest.recipe[key] != tables.get(key)}
    return replace(layer, settings=used | layer.settings, earlier_fingerprints=())


def _changed_inputs(build: Build, graph: FieldGraph, candidate: _Candidate) -> str | None:
    specs = {**graph.specs, **build.draft.fields}
    current = shared_fingerprints(graph.recipe) | {name: spec.fingerprint for name, spec in specs.items()}
    changed = [key for key, old in candidate.entry.spec.recipe_inputs.items() if current.get(key, old) != old]
    return f"{', '.join(changed)} changed" if changed else None


def _carry(build: Build, graph: FieldGraph, candidate: _Candidate, rows: Rows | None) -> str | None:
    """Add the layer to the draft, or say why not. `rows` are given if some come from datasets."""
    entry, published, dataset, _ = candidate
    name, slots = entry.name, slots_of(build.draft)
    job = Job(build.store, FieldGraph(graph.recipe, {name: entry.spec}, code={}), (name,), layer=name)
    older = published.earlier_fingerprints if published else ()
    specs = [entry.spec, *(replace(entry.spec, fingerprint=fingerprint) for fingerprint in older)]
    unmade = _left_without_by_edits(build, name)
    with open_earlier_work(build, slots, lambda index_name: names.layer_of(index_name) == name) as earlier:

        def plan(slots: Sequence[Slot]) -> Iterator[str | ShardWork]:
            return (_plan_copy(build, job, slot, specs, earlier, unmade, rows) for slot in slots)

        unfinished = (planned for planned in plan(slots) if isinstance(planned, ShardWork))
        stale = sum(not (task.stored or task.rejected) for shard in unfinished for task in shard.tasks)
        if stale and dataset and not dataset.has_audio:  # Its values would have travelled with the audio.
            return "none does from a dataset without audio, so add it again with its tool"
        if stale:
            return f"{stale:,} of its values are out of date or lost"
        index_names = build.runner.build_tars(job, slots, plan)
    if dataset:
        _copy_codebook_and_tokenizer(build, dataset, entry)
    layer = describe_layer(build, name, index_names, max_rejected=None)
    build.draft = with_layer(build.draft, entry, replace(layer, settings=published.settings if published else {}))
    return None


def _copy_codebook_and_tokenizer(build: Build, dataset: DatasetCorpus, entry: FieldEntry) -> None:
    if codebook := entry.spec.codebook:
        build.destination.write(codebook.path, [read_codebook(dataset.packed.store, codebook.path)])
    if entry.vocabulary and (tokenizer := entry.vocabulary.tokenizer):
        build.destination.write(tokenizer.path, [read_tokenizer(dataset.packed.store, tokenizer)])


def _left_without_by_edits(build: Build, name: str) -> set[str]:
    """The ids that an edit left without the layer. They stay so, and the others need not lose it for them."""
    if build.base is None or name not in build.base.patches:
        return set()
    packed = Packed.of(build.store, build.base)
    rows = packed.patches[name].rows.astype(np.int64)
    return set(packed.ids(rows[~packed.has(name, rows)]))


def _plan_copy(
    build: Build,
    job: Job,
    slot: Slot,
    specs: Sequence[FieldSpec],
    earlier: EarlierWork,
    unmade: set[str],
    rows: Rows | None,
) -> str | ShardWork:
    records = index_of(build.store, slot.tar).records
    plan = layer_plan(job, slot, records)
    if finished := earlier.finished(job.layer, slot, plan):
        return finished
    known = earlier.of_ids(record.id for record in records)
    offers = {record.id: offered_with(rows.get(record.id) if rows else None) for record in records}
    tasks = [_copy_task(record, specs, known[record.id], offers[record.id], unmade) for record in records]
    return ShardWork(slot, plan, tasks)


def _copy_task(record: Record, specs: Sequence[FieldSpec], known: Known, offer: Offer, unmade: set[str]) -> Task:
    """A task with the value that any of the layer's `specs` gave, or with why it was left out.

    It has neither if the value is stale.
    """
    record = replace(record, members={})
    fingerprints = [member_fingerprint(spec, record) for spec in specs]
    for fingerprint in fingerprints:
        if stored := known.stored.get(fingerprint) or offer.stored.get(fingerprint):
            return Task(record, None, {fingerprints[0]: stored})
    if fingerprints[0] in offer.left_out:
        return Task(record, None, {}, offer.left_out[fingerprints[0]] or NOT_MADE_AGAIN)
    reasons = filter(None, map(known.rejected.get, fingerprints))
    return Task(record, None, {}, next(reasons, NOT_MADE_AGAIN if record.id in unmade else None))


def _differs(wanted: dict[str, Any], settings: dict[str, Any]) -> bool:
    return any(settings.get(key) != value for key, value in wanted.items() if value not in (FROM_CORPUS, "", None))
