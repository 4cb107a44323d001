"""Folders for unfinished files. Each is locked while its build runs, so that a killed build's can be told apart."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from shardtts.storage.local import explain_os_errors
from shardtts.storage.process import this_machine

PREFIX = ".shardtts-scratch-"
_LOCK = "lock"
_IDLE_SECONDS = 24 * 3600


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A new folder that is removed afterwards. Those of builds that were killed are removed first."""
    with ExitStack() as stack:
        with explain_os_errors("write in", parent):
            parent.mkdir(parents=True, exist_ok=True)
            for abandoned in _abandoned_folders(parent):
                shutil.rmtree(abandoned, ignore_errors=True)
            folder = Path(tempfile.mkdtemp(prefix=_own_prefix(), dir=parent))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            lock = stack.enter_context(open(folder / "unlocked", "wb"))
            with suppress(OSError):  # On a file system without locks, the folder is never taken for abandoned.
                fcntl.flock(lock, fcntl.LOCK_EX)
                os.rename(lock.name, folder / _LOCK)
        yield folder


def _abandoned_folders(parent: Path) -> list[Path]:
    found = []
    for folder in parent.glob(f"{PREFIX}*"):
        with suppress(OSError), open(folder / _LOCK, "r+b") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_held = False
            except BlockingIOError:
                is_held = True
            if not is_held and not folder.name.startswith(_own_prefix()):
                # On a shared file system, another machine's lock may not show here.
                is_held = time.time() - max(path.stat().st_mtime for path in folder.iterdir()) < _IDLE_SECONDS
            if not is_held:
                found.append(folder)
    return found


def _own_prefix() -> str:
    return f"{PREFIX}{this_machine()}-"
