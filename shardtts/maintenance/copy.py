"""Moving a dataset. Each file is checked against the table before it appears at the other end."""

import functools

from shardtts.building.commands.describing import describe_command
from shardtts.building.options import BuildResult, RunOptions
from shardtts.building.output.columns import publish_table
from shardtts.building.output.destination import Destination, content_files
from shardtts.building.output.upgrade import upgraded
from shardtts.building.row_changes import Pairs
from shardtts.building.transaction import Build, transact
from shardtts.errors import StorageError
from shardtts.fields.base import AUDIO
from shardtts.format import names
from shardtts.format.codebook import read_codebook
from shardtts.format.index import Index
from shardtts.format.lines import stream_named_by_content
from shardtts.format.manifest import Manifest, TarFile
from shardtts.format.members import TEXT
from shardtts.format.rejects import stream_rejects
from shardtts.format.table import Table
from shardtts.format.tokenizer import read_tokenizer
from shardtts.format.versions import VersionName
from shardtts.maintenance.tar_checks import TarCheck, corrections_damage, tar_damage
from shardtts.maintenance.transfer import Transfer, copy_tar, describe_transfers, run_transfers
from shardtts.reading.packed import Packed
from shardtts.reading.records import index_of
from shardtts.storage import Location, Store, open_store


def copy_dataset(
    dataset: Location, out: Location, *, version: VersionName | None = None, progress: bool = False
) -> BuildResult:
    """One version of `dataset` becomes the next version at `out`, which has a history of its own."""
    packed = Packed(dataset, version=version)
    command = describe_command("copy", dataset, version=packed.manifest.version.number)
    steps = functools.partial(_copy, packed)
    return transact(open_store(out), steps, command, RunOptions(progress=progress), may_create=True)


def _copy(packed: Packed, build: Build) -> None:
    if build.base and not _is_related(packed, build.store, build.base):
        raise StorageError(f"{build.store.url()} holds another dataset; choose a new or empty folder")
    moved = _copy_tars(packed, build)
    _copy_other_files(packed, build.destination)
    build.draft = upgraded(packed.manifest, packed.store, build.destination, build.notify)
    build.outcome.append(describe_transfers(moved, build.store))


def _copy_tars(packed: Packed, build: Build) -> list[int]:
    """Copy every tar with its index. Returns the bytes that were moved for each."""
    manifest, source, destination = packed.manifest, packed.store, build.destination
    present, unedited = content_files(build.store), packed.unedited()

    def copy_with_index(file: TarFile, index: Index, check: TarCheck) -> int:
        # A tar is named by its content and appears whole or not at all, so its size shows that it has arrived.
        is_there = present.get(file.path) == file.bytes
        moved = 0 if is_there else copy_tar(source, file, check, destination, file.path)
        destination.write(names.index_name(file.path), [index.to_bytes()])
        return moved

    def copy_whole(layer: str | None, number: int) -> int:
        file = manifest.tars(layer)[number]
        check = functools.partial(tar_damage, unedited, layer, number)
        return copy_with_index(file, index_of(source, file.path), check)

    def copy_corrections(file: TarFile) -> int:
        index = index_of(source, file.path)
        return copy_with_index(file, index, functools.partial(corrections_damage, packed, file, index))

    transfers = [
        Transfer(file, functools.partial(copy_whole, layer, number))
        for layer in [None, *manifest.layers]
        for number, file in enumerate(manifest.tars(layer))
    ]
    for patch in manifest.patches.values():
        transfers += [Transfer(file, functools.partial(copy_corrections, file)) for file in patch.tars]
    return run_transfers(transfers, manifest.sample_rate, build.options.progress)


def _copy_other_files(packed: Packed, destination: Destination) -> None:
    manifest, source = packed.manifest, packed.store
    for layer in [None, *manifest.layers]:
        holder = manifest.holder(layer)
        _copy_table(Table(source, holder.table), destination, layer)
        if holder.rejects:
            destination.write(holder.rejects.path, stream_rejects(source, holder.rejects))
    for table in filter(None, [*packed.patches.values(), packed.likeness]):
        _copy_table(table, destination, None)
    for log in manifest.edits.log:
        destination.write(log.path, stream_named_by_content(source, log.path, log.bytes))
    for codebook in manifest.codebooks():
        destination.write(codebook.path, [read_codebook(source, codebook.path)])
    if manifest.tokenizer:
        destination.write(manifest.tokenizer.path, [read_tokenizer(source, manifest.tokenizer)])


def _copy_table(table: Table, destination: Destination, layer: str | None) -> None:
    """Write the table again from its checked columns, which gives the same bytes."""
    publish_table(destination, {name: table.streamed(name) for name in table.column_names}, layer)


def _is_related(packed: Packed, store: Store, there: Manifest) -> bool:
    """Whether what is there is a version of the same dataset. Ids alone do not tell: many corpora have a 001."""
    here = packed.manifest
    if there.lineage == here.lineage or there.table == here.table:
        return True
    shared = Pairs.by_id(packed, Packed.of(store, there))
    if AUDIO in here.fields and AUDIO in there.fields and here.recipe[AUDIO] == there.recipe[AUDIO]:
        return 2 * shared.count_differing(f"{AUDIO}.checksum") < shared.size
    # The samples cannot be compared, so most of one dataset must be in the other, with the same transcripts.
    alike = shared.size - shared.count_differing(f"{TEXT}.checksum")
    return 2 * alike > min(here.utterances, there.utterances) and alike > 1
