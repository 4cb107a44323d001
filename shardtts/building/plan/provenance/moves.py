"""How a corpus's ids and speakers' names change when others are put beside it, or taken away."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shardtts.format.manifest import Home, Manifest


class _Move(NamedTuple):
    """Names that started with `old` now start with `new`."""

    old: str
    new: str


class Moves:
    """Guesses at the new names of ids and speakers, which callers look up. It is falsy if no id changes."""

    def __init__(self, old_homes: Sequence[Home], new_homes: Sequence[Home]) -> None:
        pairs = [(old, new) for old in old_homes for new in _successors(old, new_homes)]
        self._of_speakers = [_Move(old.prefix, new.prefix) for old, new in pairs]
        self._of_ids = [move for old, new in pairs for move in _id_moves(old, new)]

    def __bool__(self) -> bool:
        return any(move.old != move.new for move in self._of_ids)

    def ids_for(self, old_id: str) -> Iterator[str]:
        return _moved(old_id, self._of_ids)

    def speakers_for(self, name: str) -> Iterator[str]:
        return _moved(name, self._of_speakers)


def homes_of(manifest: Manifest) -> list[Home]:
    return [home for source in manifest.provenance.sources for home in source.homes]


def _successors(old: Home, homes: Sequence[Home]) -> list[Home]:
    """The new homes in the same folder as `old`, or if the corpus has been moved, in one of the same name."""
    in_place = [home for home in homes if home.folder == old.folder]
    return in_place or [home for home in homes if os.path.basename(home.folder) == os.path.basename(old.folder)]


def _id_moves(old: Home, new: Home) -> Iterator[_Move]:
    if old.lone_subfolder and new.lone_subfolder is None:
        yield _Move(old.prefix, new.prefix + old.lone_subfolder)
    if new.lone_subfolder and old.lone_subfolder is None:
        yield _Move(old.prefix + new.lone_subfolder, new.prefix)
    yield _Move(old.prefix, new.prefix)


def _moved(name: str, moves: Sequence[_Move]) -> Iterator[str]:
    return (move.new + name.removeprefix(move.old) for move in moves if name.startswith(move.old))
