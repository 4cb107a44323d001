"""What a purge concerns besides the current version's rows: what only earlier versions and builds still hold."""

import dataclasses
import warnings
from collections.abc import Iterator, Set
from contextlib import suppress

import numpy as np

from shardtts.building.output.destination import content_files
from shardtts.building.plan.from_dataset import by_shard
from shardtts.errors import DamageError, MissingFileError, UsageError
from shardtts.fields.base import AUDIO
from shardtts.format import names
from shardtts.format.index import Record, read_index
from shardtts.format.members import Array
from shardtts.format.versions import kept_versions
from shardtts.maintenance.choice import Choice
from shardtts.maintenance.purging.doomed import Doomed
from shardtts.reading.packed import Packed
from shardtts.reading.records import index_of


def find_doomed(current: Packed, choice: Choice) -> Doomed:
    """Removed utterances count too. Each id is judged in the newest version that has it."""
    ids = {*current.ids(np.flatnonzero(choice.rows_in(current) & _is_latest_of_its_id(current)))}
    ids |= choice.named_ids()
    newer = [current]
    for manifest in kept_versions(current.store):
        if all(manifest.table != packed.manifest.table for packed in newer):
            with suppress(DamageError, MissingFileError):  # Such a version is deleted.
                earlier = Packed.of(current.store, manifest)
                ids |= _not_in(newer, {*earlier.ids(_chosen_in_earlier(earlier, current, choice))})
                newer.append(earlier)
    return Doomed(frozenset(ids), frozenset(_not_in([current], _with_same_recordings(current, ids)) - ids))


def kept_with_same_audio(current: Packed, ids: Set[str]) -> list[str]:
    """The ids of other utterances, which a purge leaves alone."""
    if AUDIO not in current.manifest.shard_fields:
        return []
    rows, checksums = current.table.rows_of(ids), current.table.load(f"{AUDIO}.checksum")
    is_same = np.isin(checksums, checksums[rows]) & current.kept
    is_same[rows] = False
    return current.ids(np.flatnonzero(is_same))


def _is_latest_of_its_id(packed: Packed) -> Array:
    """Where `update` has packed an utterance again, the new row speaks for it."""
    is_latest = packed.kept | packed.removed
    gone = np.flatnonzero(~is_latest)
    ids = packed.ids(gone)
    packed_again = set(packed.ids(packed.rows_of(set(ids))))
    is_latest[gone] = [utterance_id not in packed_again for utterance_id in ids]
    return np.asarray(is_latest)


def _chosen_in_earlier(earlier: Packed, current: Packed, choice: Choice) -> Array:
    """None if it lacks something that the conditions name, such as a label."""
    renamed = current.manifest.edits.renamed_speakers

    def as_named_then(speakers: Set[str]) -> list[str]:
        return [name for name in earlier.manifest.speakers if name in speakers or renamed.get(name) in speakers]

    with suppress(UsageError), warnings.catch_warnings(action="ignore"):
        conditions = tuple(
            dataclasses.replace(each, speakers=as_named_then(set(each.speakers))) if each.speakers else each
            for each in choice.conditions
        )
        return np.flatnonzero(choice._replace(conditions=conditions).rows_in(earlier) & _is_latest_of_its_id(earlier))
    return np.empty(0, np.int64)


def _not_in(versions: list[Packed], ids: set[str]) -> set[str]:
    for packed in versions:
        ids = ids.difference(packed.ids(packed.table.rows_of(ids)))
    return ids


def _with_same_recordings(current: Packed, ids: Set[str]) -> set[str]:
    """The ids in tars that the current version does not use. They differ once a corpus has been given a name."""
    marks: set[str | bytes] = set()
    for position, _ in by_shard(current, np.sort(current.table.rows_of(ids))):
        for record in index_of(current.store, current.manifest.shards[position].path).records:
            marks.update(_marks_of(record) if record.id in ids else ())
    return {record.id for record in _unused_records(current) if not marks.isdisjoint(_marks_of(record))}


def _marks_of(record: Record) -> list[str | bytes]:
    """Its samples, and where they were read from, which stays the same under another recipe."""
    return [mark for mark in (record.audio, record.clip) if mark]


def _unused_records(current: Packed) -> Iterator[Record]:
    in_use = current.manifest.file_sizes()
    for name in content_files(current.store):
        if name.endswith(".idx") and names.tar_of(name) not in in_use:
            with suppress(DamageError, MissingFileError):
                yield from read_index(current.store, name).records
