"""The files under a folder, less those that belong to no corpus."""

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


def walk(root: Path, above: frozenset[str] = frozenset()) -> Iterator[Folder]:
    """Top down and sorted. It follows links, except in a circle, and skips an OUT that lies inside the corpus."""
    if (real := os.path.realpath(root)) in above:
        return
    folder = Folder(root, [], [])
    try:
        with os.scandir(root) as entries:
            for entry in entries:
                if not is_litter(entry.name) and entry.name != "lost+found":
                    (folder.subfolders if entry.is_dir() else folder.files).append(entry.name)
    except OSError as error:
        raise CorpusError(f"cannot read {root}: {error.strerror}") from None
    if any(name.endswith(".idx") and is_content_file(name) for name in folder.files):
        if above:
            return
        if MANIFEST in folder.files:
            raise CorpusError(f"{root} is a packed dataset, not a corpus")
    folder.subfolders.sort()
    folder.files[:] = sorted(name for name in folder.files if name != REJECTED)
    yield folder
    for name in folder.subfolders:
        yield from walk(root / name, above | {real})
