"""A store behind a URL, through fsspec."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fsspec

from shardtts.errors import MissingFileError, StorageError, UsageError
from shardtts.storage.store import Range

_EXTRAS = {"s3": "s3", "gs": "gcs", "gcs": "gcs", "az": "azure", "abfs": "azure", "http": "http", "https": "http"}
_CONCURRENT_READS = 16


def _without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


class RemoteStore:
    cheap_gap_bytes = 1 << 20

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        protocol = url.partition("://")[0]
        try:
            fsspec.get_filesystem_class(protocol)
        except ImportError as error:
            fix = f"run: pip install '.[{_EXTRAS[protocol]}]' in the shardtts folder" if protocol in _EXTRAS else error
            raise StorageError(f"{protocol}:// needs another package; {fix}") from None
        except ValueError:
            raise UsageError(f"{self.url()}: no file system is known for {protocol}://") from None

    def url(self, name: str = "") -> str:
        return _without_credentials(f"{self._url}/{name}" if name else self._url)

    @contextmanager
    def _access(self, action: str, name: str) -> Iterator[tuple[Any, str]]:
        """The file system and the path in it. fsspec keeps one client per process, which makes forks safe."""
        try:
            yield fsspec.core.url_to_fs(f"{self._url}/{name}")
        except Exception as error:  # noqa: BLE001 - each back end has exception types of its own.
            kind = MissingFileError if isinstance(error, FileNotFoundError) else StorageError
            cause = _without_credentials(f"{type(error).__name__}: {error}")
            raise kind(f"cannot {action} {self.url(name)}: {cause}") from None

    def read(self, name: str) -> bytes:
        with self._access("read", name) as (files, path):
            return bytes(files.cat_file(path))

    def _read_range(self, part: Range) -> bytes:
        if part.size == 0:
            return b""
        with self._access("read", part.name) as (files, path):
            data = bytes(files.cat_file(path, start=part.offset, end=part.offset + part.size))
        if len(data) > part.size:
            raise StorageError(f"cannot read {self.url(part.name)}: the server ignores Range requests")
        return data

    def read_ranges(self, ranges: Sequence[Range]) -> list[bytes]:
        with ThreadPoolExecutor(_CONCURRENT_READS) as threads:
            return list(threads.map(self._read_range, ranges))

    def view(self, part: Range) -> memoryview:
        return memoryview(self._read_range(part))

    def entries(self, folder: str = "") -> dict[str, int | None]:
        try:
            with self._access("list", folder) as (files, path):
                files.invalidate_cache()
                found = files.ls(path, detail=True)
        except MissingFileError:
            return {}
        prefix = f"{folder}/" if folder else ""
        return {
            prefix + entry["name"].rstrip("/").rpartition("/")[2]: entry["size"] if entry["type"] == "file" else None
            for entry in found
            if entry["name"].rstrip("/") != path.rstrip("/")  # Some stores list a marker for the folder itself.
        }

    def publish(self, source: Path, name: str) -> None:
        with self._access("write", name) as (files, path):
            files.put_file(str(source), path)
        source.unlink()

    def delete(self, name: str) -> None:
        with self._access("delete", name) as (files, path):
            files.rm_file(path)
