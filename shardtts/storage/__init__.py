"""Ranged reads and atomic writes on a folder or a URL, with time-outs and retries."""

import os
from pathlib import Path

from shardtts.errors import require
from shardtts.storage.local import LocalStore
from shardtts.storage.options import StorageOptions, options_in_force, require_options
from shardtts.storage.remote import RemoteStore
from shardtts.storage.store import Range, Store

__all__ = ["LocalStore", "Location", "Range", "StorageOptions", "Store", "open_store"]

Location = str | os.PathLike[str]


def open_store(location: Location, options: StorageOptions | None = None) -> Store:
    """The store for a folder or a URL, by default with the options in force. Nothing is read or created yet."""
    require(isinstance(location, str | os.PathLike), "the location", location, "a folder or a URL")
    require_options(options)
    text = os.fspath(location).removeprefix("file://")
    return RemoteStore(text, options or options_in_force()) if "://" in text else LocalStore(Path(text))
