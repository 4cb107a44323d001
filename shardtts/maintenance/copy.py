"""Moving a dataset. Each file is checked against the table before it appears at the other end."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from shardtts.building.leftovers import count_gone, leftovers_notice, losses_notice
from shardtts.building.output.contents import publish_table
from shardtts.building.output.destination import Destination, content_files, open_destination, open_scratch
from shardtts.errors import DamageError, MissingFileError, StorageError
from shardtts.format import names
from shardtts.format.codebook import read_codebook
from shardtts.format.index import read_index
from shardtts.format.manifest import TarFile
from shardtts.format.table import Table
from shardtts.maintenance.verify import tar_damage
from shardtts.progress import Progress, format_bytes
from shardtts.reading.packed import Packed
from shardtts.storage import Location, Range, Store, open_store
from shardtts.storage.local import explain_os_errors
from shardtts.storage.store import stream

_TARS_AT_A_TIME = 4


class _Tar(NamedTuple):
    layer: str | None
    number: int
    file: TarFile


def copy_dataset(dataset: Location, out: Location, *, progress: bool = False) -> list[str]:
    """Returns what to tell the user."""
    packed = Packed(dataset)
    manifest, source = packed.manifest, packed.store
    with open_destination(open_store(out)) as destination:
        previous, present = destination.previous, content_files(destination.store)
        is_other_version = previous is not None and previous.table != manifest.table
        if (
            previous
            and is_other_version
            and count_gone(Table(destination.store, previous.table), packed.table) == previous.utterances
        ):
            raise StorageError(f"{destination.store.url()} holds another dataset; choose a new or empty folder")

        def copy_with_index(tar: _Tar) -> int:
            # A tar is named by its content and appears whole or not at all, so its size shows that it has arrived.
            is_there = present.get(tar.file.path) == tar.file.bytes
            moved = 0 if is_there else _copy_tar(packed, tar, destination, tar.file.path)
            index_name = names.index_name(tar.file.path)
            destination.write(index_name, read_index(source, index_name).to_bytes())
            return moved

        moved = _for_each_tar(packed, [None, *manifest.layers], copy_with_index, progress)
        for layer in [None, *manifest.layers]:
            table = packed.table if layer is None else packed.table_of(layer)
            # Written again from its checked columns, which gives the same bytes.
            publish_table(destination, {name: table[name] for name in table.column_names}, layer)
            with suppress(MissingFileError):
                name = names.in_layer(layer, names.REJECTED)
                destination.write(name, source.read(name))
        for codebook in manifest.codebooks():
            destination.write(codebook.path, read_codebook(source, codebook.path))
        destination.commit(lambda latest: manifest)
    losses = losses_notice(destination.store, previous, manifest) if previous else []
    losses += [
        f"dropped the layer {name}" for name in (previous.layers if previous else {}) if name not in manifest.fields
    ]
    return [_summary(moved, destination.store), *losses, *leftovers_notice(destination.store, manifest)]


def export_plain(dataset: Location, out: Location, *, progress: bool = False) -> list[str]:
    """The shards alone, numbered without gaps or hashes. Returns what to tell the user."""
    packed, target = Packed(dataset), open_store(out)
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
    with open_scratch(target) as scratch:
        destination = Destination(target, scratch, None)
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
