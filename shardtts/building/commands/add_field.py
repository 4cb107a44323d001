"""One field on its own: computed ahead of `pack`, or added to a packed dataset as a layer."""

import functools
import os
from collections.abc import Iterator, Mapping
from typing import Any

from shardtts.building.codebooks import with_codebook
from shardtts.building.executors.runner import Runner
from shardtts.building.jobs import Job
from shardtts.building.layers import FieldEntry, build_layer, layer_jobs, with_layer, without_field
from shardtts.building.leftovers import leftovers_notice
from shardtts.building.options import DEFAULT_MAX_REJECTED, DEFAULT_SHARD_HOURS, BuildResult, Notices, RunOptions
from shardtts.building.output.destination import open_destination
from shardtts.building.output.rejects import record_rejects
from shardtts.building.plan.assign import Sharding, assign
from shardtts.building.plan.intake import shard_jobs, take_in
from shardtts.building.plan.suitability import suit_text
from shardtts.corpus.source import CorpusSource
from shardtts.errors import Error, UsageError
from shardtts.fields.base import AUDIO, Field
from shardtts.fields.builtin.own_model import FromFactory
from shardtts.fields.builtin.pretrained import FromPretrained
from shardtts.fields.builtin.units import Units
from shardtts.fields.kinds import companion_of
from shardtts.fields.symbolic import Transcript
from shardtts.format import names
from shardtts.format.index import read_index
from shardtts.format.manifest import FieldSpec, Manifest, read_manifest
from shardtts.recipes.graph import FieldGraph, resolve_fields, weights_notices
from shardtts.recipes.recipe import DEFAULT_RECIPE, Recipe, RecipeSource, load_recipe
from shardtts.recipes.vocabularies import with_stored_vocabularies, with_vocabularies
from shardtts.storage import Location, Store, open_store
from shardtts.text.imported import UNTRUSTED

_HOW_NOT_WHAT = ("format", "store", "on_device", "batch_seconds")


def precompute_field(
    field: str,
    corpus: CorpusSource,
    out: Location,
    recipe: RecipeSource = DEFAULT_RECIPE,
    *,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    part: str | None = None,
    device: str = "auto",
    max_rejected: float = DEFAULT_MAX_REJECTED,
    retry_rejected: bool = False,
    progress: bool = False,
) -> BuildResult:
    """Compute one field of a corpus into `out`, where `pack_corpus` with the same recipe finds and reuses it."""
    options = RunOptions(workers, device, max_rejected, retry_rejected, progress, cluster, part)
    graph = resolve_fields(load_recipe(recipe, fields=[field], overrides=overrides), [field])
    if any(isinstance(code, Units) and not code.codebook_file for code in graph.code.values()):
        raise UsageError("units are fitted to a packed dataset: run `pack` first, or with codes in its --fields")
    notify = Notices(options)
    notify(*graph.recipe.notices, *weights_notices(graph))
    intake = take_in(corpus, notify)
    suit_text(graph, intake.utterances.values(), max_rejected, notify)
    # Members are found by id, so these shards need not be the ones that `pack` will choose.
    assignments = assign(list(intake.utterances.values()), Sharding(0, "id", DEFAULT_SHARD_HOURS), notify)
    with open_destination(open_store(out)) as destination:
        graph = resolve_fields(with_vocabularies(graph, intake.rows, destination.previous), [field])
        job = Job(destination.store, graph, (field,), layer=field)
        runner = Runner(destination, options, notify)
        jobs = shard_jobs(job, assignments, runner)
        if part:
            return runner.run_part(job, jobs)
        left_out = intake.with_rejects(reject for index in runner.run(job, jobs) for reject in index.rejects)
        rejected = record_rejects(destination, field, left_out, intake.total, max_rejected)
    return runner.result(intake.total - len(left_out), rejected)


