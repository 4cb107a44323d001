"""One attempt at one request. `RemoteStore` adds retries and explains failures."""

from pathlib import Path
from typing import Protocol

from shardtts.storage.store import Stamp


class Refused(Exception):
    """The server's answer will not change, so asking again is useless."""


class Client(Protocol):
    """Raises `FileNotFoundError`, `PermissionError` or `Refused` for final answers. Anything else may pass."""

    def get(self, name: str) -> bytes: ...

    def get_range(self, name: str, offset: int, size: int) -> bytes: ...

    def version(self, name: str) -> str | None:
        """A tag that changes with the file's content, if the server has one."""

    def stamp(self, name: str) -> Stamp: ...

    def entries(self, folder: str) -> dict[str, int | None]:
        """By base name."""

    def put(self, source: Path, name: str) -> None: ...

    def create(self, name: str, data: bytes) -> None: ...

    def delete(self, name: str) -> None: ...

    def close(self) -> None: ...
