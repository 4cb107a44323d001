"""Members of chosen rows, read in as few ranges as possible and checked against their checksums."""

from collections.abc import Sequence
from typing import NamedTuple

from shardtts.errors import DamageError
from shardtts.format.hashing import checksum
from shardtts.format.members import Array
from shardtts.loading.packed import Packed
from shardtts.storage import Range

Members = dict[str, memoryview]


class _Wanted(NamedTuple):
    tar: str
    offset: int
    size: int
    checksum: int
    position: int
    member: str


def fetch_members(packed: Packed, rows: Array, members: Sequence[str]) -> list[Members]:
    """For each row, the bytes of those `members` that it has."""
    groups = _group(sorted(_locate(packed, rows, members)), packed.store.cheap_gap_bytes)
    ranges = [
        Range(group[0].tar, group[0].offset, group[-1].offset + group[-1].size - group[0].offset) for group in groups
    ]
    found: list[Members] = [{} for _ in rows]
    for group, block in zip(groups, packed.store.read_ranges(ranges), strict=True):
        view, start = memoryview(block), group[0].offset
        for wanted in group:
            data = view[wanted.offset - start : wanted.offset - start + wanted.size]
            if len(data) != wanted.size or checksum(data) != wanted.checksum:
                raise _damage(packed, rows, wanted, is_cut=len(data) != wanted.size)
            found[wanted.position][wanted.member] = data
    return found


def _locate(packed: Packed, rows: Array, members: Sequence[str]) -> list[_Wanted]:
    shards = packed.shards_of(rows).tolist()
    located = []
    for member in members:
        table, tars = packed.table_of(member), packed.manifest.tars(packed.layer_of(member))
        columns = [table[f"{member}.{column}"][rows].tolist() for column in ("offset", "size", "checksum")]
        for position, (shard, offset, size, expected) in enumerate(zip(shards, *columns, strict=True)):
            if offset:
                located.append(_Wanted(tars[shard].path, offset, size, expected, position, member))
    return located


def _group(ordered: list[_Wanted], max_gap: int) -> list[list[_Wanted]]:
    groups: list[list[_Wanted]] = []
    tar, end = None, 0
    for wanted in ordered:
        if wanted.tar != tar or wanted.offset - end > max_gap:
            groups.append([])
        groups[-1].append(wanted)
        tar, end = wanted.tar, wanted.offset + wanted.size
    return groups


def _damage(packed: Packed, rows: Array, wanted: _Wanted, is_cut: bool) -> DamageError:
    cause = "lies beyond the end of the file" if is_cut else "fails its checksum"
    utterance_id = packed.ids(rows)[wanted.position]
    return DamageError(
        f"{packed.store.url(wanted.tar)} is damaged: the {wanted.member} of {utterance_id!r} {cause}; "
        "`shardtts verify` lists all the damage"
    )
