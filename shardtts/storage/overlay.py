"""A store that can be written to on trial: what is written goes to a local folder, and hides what is beneath."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby
from pathlib import Path

from shardtts.storage.local import LocalStore
from shardtts.storage.store import Range, Stamp, Store


class OverlayStore:
    def __init__(self, beneath: Store, folder: Path) -> None:
        self._beneath = beneath
        self._above = LocalStore(folder)
        self.is_remote = beneath.is_remote

    def url(self, name: str = "") -> str:
        return self._beneath.url(name)

    def read(self, name: str) -> bytes:
        return self._holder_of(name).read(name)

    def read_shared(self, name: str) -> bytes:
        return self._holder_of(name).read_shared(name)

    def read_ranges(self, ranges: Sequence[Range], on_retry: Callable[[], None] = lambda: None) -> list[bytes]:
        return list(map(bytes, self.read_views(ranges, on_retry)))

    def read_views(self, ranges: Sequence[Range], on_retry: Callable[[], None] = lambda: None) -> list[memoryview]:
        runs = groupby(ranges, lambda part: self._holder_of(part.name))
        return [block for holder, parts in runs for block in holder.read_views(list(parts), on_retry)]

    def stamp(self, name: str) -> Stamp:
        return self._holder_of(name).stamp(name)

    def view(self, part: Range, file_bytes: int, is_whole: Callable[[memoryview], bool]) -> memoryview | None:
        return self._holder_of(part.name).view(part, file_bytes, is_whole)

    def session(self, threads: Executor | None = None) -> AbstractContextManager["OverlayStore"]:
        return nullcontext(self)

    def entries(self, folder: str = "") -> dict[str, int | None]:
        return self._beneath.entries(folder) | self._above.entries(folder)

    def publish(self, source: Path, name: str) -> None:
        self._above.publish(source, name)

    def create(self, name: str, data: bytes) -> None:
        self._above.create(name, data)

    def delete(self, name: str) -> None:
        """Only a file that was written on trial."""
        self._above.delete(name)

    def gathering(self) -> AbstractContextManager[None]:
        return nullcontext()

    def flush(self) -> None:
        """Nothing is held back."""

    def _holder_of(self, name: str) -> Store:
        return self._above if (self._above.root / name).exists() else self._beneath
