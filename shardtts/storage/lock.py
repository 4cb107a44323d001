"""A lock for a moment's work, on any store: a file that only one writer can create."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from shardtts.errors import MissingFileError
from shardtts.storage.process import is_known_to_be_dead, this_process
from shardtts.storage.store import Store

_ABANDONED_SECONDS = 30.0
_POLL_SECONDS = 0.1


class Lock:
    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._name = name
        self._token = f"{this_process()} {secrets.token_hex(16)}"

    def is_held(self) -> bool:
        """A holder that stalls is taken for killed and loses the lock, so ask before each write that counts."""
        self._store.flush()  # The answer is also about the writes before it.
        return self._holder() == self._token

    def acquire(self) -> None:
        """A lock that is seen unchanged for long was left by a killed process. No two clocks are compared."""
        watched, since = None, time.monotonic()
        while True:
            self._store.create(self._name, self._token.encode())
            holder = self._holder()  # Reading tells whose it is even if the reply to the write was lost.
            if holder == self._token:
                return
            if holder != watched:
                watched, since = holder, time.monotonic()
            if holder is not None:
                is_overdue = time.monotonic() - since > _ABANDONED_SECONDS
                if is_overdue or is_known_to_be_dead(holder.partition(" ")[0]):
                    self._remove_if_held_by(holder)
                    continue
            time.sleep(_POLL_SECONDS)

    def release(self) -> None:
        self._remove_if_held_by(self._token)

    def _remove_if_held_by(self, holder: str) -> None:
        if self._holder() == holder:
            with suppress(MissingFileError):
                self._store.delete(self._name)
            self._store.flush()

    def _holder(self) -> str | None:
        try:
            return self._store.read(self._name).decode(errors="replace")
        except MissingFileError:
            return None


@contextmanager
def locked(store: Store, name: str) -> Iterator[Lock]:
    lock = Lock(store, name)
    lock.acquire()
    try:
        yield lock
    finally:
        lock.release()
