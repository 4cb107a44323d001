"""Checks every byte of a dataset's files, and every count in its manifest."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from shardtts.errors import DamageError, MissingFileError
from shardtts.format import legacy, names, tar
from shardtts.format.codebook import read_codebook
from shardtts.format.hashing import checksum
from shardtts.format.index import read_index
from shardtts.format.manifest import Split
from shardtts.format.members import Array
from shardtts.format.rejects import rejects_of
from shardtts.format.versions import read_tags, read_version, read_version_file, require_up_to_date
from shardtts.progress import Progress
from shardtts.reading.packed import Packed
from shardtts.storage import Range
from shardtts.storage.store import stream


class _Expected(NamedTuple):
    offset: int
    size: int
    checksum: int
    name: str
    member: str
    id: str


class Fault(NamedTuple):
    name: str  # Of the file that has to be made again.
    text: str  # It names the file and, within a tar, the utterance.


def find_damage(packed: Packed, *, progress: bool = False) -> Iterator[Fault]:
    manifest, store = packed.manifest, packed.store
    layers = [None, *manifest.layers]
    yield from _damage_to_small_files(packed)
    if damaged_tables := list(damage_to_tables(packed)):
        yield from damaged_tables
        return  # The tables say what to expect of the tars.
    yield from (Fault(names.MANIFEST, text) for text in _wrong_totals(packed))
    with Progress("verify", len(layers) * manifest.utterances, visible=progress) as shown:
        for layer in layers:
            for number, file in enumerate(manifest.tars(layer)):
                try:
                    content = stream(store, Range(file.path, 0, file.bytes + 1))
                    yield from (Fault(file.path, text) for text in tar_damage(packed, layer, number, content))
                except MissingFileError as error:
                    yield Fault(file.path, str(error))
                index_name = names.index_name(file.path)
                yield from _faults_of(index_name, read_index, store, index_name)
                shown.advance(manifest.shards[number].utterances, file.samples / manifest.sample_rate)


def damage_to_tables(packed: Packed) -> Iterator[Fault]:
    for layer in [None, *packed.manifest.layers]:
        yield from _faults_of(packed.manifest.holder(layer).table.path, _check_table, packed, layer)


def _faults_of(name: str, check: Callable[..., object], *arguments: object) -> Iterator[Fault]:
    try:
        check(*arguments)
    except (DamageError, MissingFileError) as error:
        yield Fault(name, str(error))


def _damage_to_small_files(packed: Packed) -> Iterator[Fault]:
    manifest, store = packed.manifest, packed.store
    for codebook in manifest.codebooks():
        yield from _faults_of(codebook.path, read_codebook, store, codebook.path)
    with suppress(DamageError):  # A version that was asked for by number opens without manifest.json.
        if read_version(store).version == manifest.version:
            yield from _faults_of(names.MANIFEST, require_up_to_date, store, manifest)
    if manifest.format_version == legacy.VERSION:
        return
    yield from _faults_of(names.TAGS, read_tags, store)
    number = manifest.version.number
    yield from _faults_of(names.version_name(number), read_version_file, store, number)
    for layer in [None, *manifest.layers]:
        file = manifest.holder(layer).rejects
        yield from _faults_of(file.path if file else names.MANIFEST, _check_rejects, packed, layer)


def _check_rejects(packed: Packed, layer: str | None) -> None:
    manifest = packed.manifest
    listed = Counter(entry.kind for entry in rejects_of(packed.store, manifest, layer))
    if listed != {kind: tally.count for kind, tally in manifest.holder(layer).rejected.items()}:
        what = "the shards" if layer is None else f"the layer {layer}"
        raise DamageError(f"{packed.store.url(names.MANIFEST)} counts other rejects for {what} than its list has")


def _check_table(packed: Packed, layer: str | None) -> None:
    table = packed.table if layer is None else packed.table_of(layer)
    table.check()
    for member in packed.members_of(layer):
        if (rows := table.length(f"{member}.offset")) != packed.shard_starts[-1]:
            url = packed.store.url(names.MANIFEST)
            raise DamageError(f"{url} counts {packed.shard_starts[-1]} utterances, and the table has {rows}")


def _wrong_totals(packed: Packed) -> Iterator[str]:
    manifest, url = packed.manifest, packed.store.url(names.MANIFEST)
    if Split.totals(manifest.shards) != manifest.splits:
        yield f"{url}: the totals of the splits are not those of their shards"
    for column, known in (("speaker", manifest.speakers), ("language", manifest.languages)):
        if unknown := set(np.unique(packed.table[column]).tolist()) - set(known.values()):
            yield f"{url} has no name for {column} {min(unknown)}"


def tar_damage(packed: Packed, layer: str | None, number: int, content: Iterator[bytes]) -> Iterator[str]:
    """What is wrong with `content`, in pieces of any size, as the tar of this shard or of its layer."""
    file = packed.manifest.tars(layer)[number]
    url = packed.store.url(file.path)
    rows = np.arange(*packed.shard_starts[number : number + 2])
    if layer is not None:
        rows = rows[packed.has(layer, rows)]
    if (len(rows), packed.table["num_samples"][rows].sum(dtype=np.int64)) != (file.utterances, file.samples):
        yield f"{url}: the manifest and the table disagree on how much it holds"
    members = _expected_members(packed, layer, rows)
    unread, position = memoryview(b""), 0
    for done, member in enumerate(members):
        head, tail = tar.header(member.name, member.size), tar.padding(member.size)
        start = member.offset - position
        end = start + member.size + len(tail)
        while len(unread) < end and (piece := next(content, b"")):
            unread = memoryview(b"".join((unread, piece)))
        if len(unread) < end:
            lost = len({rest.id for rest in members[done:]})
            yield f"{url} is cut short: {lost} utterances are lost, from {member.id!r} on"
            return
        if checksum(unread[start : start + member.size]) != member.checksum:
            yield f"{url}: the {member.member} of {member.id!r} fails its checksum"
        elif unread[:start] != head or unread[start + member.size : end] != tail:
            yield f"{url}: the tar header or padding of the {member.member} of {member.id!r} is wrong"
        unread, position = unread[end:], position + end
    ending = b"".join((unread, *content))
    if ending != tar.END_OF_ARCHIVE or position + len(ending) != file.bytes:
        yield f"{url} does not end as and where the manifest says"


def _expected_members(packed: Packed, layer: str | None, rows: Array) -> list[_Expected]:
    ids = packed.ids(rows)
    expected = []
    for member in packed.members_of(layer):
        suffix = packed.suffix_of(member)
        columns = [column[rows].tolist() for column in packed.member_columns(member)]
        for utterance_id, offset, size, member_sum in zip(ids, *columns, strict=True):
            name = f"{names.key_for(utterance_id)}.{suffix}"
            expected.append(_Expected(offset, size, member_sum, name, member, utterance_id))
    return sorted(expected)
