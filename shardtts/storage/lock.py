"""A lock for a moment's work, on any store: a file that only one writer can create."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from shardtts.errors import MissingFileError
from shardtts.storage.store import Store

_ABANDONED_SECONDS = 30.0
_POLL_SECONDS = 0.1


@contextmanager
def locked(store: Store, name: str) -> Iterator[None]:
    """A lock that is seen unchanged for long was left by a killed process. No two clocks are compared."""
    token = secrets.token_hex(16).encode()
    holder, since = None, time.monotonic()
    while (seen := _try_to_take(store, name, token)) != token:
        if seen != holder:
            holder, since = seen, time.monotonic()
        elif seen is not None and time.monotonic() - since > _ABANDONED_SECONDS:
            with suppress(MissingFileError):
                store.delete(name)
        time.sleep(_POLL_SECONDS)
    try:
        yield
    finally:
        with suppress(MissingFileError):
            store.delete(name)


def _try_to_take(store: Store, name: str, token: bytes) -> bytes | None:
    """Whose it is afterwards. Reading tells that even if the reply to the write was lost."""
    store.create(name, token)
    try:
        return store.read(name)
    except MissingFileError:
        return None
