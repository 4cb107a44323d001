"""What shardtts needs from a place that holds files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

_PIECE_BYTES, _PIECES_AT_A_TIME = 8 << 20, 4


class Range(NamedTuple):
    name: str
    offset: int
    size: int


class Stamp(NamedTuple):
    size: int
    tag: str  # It changes when the file does. Empty if the server gives nothing that would.


class Store(Protocol):
    """Files under one root, named by relative paths with `/`. Failures are `StorageError`s.

    A store can be pickled, and used after a fork unless it is on `gs://`.
    """

    is_remote: bool

    def url(self, name: str = "") -> str:
        """Where a file is, for people and other tools. It holds no credentials."""

    def read(self, name: str) -> bytes:
        """A whole file."""

    def read_shared(self, name: str) -> bytes:
        """A whole file as it is now, which the processes of a machine download only once between them."""

    def read_ranges(self, ranges: Sequence[Range], on_retry: Callable[[], None] = lambda: None) -> list[bytes]:
        """The bytes of each range, cut short where its file ends."""

    def read_views(self, ranges: Sequence[Range], on_retry: Callable[[], None] = lambda: None) -> Iterable[memoryview]:
        """The same without a copy, in memory that is recycled when the last view of it goes.

        A folder reads each as it is asked for, so that it is checked while it is in the processor's cache.
        """

    def stamp(self, name: str) -> Stamp:
        """What tells whether a file has changed, from one request."""

    def view(self, part: Range, file_bytes: int, is_whole: Callable[[memoryview], bool]) -> memoryview | None:
        """A range of a file that is named by its content, in memory that the processes of a machine share.

        None if what is stored fails `is_whole`.
        """

    def session(self, threads: Executor | None = None) -> AbstractContextManager["Store"]:
        """The same store with connections of its own. On exit they are closed, and its reads stop retrying.

        Requests are made on `threads`, if there are any, which spares starting a thread for each.
        """

    def entries(self, folder: str = "") -> dict[str, int | None]:
        """The size of each file directly in `folder` by its name from the root; None for a folder."""

    def publish(self, source: Path, name: str) -> None:
        """Move a local file into the store. Readers see the old file or the whole new one."""

    def create(self, name: str, data: bytes) -> None:
        """Write a small file, unless there is one of that name."""

    def delete(self, name: str) -> None:
        """Remove a file."""

    def gathering(self) -> AbstractContextManager[None]:
        """Meanwhile a store whose writes are costly may hold back `publish` and `delete`, and do many at once.

        This object sees them as done. Others see them in order, at the latest after `flush` or the exit.
        """

    def flush(self) -> None:
        """Let others see all that this object has written."""


def stream(store: Store, part: Range) -> Iterator[bytes]:
    """A large range in pieces, several fetched at a time. It ends early where the file does."""
    end = part.offset + part.size
    for start in range(part.offset, end, _PIECES_AT_A_TIME * _PIECE_BYTES):
        offsets = range(start, end, _PIECE_BYTES)[:_PIECES_AT_A_TIME]
        yield from store.read_ranges([Range(part.name, offset, min(_PIECE_BYTES, end - offset)) for offset in offsets])
