"""Claims on pieces of work, so that processes that start together divide them. Work that is done twice does no harm."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from shardtts.errors import MissingFileError, StorageError
from shardtts.storage.process import is_known_to_be_dead, this_process
from shardtts.storage.store import Store

_RENEW_SECONDS = 10.0
_ABANDONED_SECONDS = 30.0


class Claims:
    """A claim is a small file that its holder keeps changing. Unlike a lock, it is never waited for."""

    def __init__(self, store: Store, replace: Callable[[str, bytes], None]) -> None:
        self._store = store
        self._replace = replace
        self._watched: dict[str, tuple[bytes, float]] = {}  # What each of the others' says, and since when.

    @contextmanager
    def attempt(self, name: str) -> Iterator[bool]:
        """Whether this process got it."""
        if not self._take(name):
            yield False
            return
        done = threading.Event()

        def renew() -> None:
            while not done.wait(_RENEW_SECONDS):
                with suppress(StorageError):
                    self._replace(name, _new_token())

        renewing = threading.Thread(target=renew, name="shardtts-claim", daemon=True)
        renewing.start()
        try:
            yield True
        finally:
            done.set()
            renewing.join()
            with suppress(StorageError):  # Then it is taken for abandoned.
                self._store.delete(name)

    def _take(self, name: str) -> bool:
        if (holder := self._holder(name)) is not None:
            if not self._is_abandoned(name, holder):
                return False
            with suppress(MissingFileError):
                self._store.delete(name)
        self._store.create(name, token := _new_token())
        return self._holder(name) == token

    def _is_abandoned(self, name: str, holder: bytes) -> bool:
        """As for the lock, no two clocks are compared."""
        if name not in self._watched or self._watched[name][0] != holder:
            self._watched[name] = holder, time.monotonic()
        is_overdue = time.monotonic() - self._watched[name][1] > _ABANDONED_SECONDS
        return is_overdue or is_known_to_be_dead(holder.decode(errors="replace").partition(" ")[0])

    def _holder(self, name: str) -> bytes | None:
        try:
            return self._store.read(name)
        except MissingFileError:
            return None


def _new_token() -> bytes:
    return f"{this_process()} {secrets.token_hex(16)}".encode()
