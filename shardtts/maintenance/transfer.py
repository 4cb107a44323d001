"""Moving tars to another place, several at a time. Each is checked before it appears there."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from shardtts.building.output.destination import Destination
from shardtts.errors import DamageError
from shardtts.format.manifest import TarFile
from shardtts.maintenance.tar_checks import TarCheck
from shardtts.progress import Progress, format_bytes
from shardtts.storage import Range, Store
from shardtts.storage.local import explain_os_errors
from shardtts.storage.store import stream
from shardtts.terminal import counted

_TARS_AT_A_TIME = 4


class Transfer(NamedTuple):
    file: TarFile
    run: Callable[[], int]  # Returns the bytes that it moved, which are 0 if the tar was there already.


def run_transfers(transfers: Sequence[Transfer], sample_rate: int, progress: bool) -> list[int]:
    moved = []
    with (
        Progress("copy", sum(transfer.file.utterances for transfer in transfers), visible=progress) as shown,
        ThreadPoolExecutor(_TARS_AT_A_TIME) as threads,
    ):
        for (file, _), size in zip(transfers, threads.map(lambda transfer: transfer.run(), transfers), strict=True):
            shown.advance(file.utterances, file.samples / sample_rate)
            moved.append(size)
    return moved


def copy_tar(source: Store, file: TarFile, check: TarCheck, destination: Destination, name: str) -> int:
    path = destination.new_scratch_file()

    def saved_on_the_way() -> Iterator[bytes]:
        with explain_os_errors("write", path), open(path, "wb") as saved:
            for piece in stream(source, Range(file.path, 0, file.bytes + 1)):
                saved.write(piece)
                yield piece

    if fault := next(check(saved_on_the_way()), None):
        raise DamageError(f"{fault}; it was not copied")
    destination.store.publish(path, name)
    return file.bytes


def describe_transfers(moved: list[int], target: Store) -> str:
    kept = f"; {moved.count(0):,} were there already" if 0 in moved else ""
    return f"copied {counted(len(moved) - moved.count(0), 'tar')} ({format_bytes(sum(moved))}) to {target.url()}{kept}"
