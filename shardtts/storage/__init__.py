"""Ranged reads and atomic writes on a folder or a URL."""

import os
from pathlib import Path

from shardtts.storage.local import LocalStore
from shardtts.storage.store import Range, Store

__all__ = ["LocalStore", "Location", "Range", "Store", "open_store"]

Location = str | os.PathLike[str]


def open_store(location: Location) -> Store:
    """The store for a folder or a URL. Nothing is read or created yet."""
    text = os.fspath(location).removeprefix("file://")
    if "://" not in text:
        return LocalStore(Path(text))
    from shardtts.storage.remote import RemoteStore  # Local work never pays for importing fsspec.

    return RemoteStore(text)
