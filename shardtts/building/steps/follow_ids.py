"""The step of `pack` for a corpus whose ids have changed, as they do when a second folder is given beside it."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from shardtts.building.output.edit_log import rewritten_log
from shardtts.building.output.rejects import listed_rejects
from shardtts.building.plan.rows import Rows
from shardtts.building.transaction import Build
from shardtts.format.edit_log import LoggedEdit, with_speakers
from shardtts.format.manifest import Edits, Home, Manifest
from shardtts.reasons import Kind
from shardtts.terminal import counted

_EXAMPLES = 3


class _Move(NamedTuple):
    """Of what ids or speakers start with."""

    old: str
    new: str


class Renaming:
    """From the names that the `earlier` version had for a corpus's utterances and speakers to those in `listed`."""

    def __init__(self, earlier: Manifest, homes: Sequence[Home], listed: Rows) -> None:
        earlier_homes = [home for source in earlier.provenance.sources for home in source.homes]
        pairs = [(old, new) for old in earlier_homes for new in _successors(old, homes)]
        self._speaker_moves = [_Move(old.prefix, new.prefix) for old, new in pairs]
        self._id_moves = [move for old, new in pairs for move in _id_moves(old, new)]
        self._listed = listed
        self._speakers = listed.all.distinct("speaker") if self else set()

    def __bool__(self) -> bool:
        return any(move.old != move.new for move in self._id_moves)

    def of_id(self, old_id: str) -> str:
        return next(filter(self._listed.lists, _candidates(old_id, self._id_moves)), old_id)

    def of_speaker(self, name: str) -> str:
        return next((new for new in _candidates(name, self._speaker_moves) if new in self._speakers), name)


def follow_ids(build: Build, renaming: Renaming) -> None:
    """The edits go with their utterances."""

    def renamed(edit: LoggedEdit) -> LoggedEdit:
        return with_speakers(replace(edit, id=renaming.of_id(edit.id)), renaming.of_speaker)

    edits = build.draft.edits
    speakers = {renaming.of_speaker(old): renaming.of_speaker(new) for old, new in edits.renamed_speakers.items()}
    build.draft = replace(build.draft, edits=Edits(rewritten_log(build.destination, edits.log, renamed), speakers))


def tell_of_returns(build: Build, earlier: Manifest, rows: Rows, renaming: Renaming | None = None) -> None:
    """`--exclude` holds for one run, and a user may have taken it to hold for good."""
    if Kind.EXCLUDED not in earlier.rejected:
        return
    excluded = (entry.id for entry in listed_rejects(build.destination, earlier.rejects) if entry.kind == Kind.EXCLUDED)
    returned = list(filter(rows.get, map(renaming.of_id, excluded) if renaming else excluded))
    if returned:
        examples = ", ".join(map(repr, returned[:_EXAMPLES]))
        build.outcome.append(
            f"{counted(len(returned), 'utterance')} that --exclude had left out came back, such as {examples}; "
            "`shardtts remove` keeps utterances out for good"
        )


def _successors(old: Home, homes: Sequence[Home]) -> list[Home]:
    """Those in the same folder, or if the corpus has been moved, in one of the same name."""
    in_place = [home for home in homes if home.folder == old.folder]
    return in_place or [home for home in homes if os.path.basename(home.folder) == os.path.basename(old.folder)]


def _id_moves(old: Home, new: Home) -> Iterator[_Move]:
    if old.lone_subfolder and new.lone_subfolder is None:
        yield _Move(old.prefix, new.prefix + old.lone_subfolder)
    if new.lone_subfolder and old.lone_subfolder is None:
        yield _Move(old.prefix + new.lone_subfolder, new.prefix)
    yield _Move(old.prefix, new.prefix)


def _candidates(name: str, moves: Sequence[_Move]) -> Iterator[str]:
    return (move.new + name.removeprefix(move.old) for move in moves if name.startswith(move.old))
