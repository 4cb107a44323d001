"""The place that a build writes to, and the rule that it touches nothing but its own files."""

import itertools
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from shardtts.building.output.scratch import scratch_folder
from shardtts.errors import DamageError, MissingFileError, StorageError
from shardtts.format import names
from shardtts.format.manifest import Manifest, NotADatasetError, read_manifest
from shardtts.storage import LocalStore, Range, Store
from shardtts.storage.local import explain_os_errors
from shardtts.storage.lock import locked
from shardtts.storage.store import stream

_OWN_REJECTS = re.compile(rb'\Z|\{"id": ".*", "source": ".*", "reason": "')


class Destination:
    def __init__(self, store: Store, scratch: Path, previous: Manifest | None) -> None:
        self.store = store
        self.previous = previous
        self._scratch = scratch
        self._file_numbers = itertools.count()

    def new_scratch_file(self) -> Path:
        return self._scratch / str(next(self._file_numbers))

    def write(self, name: str, data: bytes) -> None:
        path = self.new_scratch_file()
        with explain_os_errors("write", self.store.url(name)):
            path.write_bytes(data)
        self.publish_if_changed(path, name)

    def commit(self, revise: Callable[[Manifest | None], Manifest]) -> Manifest:
        """Replace the manifest with a revision of it. If another build commits meanwhile, its result is revised."""
        latest = self._read_manifest()
        while (revised := revise(latest)).to_bytes() != (latest and latest.to_bytes()):
            with locked(self.store, names.LOCK):
                seen, latest = latest, self._read_manifest()
                if latest == seen:
                    self.write(names.MANIFEST, revised.to_bytes())  # Last: all that it names exists, whole.
                    break
        return revised

    def _read_manifest(self) -> Manifest | None:
        try:
            return read_manifest(self.store)
        except NotADatasetError:
            return None

    def publish_if_changed(self, path: Path, name: str) -> None:
        """So that a run with nothing to do writes nothing, and one that finds a damaged file mends it."""
        beyond_the_end = path.stat().st_size + 1
        stored = stream(self.store, Range(name, 0, beyond_the_end))
        written = stream(LocalStore(path.parent), Range(path.name, 0, beyond_the_end))
        with suppress(MissingFileError):
            if all(old == new for old, new in zip(stored, written, strict=True)):
                return
        self.store.publish(path, name)


@contextmanager
def open_destination(store: Store) -> Iterator[Destination]:
    """Refuses a place that holds other files and no dataset."""
    try:
        previous = read_manifest(store)
    except DamageError as error:
        advice = "restore it, or delete it to pack again with speaker and language ids given afresh and no layers"
        raise DamageError(f"{error}; {advice}") from None
    except NotADatasetError:
        previous = None
        if foreign := [name for name, size in sorted(store.entries().items()) if not _is_own(store, name, size)]:
            raise StorageError(
                f"{store.url()} is not a dataset and holds other files, such as {foreign[0]}; "
                "choose a new or empty folder"
            ) from None
    with open_scratch(store) as scratch:
        yield Destination(store, scratch, previous)


def open_scratch(store: Store) -> AbstractContextManager[Path]:
    """On the same file system as a local dataset, so that publishing is a rename."""
    return scratch_folder(store.root if isinstance(store, LocalStore) else Path(tempfile.gettempdir()))


def content_files(store: Store) -> dict[str, int]:
    """The size of every tar, index, table and codebook in a dataset, whether or not its manifest refers to it."""
    entries = store.entries()
    if entries.get(names.LAYERS, 0) is None:
        for folder, size in store.entries(names.LAYERS).items():
            entries |= store.entries(folder) if size is None else {}
    return {name: size for name, size in entries.items() if size is not None and names.is_content_file(name)}


def _is_own(store: Store, name: str, size: int | None) -> bool:
    """Whether an entry may be left from an unfinished build, or comes with any folder."""
    base_name = name.rpartition("/")[2]
    if base_name.startswith(".") or name == "lost+found":
        return True
    if size is None:
        holds_layers = names.LAYERS in (name, name.rpartition("/")[0])
        return holds_layers and all(_is_own(store, *entry) for entry in store.entries(name).items())
    if base_name == names.REJECTED:
        return _OWN_REJECTS.match(store.read(name)) is not None
    return names.is_content_file(name)
