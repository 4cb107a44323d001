"""Moving a dataset. Each file is checked against the table before it appears at the other end."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from shardtts.building.commands.provenance import describe_command
from shardtts.building.options import BuildResult, RunOptions
from shardtts.building.output.columns import publish_table
from shardtts.building.output.destination import Destination, content_files, open_scratch
from shardtts.building.output.upgrade import upgraded
from shardtts.building.row_changes import Pairs
from shardtts.building.transaction import Build, transact
from shardtts.errors import DamageError, StorageError
from shardtts.fields.base import AUDIO
from shardtts.format import names
from shardtts.format.codebook import read_codebook
from shardtts.format.manifest import Manifest, TarFile
from shardtts.format.members import TEXT
from shardtts.format.rejects import stream_rejects
from shardtts.format.table import Table
from shardtts.format.versions import VersionName
from shardtts.maintenance.verify import tar_damage
from shardtts.progress import Progress, format_bytes
from shardtts.reading.packed import Packed
from shardtts.reading.records import index_of
from shardtts.storage import Location, Range, Store, open_store
from shardtts.storage.local import explain_os_errors
from shardtts.storage.store import stream

_TARS_AT_A_TIME = 4


class _Tar(NamedTuple):
    layer: str | None
    number: int
    file: TarFile


def copy_dataset(
    dataset: Location, out: Location, *, version: VersionName | None = None, progress: bool = False
) -> BuildResult:
    """One version of `dataset` becomes the next version at `out`, which has a history of its own."""
    packed = Packed(dataset, version=version)
    command = describe_command("copy", dataset, version=packed.manifest.version.number)
    steps = functools.partial(_copy, packed)
    return transact(open_store(out), steps, command, RunOptions(progress=progress), may_create=True)


def _copy(packed: Packed, build: Build) -> None:
    manifest, source, destination = packed.manifest, packed.store, build.destination
    if build.base and not _is_related(packed, build.store, build.base):
        raise StorageError(f"{build.store.url()} holds another dataset; choose a new or empty folder")
    present = content_files(build.store)

    def copy_with_index(tar: _Tar) -> int:
        # A tar is named by its content and appears whole or not at all, so its size shows that it has arrived.
        is_there = present.get(tar.file.path) == tar.file.bytes
        moved = 0 if is_there else _copy_tar(packed, tar, destination, tar.file.path)
        destination.write(names.index_name(tar.file.path), [index_of(source, tar.file.path).to_bytes()])
        return moved

    moved = _for_each_tar(packed, [None, *manifest.layers], copy_with_index, build.options.progress)
    for layer in [None, *manifest.layers]:
        holder = manifest.holder(layer)
        table = Table(source, holder.table)
        # Written again from its checked columns, which gives the same bytes.
        publish_table(destination, {name: table.streamed(name) for name in table.column_names}, layer)
        if holder.rejects:
            destination.write(holder.rejects.path, stream_rejects(source, holder.rejects))
    for codebook in manifest.codebooks():
        destination.write(codebook.path, [read_codebook(source, codebook.path)])
    build.draft = upgraded(manifest, source, destination, build.notify)
    build.outcome.append(_summary(moved, build.store))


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


def export_plain(
    dataset: Location, out: Location, *, version: VersionName | None = None, progress: bool = False
) -> list[str]:
    """The shards alone, numbered without gaps or hashes. Returns what to tell the user."""
    packed, target = Packed(dataset, version=version), open_store(out)
    counts: Counter[str] = Counter()
    plain_names = []
    for shard in packed.manifest.shards:
        plain_names.append(f"{shard.split}-{counts[shard.split]:06d}.tar")
        counts[shard.split] += 1
    present = target.entries()

    def refusal(name: str) -> StorageError:
        return StorageError(f"{target.url(name)} is not from an export of this dataset; choose a new or empty folder")

    def export(tar: _Tar) -> int:
        name = plain_names[tar.number]
        if name not in present:
            return _copy_tar(packed, tar, destination, name)
        if any(tar_damage(packed, None, tar.number, stream(target, Range(name, 0, tar.file.bytes + 1)))):
            raise refusal(name)
        return 0

    if foreign := sorted(name for name in present.keys() - plain_names if not name.startswith(".")):
        raise refusal(foreign[0])
    with open_scratch(target) as destination:
        moved = _for_each_tar(packed, [None], export, progress)
    patterns = [target.url(f"{split}-{{000000..{count - 1:06d}}}.tar") for split, count in counts.items()]
    left_out = [f"the layer {name} is not in them; run `shardtts merge` first" for name in packed.manifest.layers]
    return [_summary(moved, target), *patterns, *left_out]


def _for_each_tar(packed: Packed, layers: list[str | None], work: Callable[[_Tar], int], progress: bool) -> list[int]:
    manifest = packed.manifest
    tars = [_Tar(layer, number, file) for layer in layers for number, file in enumerate(manifest.tars(layer))]
    moved = []
    with (
        Progress("copy", sum(tar.file.utterances for tar in tars), visible=progress) as shown,
        ThreadPoolExecutor(_TARS_AT_A_TIME) as threads,
    ):
        for tar, size in zip(tars, threads.map(work, tars), strict=True):
            shown.advance(tar.file.utterances, tar.file.samples / manifest.sample_rate)
            moved.append(size)
    return moved


def _copy_tar(packed: Packed, tar: _Tar, destination: Destination, name: str) -> int:
    path = destination.new_scratch_file()

    def saved_on_the_way() -> Iterator[bytes]:
        with explain_os_errors("write", path), open(path, "wb") as file:
            for piece in stream(packed.store, Range(tar.file.path, 0, tar.file.bytes + 1)):
                file.write(piece)
                yield piece

    if fault := next(tar_damage(packed, tar.layer, tar.number, saved_on_the_way()), None):
        raise DamageError(f"{fault}; it was not copied")
    destination.store.publish(path, name)
    return tar.file.bytes


def _summary(moved: list[int], target: Store) -> str:
    kept = f"; {moved.count(0):,} were there already" if 0 in moved else ""
    return f"copied {len(moved) - moved.count(0):,} tars ({format_bytes(sum(moved))}) to {target.url()}{kept}"
