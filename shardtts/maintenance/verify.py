"""Checks every byte of a dataset's files, and every count in its manifest."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from shardtts.building.output.patches import count_splits
from shardtts.errors import DamageError, MissingFileError
from shardtts.format import legacy, names
from shardtts.format.codebook import read_codebook
from shardtts.format.index import read_index
from shardtts.format.lines import stream_named_by_content
from shardtts.format.manifest import LogFile, TarFile
from shardtts.format.rejects import rejects_of
from shardtts.format.tokenizer import read_tokenizer
from shardtts.format.versions import read_tags, read_version, read_version_file, require_up_to_date
from shardtts.maintenance.tar_checks import TarCheck, corrections_damage, tar_damage
from shardtts.progress import Progress
from shardtts.reading.fetch import fetch_members
from shardtts.reading.packed import Packed
from shardtts.storage import Range
from shardtts.storage.store import stream


class Fault(NamedTuple):
    name: str  # Of the file that has to be made again.
    text: str  # It names the file and, within a tar, the utterance.


def find_damage(packed: Packed, *, progress: bool = False) -> Iterator[Fault]:
    manifest, store = packed.manifest, packed.store
    layers = [None, *manifest.layers]
    yield from _damage_to_small_files(packed)
    if packed.likeness and manifest.likeness:
        yield from _faults_of(manifest.likeness.path, packed.likeness.check)
    if damaged_tables := list(damage_to_tables(packed)):
        yield from damaged_tables
        return  # The tables say what to expect of the tars.
    yield from (Fault(names.MANIFEST, text) for text in _wrong_totals(packed))
    unedited = packed.unedited()
    with Progress("verify", len(layers) * manifest.num_rows, visible=progress) as shown:
        for layer in layers:
            for number, file in enumerate(manifest.tars(layer)):
                yield from _faults_in_tar(packed, file, functools.partial(tar_damage, unedited, layer, number))
                index_name = names.index_name(file.path)
                yield from _faults_of(index_name, read_index, store, index_name)
                shown.advance(manifest.shards[number].utterances, file.samples / manifest.sample_rate)
    for member, patch in manifest.patches.items():
        for file in patch.tars:
            yield from _damage_to_corrections(packed, member, file)


def damage_to_tables(packed: Packed) -> Iterator[Fault]:
    for layer in [None, *packed.manifest.layers]:
        yield from _faults_of(packed.manifest.holder(layer).table.path, _check_table, packed, layer)
    for name, patch in packed.manifest.patches.items():
        yield from _faults_of(patch.table.path, _check_patch, packed, name)


def _damage_to_corrections(packed: Packed, member: str, file: TarFile) -> Iterator[Fault]:
    """The patch names only those of the tar's members that still count, so the index says what to expect."""
    index_name = names.index_name(file.path)
    try:
        index = read_index(packed.store, index_name)
    except (DamageError, MissingFileError) as error:
        yield Fault(index_name, str(error))
        yield from _faults_of(file.path, _read_corrections, packed, member, file)
    else:
        yield from _faults_in_tar(packed, file, functools.partial(corrections_damage, packed, file, index))


def _read_corrections(packed: Packed, member: str, file: TarFile) -> None:
    fetch_members(packed, packed.patches[member].rows_in_tar(file.path), [member]).whole()


def _faults_in_tar(packed: Packed, file: TarFile, check: TarCheck) -> Iterator[Fault]:
    try:
        for text in check(stream(packed.store, Range(file.path, 0, file.bytes + 1))):
            yield Fault(file.path, text)
    except MissingFileError as error:
        yield Fault(file.path, str(error))


def _faults_of(name: str, check: Callable[..., object], *arguments: object) -> Iterator[Fault]:
    try:
        check(*arguments)
    except (DamageError, MissingFileError) as error:
        yield Fault(name, str(error))


def _damage_to_small_files(packed: Packed) -> Iterator[Fault]:
    manifest, store = packed.manifest, packed.store
    for codebook in manifest.codebooks():
        yield from _faults_of(codebook.path, read_codebook, store, codebook.path)
    if manifest.tokenizer:
        yield from _faults_of(manifest.tokenizer.path, read_tokenizer, store, manifest.tokenizer)
    with suppress(DamageError):  # A version that was asked for by number opens without manifest.json.
        if read_version(store).version == manifest.version:
            yield from _faults_of(names.MANIFEST, require_up_to_date, store, manifest)
    if manifest.format_version == legacy.VERSION:
        return
    yield from _faults_of(names.TAGS, read_tags, store)
    for log in manifest.edits.log:
        yield from _faults_of(log.path, _check_log, packed, log)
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


def _check_log(packed: Packed, file: LogFile) -> None:
    for _ in stream_named_by_content(packed.store, file.path, file.bytes):
        pass


def _check_patch(packed: Packed, name: str) -> None:
    patch = packed.patches[name]
    patch.check()
    if len(patch.rows) != packed.manifest.patches[name].rows or patch.rows[-1] >= packed.manifest.num_rows:
        raise DamageError(f"{packed.store.url(names.MANIFEST)} and the patch of {name} disagree on its rows")


def _check_table(packed: Packed, layer: str | None) -> None:
    table = packed.table if layer is None else packed.table_of(layer)
    table.check()
    for member in packed.members_of(layer):
        if (rows := table.length(f"{member}.offset")) != packed.shard_starts[-1]:
            url = packed.store.url(names.MANIFEST)
            raise DamageError(f"{url} counts {packed.shard_starts[-1]} utterances, and the table has {rows}")


def _wrong_totals(packed: Packed) -> Iterator[str]:
    manifest, url = packed.manifest, packed.store.url(names.MANIFEST)
    if count_splits(packed.store, manifest) != manifest.splits:
        yield f"{url}: the totals of the splits are not those of their shards"
    for column, known in (("speaker", manifest.speakers), ("language", manifest.languages)):
        if unknown := set(np.unique(packed.column(column)).tolist()) - set(known.values()):
            yield f"{url} has no name for {column} {min(unknown)}"
