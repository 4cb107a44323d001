"""What shardtts needs from a place that holds files."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol


class Range(NamedTuple):
    name: str
    offset: int
    size: int


class Store(Protocol):
    """Files under one root, named by relative paths with `/`. Failures are `StorageError`s.

    A store holds no connection or descriptor that a child process could inherit or fail to unpickle.
    """

    cheap_gap_bytes: int
    """Reading across a gap of this size costs less than a second request."""

    def url(self, name: str = "") -> str:
        """Where a file is, for people and other tools. It holds no credentials."""

    def read(self, name: str) -> bytes:
        """A whole file."""

    def read_ranges(self, ranges: Sequence[Range]) -> list[bytes]:
        """The bytes of each range, cut short where its file ends."""

    def view(self, part: Range) -> memoryview:
        """Like one ranged read, but memory-mapped where possible, so that processes share the pages."""

    def entries(self, folder: str = "") -> dict[str, int | None]:
        """The size of each file directly in `folder` by its name from the root; None for a folder."""

    def publish(self, source: Path, name: str) -> None:
        """Move a local file into the store. Readers see the old file or the whole new one."""

    def delete(self, name: str) -> None:
        """Remove a file."""
