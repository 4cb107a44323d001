"""The codebook of semantic units: the user's, or fitted once to a sample of `ssl` and then kept with the dataset."""

import dataclasses
from collections.abc import Mapping

import msgspec
import numpy as np

from shardtts.building.executors.runner import Runner
from shardtts.building.jobs import Job, ShardJob, Written
from shardtts.building.output.destination import Destination, content_files
from shardtts.building.plan.stored import ClipsOf, stored_tasks
from shardtts.errors import UsageError
from shardtts.fields.builtin.units import Units
from shardtts.format import names
from shardtts.format.codebook import read_codebook
from shardtts.format.hashing import fingerprint, hex_checksum
from shardtts.format.manifest import CodebookFile, FieldSpec, Manifest
from shardtts.format.members import Array, decode_array, encode_array
from shardtts.format.table import Table
from shardtts.models.kmeans import fit_codebook
from shardtts.reading.packed import shard_starts_of
from shardtts.recipes.graph import FieldGraph, resolve_fields
from shardtts.storage.local import map_file

_CODES, _SSL = "codes", "ssl"


def with_codebook(runner: Runner, graph: FieldGraph, manifest: Manifest, clips_of: ClipsOf | None) -> FieldGraph:
    """The same graph, if it computes no units."""
    units = graph.code.get(_CODES)
    if not isinstance(units, Units):
        return graph
    if units.centroids is not None:
        origin, data = fingerprint(), encode_array(units.centroids)
    else:
        origin = fingerprint(
            graph.specs[_SSL].fingerprint, units.clusters, units.fit_seconds, units.seed, units.languages
        )
        data = _fitted_before(runner, manifest, origin) or _fit(runner, graph, units, manifest, clips_of)
    file = CodebookFile(names.codebook_name(_CODES, origin, hex_checksum(data)), len(data))
    runner.destination.write(file.path, data)

    configured = {**graph.recipe.configured, _CODES: units.with_centroids(decode_array("npy", data))}
    stored = {name: spec for name, spec in graph.specs.items() if name not in graph.code}
    graph = resolve_fields(dataclasses.replace(graph.recipe, configured=configured), graph.code, stored)
    spec = msgspec.structs.replace(graph.specs[_CODES], codebook=file)
    return dataclasses.replace(graph, specs={**graph.specs, _CODES: spec})


def _fitted_before(runner: Runner, manifest: Manifest, origin: str) -> bytes | None:
    """It stays in force when utterances are added, so that no unit's id moves."""
    store, previous = runner.destination.store, runner.destination.previous or manifest
    start = names.codebook_name(_CODES, origin, "").removesuffix(".npy")
    present = sorted(name for name in content_files(store) if name.startswith(start))
    published = [codebook.path for codebook in previous.codebooks() if codebook.path in present]
    return read_codebook(store, (published or present)[0]) if present else None


def _fit(runner: Runner, graph: FieldGraph, units: Units, manifest: Manifest, clips_of: ClipsOf | None) -> bytes:
    frames = _sample_frames(runner, graph, manifest, _choose_sample(runner, units, manifest), clips_of)
    assert units.clusters is not None
    if len(frames) < units.clusters:
        raise UsageError(f"codes.clusters is {units.clusters:,}, and there are only {len(frames):,} frames to fit to")
    runner.notify(f"fitted {units.clusters:,} units to {len(frames):,} frames of ssl")
    return encode_array(fit_codebook(frames, units.clusters, units.seed))


def _choose_sample(runner: Runner, units: Units, manifest: Manifest) -> dict[int, set[str]]:
    """Ids by shard position: the training utterances with the lowest hashes, a fair draw that few shards hold."""
    table, starts = Table(runner.destination.store, manifest.table), shard_starts_of(manifest)
    is_usable = np.isin(table["language"], [n for name, n in manifest.languages.items() if units.covers(name)])
    if "train" in manifest.splits:
        is_usable &= np.repeat([shard.split == "train" for shard in manifest.shards], np.diff(starts))
    rows = table["id.sorted_rows"][is_usable[table["id.sorted_rows"]]]
    ends = np.cumsum(table["num_samples"][rows], dtype=np.int64)
    rows = np.sort(rows[: ends.searchsorted(units.fit_seconds * manifest.sample_rate) + 1])
    sample: dict[int, set[str]] = {}
    for position, utterance_id in zip(
        starts.searchsorted(rows, side="right") - 1, table.strings("id", rows), strict=True
    ):
        sample.setdefault(int(position), set()).add(utterance_id)
    return sample


def _sample_frames(
    runner: Runner, graph: FieldGraph, manifest: Manifest, sample: Mapping[int, set[str]], clips_of: ClipsOf | None
) -> Array:
    """(frames, dims), read from the dataset if it holds `ssl` and computed otherwise."""
    stored: dict[str, FieldSpec] = {name: spec for name, spec in graph.specs.items() if name not in graph.code}
    needed = {_SSL, *graph.specs[_SSL].recipe_inputs}
    graph = resolve_fields(graph.recipe, [_SSL], {name: spec for name, spec in stored.items() if name in needed})

    def sample_of(position: int) -> ShardJob:
        tasks = stored_tasks(runner, graph, manifest, position, clips_of)
        return ShardJob(
            "", position, len(sample[position]), "", lambda: [t for t in tasks if t.record.id in sample[position]]
        )

    job = Job(runner.destination.store, graph, (_SSL,))
    by_shard = runner.map(job, list(map(sample_of, sample)), _read_frames, "sample of ssl")
    clips = {name: frames for found in by_shard for name, frames in found.items()}
    return np.concatenate([clips[name] for name in sorted(clips)] or [np.empty((0, 0))], dtype=np.float32)


def _read_frames(job: Job, written: Written, destination: Destination) -> dict[str, Array]:
    clips = {}
    for part in written.parts:
        content = map_file(part.path)
        for record in part.records:
            member = record.members[_SSL]
            clips[record.id] = decode_array("npy", content[member.offset : member.offset + member.size]).T
        part.path.unlink()
    return clips
