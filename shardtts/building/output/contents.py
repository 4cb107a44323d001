"""What finished tars hold, gathered from their indexes into table columns."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from shardtts.building.output.destination import Destination
from shardtts.building.output.rejects import add_warning
from shardtts.fields.base import AUDIO
from shardtts.format.hashing import hash_text
from shardtts.format.index import Index, Member, Record, Reject, by_length
from shardtts.format.manifest import Shard, TableFile, Tally, TarFile
from shardtts.format.members import COMMON_SUFFIXES, Array, Label
from shardtts.format.moments import Moments, Statistics, combine, statistics_of
from shardtts.format.table import string_columns, write_table
from shardtts.storage.local import explain_os_errors

_MEMBER_COLUMNS = {"offset": np.uint64, "size": np.uint32, "checksum": np.uint64, "length": np.uint32}
_ABSENT = Member(0, 0, 0)


class MemberColumns:
    """Where each member is, for the shards themselves or for one layer."""

    def __init__(self, members: Sequence[str]) -> None:
        self._members = members
        self._chunks: dict[str, list[Array]] = {}
        self._moments: list[dict[str, Moments]] = []
        self.tars: list[TarFile] = []
        self.rejects: list[Reject] = []
        self.warnings: dict[str, Tally] = {}

    def add(self, index: Index, rows: Sequence[Record | None]) -> None:
        """`rows` are the tar's records in table order, with None where a layer leaves an utterance out."""
        self.rejects += index.rejects
        if not rows:
            return
        self._moments.append(index.moments)
        samples = sum(record.num_samples for record in index.records)
        self.tars.append(TarFile(index.tar, index.tar_bytes, len(index.records), samples))
        for name in self._members:
            members = [record.members[name] if record else _ABSENT for record in rows]
            for column, dtype in _MEMBER_COLUMNS.items():
                if column != "length" or name not in COMMON_SUFFIXES:
                    values = np.array([getattr(member, column) for member in members], dtype)
                    self._chunks.setdefault(f"{name}.{column}", []).append(values)
        for name, numbers in index.values.items():
            by_id = {record.id: number for record, number in zip(index.records, numbers, strict=True)}
            values = np.array([by_id[record.id] if record else np.nan for record in rows], np.float64)
            self._chunks.setdefault(f"{name}.value", []).append(values)
        for record in index.records:
            for member in record.members.values():
                for warning in member.warnings:
                    add_warning(self.warnings, warning, record.id)

    def statistics(self) -> dict[str, Statistics]:
        return {name: statistics_of(moments) for name, moments in combine(self._moments).items()}

    def columns(self) -> dict[str, Array]:
        return {name: np.concatenate(chunks) for name, chunks in self._chunks.items()}


class UtteranceColumns:
    """What a loader selects and plans by. It keeps no Python object for an utterance."""

    def __init__(self) -> None:
        self._id_text, self._id_ends, self._id_hashes = bytearray(), array("Q"), array("Q")
        self._num_samples = array("I")
        self._speakers, self._languages = _Values(), _Values()
        self._labels: defaultdict[str, _Values] = defaultdict(_Values)

    def add(self, records: Iterable[Record]) -> None:
        for row, record in enumerate(records, len(self._num_samples)):
            self._id_text += record.id.encode()
            self._id_ends.append(len(self._id_text))
            self._id_hashes.append(hash_text(record.id))
            self._num_samples.append(record.num_samples)
            self._speakers.set(row, record.speaker)
            self._languages.set(row, record.language)
            for name, label in record.labels.items():
                self._labels[name].set(row, label)

    def columns(self, speakers: Mapping[str, int], languages: Mapping[str, int]) -> dict[str, Array]:
        hashes, count = np.asarray(self._id_hashes), len(self._num_samples)
        by_hash = np.argsort(hashes, kind="stable")
        columns = {
            "id.utf8": np.frombuffer(self._id_text, np.uint8),
            "id.ends": np.asarray(self._id_ends),
            "id.sorted_hashes": hashes[by_hash],
            "id.sorted_rows": by_hash.astype(np.uint32),
            "num_samples": np.asarray(self._num_samples),
            "speaker": self._speakers.column(count, lambda name: speakers[name], np.int32(-1)),
            "language": self._languages.column(count, lambda name: languages[name], np.int32(-1)),
        }
        for name, labels in self._labels.items():
            columns |= labels.label_columns(f"label.{name}", count)
        return columns


class _Values:
    """A column in which each distinct value is kept once."""

    def __init__(self) -> None:
        self._positions: dict[tuple[type, Label], int] = {}  # 1, 1.0 and True are spelt differently.
        self._rows = array("i")

    def set(self, row: int, value: Label) -> None:
        self._rows.extend([-1] * (row - len(self._rows)))
        self._rows.append(self._positions.setdefault((type(value), value), len(self._positions)))

    def column(self, count: int, convert: Callable[[Any], float], absent: np.generic) -> Array:
        converted = np.array([*(convert(value) for _, value in self._positions), absent], absent.dtype)
        return converted.take(np.pad(self._rows, (0, count - len(self._rows)), constant_values=-1))

    def label_columns(self, prefix: str, count: int) -> dict[str, Array]:
        if not any(isinstance(value, str) for _, value in self._positions):
            return {f"{prefix}.number": self.column(count, float, np.float64("nan"))}
        code_of = extend_numbering({}, (str(value) for _, value in self._positions))
        codes = self.column(count, lambda value: code_of[str(value)], np.int32(-1))
        return {f"{prefix}.code": codes, **string_columns(f"{prefix}.values", list(code_of))}


class ShardContents(MemberColumns):
    """All that a manifest says of the shards themselves."""

    def __init__(self, members: Sequence[str]) -> None:
        super().__init__(members)
        self.shards: list[Shard] = []
        self._utterances = UtteranceColumns()

    def add_shard(self, index: Index, split: str) -> None:
        rows = by_length(index.records)
        self.add(index, rows)
        self._utterances.add(rows)
        if rows:
            self.shards.append(Shard(**msgspec.structs.asdict(self.tars[-1]), split=split))
        for record in rows:
            for warning in record.audio_warnings:
                add_warning(self.warnings, warning, record.id)

    def publish(self, destination: Destination, speakers: Mapping[str, int], languages: Mapping[str, int]) -> TableFile:
        return publish_table(destination, self.columns() | self._utterances.columns(speakers, languages), None)


def shard_members(stored_fields: Iterable[str]) -> tuple[str, ...]:
    """In tar order: the audio is last, so that reading everything else is one range."""
    return (*COMMON_SUFFIXES, *sorted(stored_fields, key=lambda name: (name == AUDIO, name)))


def extend_numbering(known: Mapping[str, int], names: Iterable[str]) -> dict[str, int]:
    """New names follow the known ones in sorted order. Whole numbers sort by value, so speaker "10" can be id 10."""
    new = set(names) - known.keys()
    ordered = sorted(new, key=lambda name: (0, int(name), name) if re.fullmatch("[0-9]{1,18}", name) else (1, 0, name))
    return {**known, **{name: number for number, name in enumerate(ordered, max(known.values(), default=-1) + 1)}}


def publish_table(destination: Destination, columns: Mapping[str, Array], layer: str | None) -> TableFile:
    path = destination.new_scratch_file()
    with explain_os_errors("write a table in", destination.store.url()):
        table = write_table(path, columns, layer)
    destination.publish_if_changed(path, table.path)
    return table