def add_field(
    field: str,
    dataset: Location,
    recipe: RecipeSource | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    part: str | None = None,
    device: str = "auto",
    max_rejected: float = DEFAULT_MAX_REJECTED,
    retry_rejected: bool = False,
    progress: bool = False,
) -> BuildResult:
    """Add one field to a packed dataset as a layer. No tar that is there changes.

    The field's settings are the dataset's, changed by `recipe` and then by `overrides`.
    """
    options = RunOptions(workers, device, max_rejected, retry_rejected, progress, cluster, part)
    store = open_store(dataset)
    notify = Notices(options)
    manifest = read_manifest(store)
    loaded = load_recipe(recipe, fields=[field], overrides=overrides, dataset_tables=manifest.recipe)
    computed_first: dict[str, int] = {}
    if source := _source_to_add(field, loaded, manifest):
        first = add_field(source, dataset, recipe, overrides=overrides, **vars(options))
        if part and field == "cer":  # It takes no time, and the last run has all that was heard.
            return first
        computed_first = first.computed
        listed = store.url(names.in_layer(source, names.REJECTED))
        notify(*(f"{source}: rejected {count:,} x {kind} (see {listed})" for kind, count in first.rejected.items()))
        manifest = read_manifest(store)
        loaded = load_recipe(recipe, fields=[field], overrides=overrides, dataset_tables=manifest.recipe)
    graph = _graph_over(manifest, field, loaded)
    graph = _graph_over(manifest, field, with_vocabularies(graph, lambda: _packed_rows(store, manifest), manifest))
    notify(*loaded.notices, *weights_notices(graph))

    with open_destination(store) as destination:
        runner = Runner(destination, options, notify)
        runner.computed.update(computed_first)
        graph = with_codebook(runner, graph, manifest, None)
        entry = FieldEntry.of_graph(graph, field)
        if field in manifest.fields and manifest.fields[field].suffix and field not in manifest.layers:
            if (
                manifest.fields[field].fingerprint != entry.spec.fingerprint
                or manifest.fields[field].suffix != entry.spec.suffix
            ):
                raise UsageError(
                    f"the shards hold {field} with other settings or weights; `drop` it first, or run `pack` again"
                )
            notify(f"the shards already hold {field}")
            return runner.result(manifest.utterances, {})
        if part:
            return runner.run_part(*layer_jobs(runner, graph, field, manifest))

        layer = build_layer(runner, graph, field, manifest, max_rejected)
        stale: list[str] = []

        def add_to(latest: Manifest | None) -> Manifest:
            """Another tool may have added its layer meanwhile."""
            if latest is None or latest.table != manifest.table:
                raise Error(f"{store.url()} was packed again meanwhile; run this again, and its work will be reused")
            for name in entry.spec.recipe_inputs.keys() & latest.layers.keys():
                if latest.fields[name].fingerprint != entry.spec.recipe_inputs[name]:
                    raise Error(f"{name}, which {field} is made from, changed meanwhile; run this again")
            stale[:] = [name for name in latest.layers if _is_outdated_by(latest.fields[name], entry)]
            return with_layer(functools.reduce(without_field, stale, latest), entry, layer)

        committed = destination.commit(add_to)

    notify(*(f"dropped the layer {name}: it was made from the earlier {field}" for name in stale))
    notify(*leftovers_notice(store, committed))
    return runner.result(sum(tar.utterances for tar in layer.tars), layer.rejected)


def _source_to_add(field: str, recipe: Recipe, manifest: Manifest) -> str | None:
    """The field's companion, if it is made from that. Tokens that the dataset has are never changed in passing."""
    companion = companion_of(field, recipe.to_tables().get(field))
    if companion is None or companion not in recipe.field(field).inputs():
        return None
    return None if companion == "tokens" and companion in manifest.fields else companion


def _is_outdated_by(spec: FieldSpec, entry: FieldEntry) -> bool:
    return spec.recipe_inputs.get(entry.name, entry.spec.fingerprint) != entry.spec.fingerprint


def _packed_rows(store: Store, manifest: Manifest) -> Iterator[Transcript]:
    for shard in manifest.shards:
        for record in read_index(store, names.index_name(shard.path)).records:
            yield Transcript(record.id, record.text, record.language, record.labels)


def _can_check_weights(field: Field | None, packed: Mapping[str, Any]) -> bool:
    """Not if only the dataset names them, and they are code, on the hub or on another machine."""
    if isinstance(field, FromFactory):
        return not field.factory.startswith(UNTRUSTED)
    return isinstance(field, FromPretrained) and (field.model != packed.get("model") or os.path.isdir(field.model))


def _graph_over(manifest: Manifest, field: str, recipe: Recipe) -> FieldGraph:
    """The field's graph on top of what the dataset stores, which the recipe must not contradict."""
    stored = {name: spec for name, spec in manifest.fields.items() if spec.suffix}
    recipe = with_stored_vocabularies(recipe, manifest, stored.keys() - {field})
    graph = resolve_fields(recipe, [field], {name: spec for name, spec in stored.items() if name != field})
    spec, tables = graph.specs[field], recipe.to_tables()
    if AUDIO not in stored and (field == AUDIO or any(AUDIO in code.inputs() for code in graph.code.values())):
        raise UsageError(f"{field} needs the audio, which this dataset does not hold; run `pack` again with it")
    for name in spec.recipe_inputs:
        section = AUDIO if name == "sample_rate" else name
        if section in stored and _can_check_weights(recipe.configured.get(section), manifest.recipe[section]):
            others = {other: spec for other, spec in stored.items() if other != section}
            if resolve_fields(recipe, [section], others).specs[section].fingerprint != stored[section].fingerprint:
                raise UsageError(
                    f"{field} is made from {section}, and the dataset's {section} is from other weights or settings "
                    f"than the recipe's; extract {section} again first"
                )
        elif section in stored or section in (AUDIO, "stft"):
            for key, value in tables.get(section, {}).items():
                packed = manifest.recipe[section].get(key, value)
                if value != packed and key not in _HOW_NOT_WHAT:
                    raise UsageError(
                        f"the recipe has {section}.{key} = {value!r:.60}, and the dataset was packed with "
                        f"{packed!r:.60}; run `pack` again to change it"
                    )
    for name, other in stored.items():
        if name not in manifest.layers and other.recipe_inputs.get(field, spec.fingerprint) != spec.fingerprint:
            raise UsageError(f"the {name} in the shards was made from other {field} settings; run `pack` again")
    return graph
