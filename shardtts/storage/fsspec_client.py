"""Object stores through fsspec, which finds credentials and endpoints where each one's own tools do."""

import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fsspec
import fsspec.asyn
import fsspec.callbacks

from shardtts.errors import how_to_install
from shardtts.storage.answers import final_answers, status_of
from shardtts.storage.client import IGNORES_RANGES, MAX_CONNECTIONS, Refused, Retried
from shardtts.storage.options import StorageOptions, client_arguments
from shardtts.storage.s3_upload import S3Upload
from shardtts.storage.stalls import Pulse, unless_stalled
from shardtts.storage.store import Stamp

_EXTRAS = {"s3": "s3", "gs": "gcs", "gcs": "gcs", "az": "azure", "abfs": "azure", "hf": "hf"}
# Where a back end has no stall time-out, a read gets the time-out plus the time that it needs at this rate.
_SLOWEST_BYTES_PER_SECOND = 100_000
_LARGE_REPLY_BYTES = 30_000_000  # Assumed where the size is not known.
_GCS = ("gs", "gcs")
_GCS_CHUNK_BYTES = 16 << 20


class FsspecClient:
    def __init__(self, url: str, options: StorageOptions) -> None:
        self._protocol = protocol = url.partition("://")[0]
        self._timeout = options.timeout_seconds
        arguments = {**fsspec.config.conf.get(protocol, {}), **client_arguments(options, url)}
        if protocol == "s3":  # Its own retries would multiply ours, and go uncounted.
            ours = {"read_timeout": self._timeout, "connect_timeout": self._timeout, "retries": {"max_attempts": 0}}
            ours["max_pool_connections"] = MAX_CONNECTIONS
            arguments["config_kwargs"] = ours | arguments.get("config_kwargs", {})
            arguments["use_listings_cache"] = False  # Another thread may read while a listing is cached.
        try:
            self._files, root = fsspec.core.url_to_fs(url, **arguments)
        except ImportError as error:
            fix = how_to_install(_EXTRAS[protocol]) if protocol in _EXTRAS else error
            raise Refused(f"{protocol}:// needs another package; {fix}") from None
        except (ValueError, TypeError) as error:
            raise Refused(error) from None
        self._read_range = self._files.cat_file
        if protocol == "s3":
            from shardtts.storage.s3_reader import read_range

            self._files.retries = 1
            self._read_range = functools.partial(read_range, self._files)
        if protocol in _GCS:
            logging.getLogger("gcsfs").addFilter(_is_worth_logging)
        self._root = root.rstrip("/")

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}".rstrip("/")

    def _deadline(self, size: int) -> dict[str, Any]:
        """The time-out argument of a request for so many bytes. Only asynchronous back ends take one."""
        return {"timeout": self._timeout + size / _SLOWEST_BYTES_PER_SECOND} if self._files.async_impl else {}

    def get(self, name: str) -> bytes:
        with final_answers():
            return bytes(self._files.cat_file(self._path(name), **self._deadline(_LARGE_REPLY_BYTES)))

    def get_range(self, name: str, offset: int, size: int) -> bytes | memoryview:
        extra = self._deadline(size) or {"cache_type": "none"}
        with final_answers():
            try:
                data = self._read_range(self._path(name), start=offset, end=offset + size, **extra)
            except Exception as error:
                if status_of(error) == 416:  # The file ends before the range starts.
                    return b""
                raise
        if len(data) > size:
            raise Refused(IGNORES_RANGES)
        return memoryview(data)

    def version(self, name: str) -> str | None:
        return self.stamp(name).tag or None

    def stamp(self, name: str) -> Stamp:
        with final_answers():
            self._files.invalidate_cache()
            details = self._files.info(self._path(name), **self._deadline(0))
        tags = (str(details[key]) for key in ("ETag", "etag", "blob_id") if details.get(key))
        return Stamp(details["size"], next(tags, ""))

    def entries(self, folder: str) -> dict[str, int | None]:
        with final_answers():
            self._files.invalidate_cache()
            found = self._files.ls(self._path(folder), detail=True, **self._deadline(_LARGE_REPLY_BYTES))
            self._files.invalidate_cache()  # Or a file that another process writes later would be "not found".
        return {
            entry["name"].rstrip("/").rpartition("/")[2]: entry["size"] if entry["type"] == "file" else None
            for entry in found
            if entry["name"].rstrip("/") != self._path(folder)  # Some stores list a marker for the folder itself.
        }

    def put(self, source: Path, name: str, retried: Retried) -> None:
        def with_retries(request: Callable[[], Any]) -> Any:
            return retried(final_answers(is_write=True)(request))

        path = self._path(name)
        if self._protocol == "s3":
            S3Upload(self._files, source, path, self._timeout, with_retries).run()
        elif self._protocol in _GCS:
            with_retries(lambda: self._put_on_gcs(source, path))
        else:
            with_retries(lambda: self._files.put_file(str(source), path, **self._deadline(source.stat().st_size)))

    def _put_on_gcs(self, source: Path, path: str) -> None:
        """gcsfs sends a chunk again that was refused, but would wait for ever on one that stalls."""
        pulse = Pulse()
        callback = fsspec.callbacks.Callback(hooks={"pulse": lambda *progress: pulse.beat()})
        request = self._files._put_file(str(source), path, chunksize=_GCS_CHUNK_BYTES, callback=callback)
        seconds = self._deadline(min(source.stat().st_size, _GCS_CHUNK_BYTES))["timeout"]
        fsspec.asyn.sync(self._files.loop, unless_stalled, request, pulse, seconds)

    def create(self, name: str, data: bytes) -> None:
        path, deadline = self._path(name), self._deadline(len(data))
        with final_answers(is_write=True):
            self._files.invalidate_cache()
            if self._files.exists(path):  # For stores that ignore the condition.
                return
            try:
                self._files.pipe_file(path, data, mode="create", **deadline)
            except Exception as error:
                status = status_of(error)
                if status in (400, 501) or isinstance(error, NotImplementedError):  # It knows no conditions.
                    self._files.pipe_file(path, data, **deadline)
                elif status not in (409, 412) and not isinstance(error, FileExistsError):
                    raise

    def delete(self, name: str) -> None:
        with final_answers():
            self._files.rm_file(self._path(name))

    def flush(self) -> None:
        """Nothing waits."""

    def close(self) -> None:
        """fsspec keeps one file system, with its pool of connections, for the whole process."""


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Filter out gcsfs's traceback for a range beyond a file's end, as in an empty list of rejects."""
    error = record.exc_info[1] if record.exc_info else None
    return error is None or status_of(error) != 416
