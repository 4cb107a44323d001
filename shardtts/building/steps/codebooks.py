"""The codebook of semantic units: the user's, or fitted once to a sample of `ssl` and then kept with the dataset."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from shardtts.building.jobs import Job, ShardWork, Written
from shardtts.building.output.destination import Destination, content_files
from shardtts.building.plan.repacking.dataset_corpus import DatasetCorpus
from shardtts.building.plan.rows import Rows
from shardtts.building.plan.shards.assign import TRAIN
from shardtts.building.plan.shards.earlier import open_earlier_work
from shardtts.building.plan.shards.from_dataset import Listed, slots_of, stored_tasks, with_clips, with_earlier_work
from shardtts.building.transaction import Build
from shardtts.errors import UsageError
from shardtts.fields.builtin.units import Units
from shardtts.format import names
from shardtts.format.codebook import read_codebook
from shardtts.format.hashing import fingerprint, hex_checksum
from shardtts.format.manifest import CodebookFile
from shardtts.format.members import Array, decode_array, encode_array
from shardtts.models.kmeans import fit_codebook
from shardtts.reading.records import kept_records
from shardtts.recipes.graph import FieldGraph, resolve_fields, with_centroids
from shardtts.storage.local import map_file

_CODES, _SSL = "codes", "ssl"


def with_codebook(
    build: Build, graph: FieldGraph, rows: Rows | None = None, datasets: Sequence[DatasetCorpus] = ()
) -> FieldGraph:
    """The graph with the codebook of its units, which is stored with the dataset. Without units, the same graph."""
    units = graph.code.get(_CODES)
    if not isinstance(units, Units):
        return graph
    if units.centroids is not None:
        origin, data = fingerprint(), encode_array(units.centroids)
    else:
        origin = fingerprint(
            graph.specs[_SSL].fingerprint, units.clusters, units.fit_seconds, units.seed, units.languages
        )
        data = _fitted_before(build, origin, datasets) or fit_units(build, graph, None if rows is None else rows.get)
    file = CodebookFile(names.codebook_name(_CODES, origin, hex_checksum(data)), len(data))
    build.destination.write(file.path, [data])
    return with_centroids(graph, _CODES, file, data)


def fit_units(build: Build, graph: FieldGraph, listed: Listed | None) -> bytes:
    """The content of a new codebook for the draft."""
    units = graph.code[_CODES]
    assert isinstance(units, Units)
    assert units.clusters is not None
    frames = _sample_frames(build, graph, _choose_sample(build, units), listed)
    if len(frames) < units.clusters:
        raise UsageError(
            f"codes.clusters is {units.clusters:,}, and there are only {len(frames):,} frames to fit to; "
            "lower it, or fit to more audio"
        )
    build.notify(f"fitted {units.clusters:,} units to {len(frames):,} frames of ssl")
    return encode_array(fit_codebook(frames, units.clusters, units.seed))


def _fitted_before(build: Build, origin: str, datasets: Sequence[DatasetCorpus]) -> bytes | None:
    """A codebook with this origin. It stays in force in appends and in other datasets, so that no id moves."""
    start = names.codebook_name(_CODES, origin, "").removesuffix(".npy")
    present = sorted(name for name in content_files(build.store) if name.startswith(start))
    published = [codebook.path for codebook in (build.base or build.draft).codebooks() if codebook.path in present]
    if present:
        return read_codebook(build.store, (published or present)[0])
    for dataset in datasets:
        for codebook in dataset.manifest.codebooks():
            if codebook.path.startswith(start):
                return read_codebook(dataset.packed.store, codebook.path)
    return None


def _choose_sample(build: Build, units: Units) -> dict[int, set[str]]:
    """Ids by shard position: the training utterances with the lowest hashes, a fair draw that few shards hold."""
    draft, packed = build.draft, build.packed
    table = packed.table
    languages = [number for name, number in draft.languages.items() if units.covers(name)]
    split = TRAIN if TRAIN in draft.splits else None
    is_usable = np.isin(packed.column("language"), languages) & packed.in_split(split)
    rows = table.load("id.sorted_rows")
    rows = rows[is_usable[rows]]
    ends = np.cumsum(table.load("num_samples")[rows], dtype=np.int64)
    rows = np.sort(rows[: ends.searchsorted(units.fit_seconds * draft.sample_rate) + 1])
    positions = packed.shards_of(rows)
    sample: dict[int, set[str]] = {}
    for position, utterance_id in zip(positions.tolist(), table.strings("id", rows), strict=True):
        sample.setdefault(position, set()).add(utterance_id)
    return sample


def _sample_frames(build: Build, graph: FieldGraph, sample: Mapping[int, set[str]], listed: Listed | None) -> Array:
    """(frames, dims), read from the dataset if it holds `ssl` and computed otherwise."""
    needed = {_SSL, *graph.specs[_SSL].recipe_inputs}
    stored = {name: spec for name, spec in graph.specs.items() if name in needed and name not in graph.code}
    graph = resolve_fields(graph.recipe, [_SSL], stored)
    slots = [slot for slot in slots_of(build.draft) if slot.position in sample]

    def shards() -> Iterator[ShardWork]:
        with open_earlier_work(build, slots, lambda name: names.layer_of(name) in graph.code) as earlier:
            for slot in slots:
                records = kept_records(build.packed, slot.position)
                chosen = [record for record in records if record.id in sample[slot.position]]
                tasks = with_clips(build, stored_tasks(build.packed, graph, slot, chosen), listed)
                yield ShardWork(slot, "", with_earlier_work(tasks, earlier))

    job, count = Job(build.store, graph, (_SSL,)), sum(map(len, sample.values()))
    by_shard = build.runner.map(job, shards(), _read_frames, "sample of ssl", count)
    clips = {name: frames for found in by_shard for name, frames in found.items()}
    return np.concatenate([clips[name] for name in sorted(clips)] or [np.empty((0, 0))], dtype=np.float32)


def _read_frames(job: Job, written: Written, destination: Destination) -> dict[str, Array]:
    clips = {}
    for part in written.parts:
        content = map_file(part.path)
        for record in part.records:
            member = record.members[_SSL]
            clips[record.id] = decode_array("npy", content[member.offset : member.offset + member.size]).T.copy()
        part.path.unlink()
    return clips
