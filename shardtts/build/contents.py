"""What finished tars hold, gathered from their indexes into table columns."""

import re
from collections.abc import Iterable, Mapping, Sequence

import msgspec
import numpy as np

from shardtts.build.destination import Destination
from shardtts.build.rejects import add_to_tally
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
        for record in index.records:
            for member in record.members.values():
                for warning in member.warnings:
                    add_to_tally(self.warnings, warning, record.id)

    def statistics(self) -> dict[str, Statistics]:
        return {name: statistics_of(moments) for name, moments in combine(self._moments).items()}

    def columns(self) -> dict[str, Array]:
        return {name: np.concatenate(chunks) for name, chunks in self._chunks.items()}


class UtteranceColumns:
    """What a loader selects and plans by."""

    def __init__(self) -> None:
        self._ids: list[str] = []
        self._speakers: list[str] = []
        self._languages: list[str] = []
        self._num_samples: list[int] = []
        self._labels: dict[str, dict[int, Label]] = {}

    def add(self, rows: Iterable[Record]) -> None:
        for record in rows:
            for name, label in record.labels.items():
                self._labels.setdefault(name, {})[len(self._ids)] = label
            self._ids.append(record.id)
            self._speakers.append(record.speaker)
            self._languages.append(record.language)
            self._num_samples.append(record.num_samples)

    def columns(self, speakers: Mapping[str, int], languages: Mapping[str, int]) -> dict[str, Array]:
        hashes = np.array([hash_text(utterance_id) for utterance_id in self._ids], np.uint64)
        by_hash = np.argsort(hashes, kind="stable")
        columns = {
            **string_columns("id", self._ids),
            "id.sorted_hashes": hashes[by_hash],
            "id.sorted_rows": by_hash.astype(np.uint32),
            "num_samples": np.array(self._num_samples, np.uint32),
            "speaker": np.array([speakers[name] for name in self._speakers], np.int32),
            "language": np.array([languages[name] for name in self._languages], np.int32),
        }
        for name, labels in self._labels.items():
            columns |= _label_columns(f"label.{name}", labels, len(self._ids))
        return columns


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
                add_to_tally(self.warnings, warning, record.id)

    def publish(self, destination: Destination, speakers: Mapping[str, int], languages: Mapping[str, int]) -> TableFile:
        return publish_table(destination, self.columns() | self._utterances.columns(speakers, languages), None)


def shard_members(stored_fields: Iterable[str]) -> tuple[str, ...]:
    """In tar order: the audio is last, so that reading everything else is one range."""
    return (*COMMON_SUFFIXES, *sorted(stored_fields, key=lambda name: (name == AUDIO, name)))


def _label_columns(prefix: str, labels: dict[int, Label], num_rows: int) -> dict[str, Array]:
    if not any(isinstance(label, str) for label in labels.values()):
        numbers = np.full(num_rows, np.nan)
        numbers[list(labels)] = list(labels.values())
        return {f"{prefix}.number": numbers}
    code_of = extend_numbering({}, map(str, labels.values()))
    codes = np.full(num_rows, -1, np.int32)
    codes[list(labels)] = [code_of[str(label)] for label in labels.values()]
    return {f"{prefix}.code": codes, **string_columns(f"{prefix}.values", list(code_of))}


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
