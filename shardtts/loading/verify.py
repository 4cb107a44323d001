"""Checks every byte of a dataset's tars and tables, and every count in its manifest."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shardtts.errors import DamageError, MissingFileError
from shardtts.format import names, tar
from shardtts.format.hashing import checksum
from shardtts.format.index import read_index
from shardtts.format.manifest import Split, TarFile
from shardtts.format.members import Array
from shardtts.loading.packed import Packed
from shardtts.progress import Progress
from shardtts.storage import Range, Store

_READ_BYTES = 32 << 20


class _Expected(NamedTuple):
    offset: int
    size: int
    checksum: int
    name: str
    member: str
    id: str


def find_damage(packed: Packed, *, progress: bool = False) -> Iterator[str]:
    """One line for each fault, naming the file and, within a tar, the utterance."""
    manifest = packed.manifest
    layers = [None, *manifest.layers]
    for layer in layers:
        try:
            _check_table(packed, layer)
        except (DamageError, MissingFileError) as error:
            yield str(error)
            return  # The tables say what to expect of the tars.
    yield from _wrong_totals(packed)
    with Progress("verify", len(layers) * int(packed.shard_starts[-1]), visible=progress) as shown:
        for layer in layers:
            for number, file in enumerate(manifest.tars(layer)):
                rows = np.arange(*packed.shard_starts[number : number + 2])
                yield from _tar_damage(packed, layer, file, rows)
                shown.advance(len(rows), file.samples / manifest.sample_rate)


def _check_table(packed: Packed, layer: str | None) -> None:
    table = packed.table if layer is None else packed.table_of(layer)
    table.check()
    for member in packed.members_of(layer):
        if (rows := len(table[f"{member}.offset"])) != packed.shard_starts[-1]:
            url = packed.store.url(names.MANIFEST)
            raise DamageError(f"{url} counts {packed.shard_starts[-1]} utterances, and the table has {rows}")


def _wrong_totals(packed: Packed) -> Iterator[str]:
    manifest, url = packed.manifest, packed.store.url(names.MANIFEST)
    if Split.totals(manifest.shards) != manifest.splits:
        yield f"{url}: the totals of the splits are not those of their shards"
    for column, known in (("speaker", manifest.speakers), ("language", manifest.languages)):
        if unknown := set(np.unique(packed.table[column]).tolist()) - set(known.values()):
            yield f"{url} has no name for {column} {min(unknown)}"


def _tar_damage(packed: Packed, layer: str | None, file: TarFile, rows: Array) -> Iterator[str]:
    store, url = packed.store, packed.store.url(file.path)
    if layer is not None:
        rows = rows[packed.has(layer, rows)]
    if (len(rows), packed.table["num_samples"][rows].sum(dtype=np.int64)) != (file.utterances, file.samples):
        yield f"{url}: the manifest and the table disagree on how much it holds"
    try:
        yield from _member_damage(store, file, _expected_members(packed, layer, rows))
        read_index(store, names.index_name(file.path))
    except (DamageError, MissingFileError) as error:
        yield str(error)


def _expected_members(packed: Packed, layer: str | None, rows: Array) -> list[_Expected]:
    ids = packed.ids(rows)
    expected = []
    for member in packed.members_of(layer):
        table, suffix = packed.table_of(member), packed.suffix_of(member)
        columns = [table[f"{member}.{column}"][rows].tolist() for column in ("offset", "size", "checksum")]
        for utterance_id, offset, size, member_sum in zip(ids, *columns, strict=True):
            name = f"{names.key_for(utterance_id)}.{suffix}"
            expected.append(_Expected(offset, size, member_sum, name, member, utterance_id))
    return sorted(expected)


def _member_damage(store: Store, file: TarFile, members: list[_Expected]) -> Iterator[str]:
    url = store.url(file.path)
    block, block_start, position = memoryview(b""), 0, 0
    for number, member in enumerate(members):
        head, tail = tar.header(member.name, member.size), tar.padding(member.size)
        end = member.offset + member.size + len(tail)
        if end > block_start + len(block):
            block_start = position
            block = memoryview(store.read_ranges([Range(file.path, position, max(_READ_BYTES, end - position))])[0])
        if end > block_start + len(block):
            lost = len({rest.id for rest in members[number:]})
            yield f"{url} is cut short: {lost} utterances are lost, from {member.id!r} on"
            return
        start = member.offset - block_start
        if checksum(block[start : start + member.size]) != member.checksum:
            yield f"{url}: the {member.member} of {member.id!r} fails its checksum"
        elif block[position - block_start : start] != head or block[start + member.size : end - block_start] != tail:
            yield f"{url}: the tar header or padding of the {member.member} of {member.id!r} is wrong"
        position = end
    ending = store.read_ranges([Range(file.path, position, len(tar.END_OF_ARCHIVE) + 1)])[0]
    if ending != tar.END_OF_ARCHIVE or position + len(ending) != file.bytes:
        yield f"{url} does not end as and where the manifest says"
