"""Writing the log of edits. Its files never change, so a longer log is one more file or a new last one."""

import itertools
from collections.abc import Callable, Iterable

from shardtts.building.output.destination import Destination
from shardtts.format import names
from shardtts.format.edit_log import LoggedEdit, encode_edit, read_log
from shardtts.format.hashing import new_hasher
from shardtts.format.manifest import LogFile
from shardtts.storage.local import explain_os_errors

Log = tuple[LogFile, ...]

_SMALL_FILE_BYTES = 1 << 20  # Such a file is written again with the new lines, so that small edits make few files.


def extended_log(destination: Destination, log: Log, edits: Iterable[LoggedEdit]) -> Log:
    remaining = iter(edits)
    first = list(itertools.islice(remaining, 1))
    if not first:
        return log
    kept = len(log) - 1 if log and log[-1].bytes < _SMALL_FILE_BYTES else len(log)
    lines = itertools.chain(read_log(destination.store, log[kept:]), first, remaining)
    return (*log[:kept], *_write(destination, lines))


def rewritten_log(destination: Destination, log: Log, change: Callable[[LoggedEdit], LoggedEdit | None]) -> Log:
    """With each line as `change` returns it. None drops it."""
    files = (_write(destination, filter(None, map(change, read_log(destination.store, [file])))) for file in log)
    return tuple(itertools.chain.from_iterable(files))


def _write(destination: Destination, edits: Iterable[LoggedEdit]) -> Log:
    """One file, or none if there are no edits."""
    path, hasher = destination.new_scratch_file(), new_hasher()
    with explain_os_errors("write", path), open(path, "wb") as file:
        for line in map(encode_edit, edits):
            hasher.update(line)
            file.write(line)
        size = file.tell()
    if size == 0:
        return ()
    name = names.log_name(hasher.hexdigest())
    destination.publish_if_changed(path, name)
    return (LogFile(name, size),)
