"""Object stores through fsspec, which finds credentials and endpoints where each one's own tools do."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fsspec

from shardtts.storage.client import Refused
from shardtts.storage.store import Stamp, StorageOptions

_EXTRAS = {"s3": "s3", "gs": "gcs", "gcs": "gcs", "az": "azure", "abfs": "azure", "hf": "hf"}
_MAX_CONNECTIONS = 256
# Where a back end has no stall time-out, a read gets the time-out plus the time that it needs at this rate.
_SLOWEST_BYTES_PER_SECOND = 100_000
_LARGE_REPLY_BYTES = 30_000_000  # Assumed where the size is not known.


class FsspecClient:
    def __init__(self, url: str, options: StorageOptions) -> None:
        protocol = url.partition("://")[0]
        self._timeout = options.timeout_seconds
        arguments = {**fsspec.config.conf.get(protocol, {}), **options.client}
        if protocol == "s3":  # Its own retries would multiply ours, and go uncounted.
            ours = {"read_timeout": self._timeout, "connect_timeout": self._timeout, "retries": {"max_attempts": 0}}
            ours["max_pool_connections"] = _MAX_CONNECTIONS
            arguments["config_kwargs"] = ours | arguments.get("config_kwargs", {})
            arguments["use_listings_cache"] = False  # Another thread may read while a listing is cached.
        try:
            self._files, root = fsspec.core.url_to_fs(url, **arguments)
        except ImportError as error:
            fix = f"run `pip install '.[{_EXTRAS[protocol]}]'` in the shardtts folder" if protocol in _EXTRAS else error
            raise Refused(f"{protocol}:// needs another package; {fix}") from None
        except (ValueError, TypeError) as error:
            raise Refused(error) from None
        if protocol == "s3":
            self._files.retries = 1
        self._root = root.rstrip("/")

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}".rstrip("/")

    def _deadline(self, size: int) -> dict[str, Any]:
        """Only asynchronous back ends can be stopped from outside."""
        return {"timeout": self._timeout + size / _SLOWEST_BYTES_PER_SECOND} if self._files.async_impl else {}

    def get(self, name: str) -> bytes:
        with _final_answers():
            return bytes(self._files.cat_file(self._path(name), **self._deadline(_LARGE_REPLY_BYTES)))

    def get_range(self, name: str, offset: int, size: int) -> bytes:
        extra = self._deadline(size) or {"cache_type": "none"}
        with _final_answers():
            try:
                data = self._files.cat_file(self._path(name), start=offset, end=offset + size, **extra)
            except Exception as error:
                if _status_of(error) == 416:  # The file ends before the range starts.
                    return b""
                raise
        if len(data) > size:
            raise Refused("the server ignores Range requests")
        return bytes(data)

    def version(self, name: str) -> str | None:
        return self.stamp(name).tag or None

    def stamp(self, name: str) -> Stamp:
        with _final_answers():
            self._files.invalidate_cache()
            details = self._files.info(self._path(name), **self._deadline(0))
        tags = (str(details[key]) for key in ("ETag", "etag", "blob_id") if details.get(key))
        return Stamp(details["size"], next(tags, ""))

    def entries(self, folder: str) -> dict[str, int | None]:
        with _final_answers():
            self._files.invalidate_cache()
            found = self._files.ls(self._path(folder), detail=True, **self._deadline(_LARGE_REPLY_BYTES))
            self._files.invalidate_cache()  # Or a file that another process writes later would be "not found".
        return {
            entry["name"].rstrip("/").rpartition("/")[2]: entry["size"] if entry["type"] == "file" else None
            for entry in found
            if entry["name"].rstrip("/") != self._path(folder)  # Some stores list a marker for the folder itself.
        }

    def put(self, source: Path, name: str) -> None:
        with _final_answers():
            self._files.put_file(str(source), self._path(name))

    def create(self, name: str, data: bytes) -> None:
        path = self._path(name)
        with _final_answers():
            self._files.invalidate_cache()
            if self._files.exists(path):  # For stores that ignore the condition.
                return
            try:
                self._files.pipe_file(path, data, mode="create")
            except Exception as error:
                status = _status_of(error)
                if status in (400, 501) or isinstance(error, NotImplementedError):  # It knows no conditions.
                    self._files.pipe_file(path, data)
                elif status not in (409, 412) and not isinstance(error, FileExistsError):
                    raise

    def delete(self, name: str) -> None:
        with _final_answers():
            self._files.rm_file(self._path(name))

    def close(self) -> None:
        """fsspec keeps one file system, with its pool of connections, for the whole process."""


@contextmanager
def _final_answers() -> Iterator[None]:
    """Each back end has its own exceptions. Those that waiting cannot mend become the three that say so."""
    try:
        yield
    except Exception as error:
        status = _status_of(error)
        if status is not None and (status >= 500 or status in (408, 429)):
            raise ConnectionError(f"{status} {error}") from None
        if isinstance(error, FileNotFoundError | PermissionError):
            raise
        if status in (401, 403) or "Credential" in type(error).__name__ or str(error).startswith("Forbidden"):  # gcsfs
            raise PermissionError(str(error)) from None
        is_mistake = (
            isinstance(error, ValueError | TypeError | NotImplementedError) or "Validation" in type(error).__name__
        )
        # S3 reports a slow upload as a 400, which s3fs passes on as a time-out.
        if is_mistake or (status is not None and getattr(error, "errno", None) != errno.ETIMEDOUT):
            raise Refused(error) from None
        raise


def _status_of(error: BaseException) -> int | None:
    """The HTTP status behind an error of s3fs, gcsfs, adlfs or huggingface_hub, if it has one of 400 or more."""
    for candidate in (error, error.__cause__):
        response = getattr(candidate, "response", None)
        if isinstance(response, dict):
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        elif type(candidate).__module__.startswith("gcsfs"):  # In aiohttp, `code` is 400 for a reply that was cut.
            status = getattr(candidate, "code", None)
        else:
            status = getattr(response, "status_code", None)
        if isinstance(status, int) and status >= 400:
            return status
    return None
