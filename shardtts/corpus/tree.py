"""The files under a folder, less those that belong to no corpus."""

import errno
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from shardtts.corpus.names import is_litter
from shardtts.errors import CorpusError
from shardtts.format.names import MANIFEST, REJECTED, is_content_file


class Folder(NamedTuple):
    path: Path
    subfolders: list[str]  # Empty it, and the walk leaves them out.
    files: list[str]


def walk(root: Path) -> Iterator[Folder]:
    """Top down and sorted. It follows links, except in a circle, and skips an OUT that lies inside the corpus."""
    # Each folder with its real path and those of the folders above it. A stack, as folders nest deeper than calls can.
    waiting = [(root, os.path.realpath(root), frozenset[str]())]
    while waiting:
        path, real, above = waiting.pop()
        if real in above:
            continue
        folder = _read(path)
        if any(name.endswith(".idx") and is_content_file(name) for name in folder.files):
            if above:
                continue
            if MANIFEST in folder.files:
                raise CorpusError(f"{path} is a packed dataset, not a corpus")
        yield folder
        above |= {real}
        for name in reversed(folder.subfolders):
            child = os.path.join(real, name)  # Only a link is resolved, as that looks at every folder on the way.
            waiting.append((path / name, os.path.realpath(child) if os.path.islink(child) else child, above))


def _read(path: Path) -> Folder:
    subfolders, files = [], []
    try:
        with os.scandir(path) as entries:
            for entry in entries:
                if is_litter(entry.name) or entry.name == "lost+found":
                    continue
                if _is_folder(entry):
                    subfolders.append(entry.name)
                elif entry.name != REJECTED:
                    files.append(entry.name)
    except OSError as error:
        raise CorpusError(f"cannot read {error.filename or path}: {error.strerror}") from None
    return Folder(path, sorted(subfolders), sorted(files))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """A link to itself counts as a file that is missing, as does any link that leads nowhere."""
    try:
        return entry.is_dir()
    except OSError as error:
        # A real folder behind too many links gives the same error, and must not be passed over in silence.
        if error.errno == errno.ELOOP and not os.path.isdir(os.path.realpath(entry)):
            return False
        raise
