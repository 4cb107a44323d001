"""Downloads that the ranks of a machine share: the first one fetches, and all map the same file."""

import fcntl
import os
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import xxhash

from shardtts.storage.local import explain_os_errors, map_file

_KEEP_SECONDS = 7 * 24 * 3600


def shared_download(
    key: str, download: Callable[[], Iterable[bytes]], is_whole: Callable[[memoryview], bool]
) -> memoryview | None:
    """The content known as `key`, downloaded unless a whole copy is here. None if the download is not whole."""
    folder = Path(tempfile.gettempdir(), f"shardtts-{os.getuid()}")
    path = folder / xxhash.xxh3_128_hexdigest(key.encode())
    with explain_os_errors("keep a download (set TMPDIR to move it) in", folder):
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():
            raise PermissionError("it belongs to another user")
        with open(path.with_suffix(".lock"), "wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                with suppress(FileNotFoundError):
                    if is_whole(data := map_file(path)):
                        os.utime(path)
                        return data
                _remove_unused(folder)
                with open(path.with_suffix(".part"), "wb") as file:
                    file.writelines(download())
                data = map_file(Path(file.name))
                if not is_whole(data):
                    return None
                os.replace(file.name, path)  # Never written in place: another process may have it mapped.
                return data
            finally:
                fcntl.flock(lock, fcntl.LOCK_UN)  # Closing would not do if a worker was forked meanwhile.


def _remove_unused(folder: Path) -> None:
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _KEEP_SECONDS:
                path.unlink()
