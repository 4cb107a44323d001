"""Steps for a corpus whose ids have changed, as they do when a second folder is given beside it."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from shardtts.building.output.edit_log import rewritten_log
from shardtts.building.output.rejects import listed_rejects
from shardtts.building.plan.provenance.moves import Moves, homes_of
from shardtts.building.plan.rows import Rows
from shardtts.building.transaction import Build
from shardtts.format.edit_log import LoggedEdit, removed_ids, with_speakers
from shardtts.format.manifest import Edits, Home, Manifest
from shardtts.reading.packed import Packed
from shardtts.reasons import Kind
from shardtts.terminal import counted

_EXAMPLES = 3


class Renaming:
    """Maps the `earlier` version's names for a corpus's utterances and speakers to those in `listed`."""

    def __init__(self, earlier: Manifest, homes: Sequence[Home], listed: Rows) -> None:
        self._moves = Moves(homes_of(earlier), homes)
        self._listed = listed
        self._speakers = listed.all.distinct("speaker") if self._moves else set()

    def __bool__(self) -> bool:
        return bool(self._moves)

    def of_id(self, old_id: str) -> str:
        return next(filter(self._listed.lists, self._moves.ids_for(old_id)), old_id)

    def of_speaker(self, name: str) -> str:
        return next((new for new in self._moves.speakers_for(name) if new in self._speakers), name)


def follow_ids(build: Build, renaming: Renaming) -> None:
    """Rewrite the edits, so that they go with their utterances and speakers."""

    def renamed(edit: LoggedEdit) -> LoggedEdit:
        return with_speakers(replace(edit, id=renaming.of_id(edit.id)), renaming.of_speaker)

    edits = build.draft.edits
    speakers = {renaming.of_speaker(old): renaming.of_speaker(new) for old, new in edits.renamed_speakers.items()}
    build.draft = replace(build.draft, edits=Edits(rewritten_log(build.destination, edits.log, renamed), speakers))


def tell_of_returns(build: Build, earlier: Manifest, rows: Rows, renaming: Renaming | None = None) -> None:
    """Tell of excluded ids that are back: `--exclude` holds for one run, and may have been meant for good."""
    if Kind.EXCLUDED not in earlier.rejected:
        return
    excluded = (entry.id for entry in listed_rejects(build.destination, earlier.rejects) if entry.kind == Kind.EXCLUDED)
    as_listed_now = map(renaming.of_id, excluded) if renaming else excluded
    returned = [utterance_id for utterance_id in as_listed_now if rows.get(utterance_id)]
    if returned:
        examples = ", ".join(map(repr, returned[:_EXAMPLES]))
        build.outcome.append(
            f"{counted(len(returned), 'utterance')} that --exclude had left out came back, such as {examples}; "
            "`shardtts remove` keeps utterances out for good"
        )


def tell_of_likely_returns(build: Build, listed: Rows) -> None:
    """Tell of new ids that are removed ones but for a prefix, as when a change of ids could not be followed."""
    base = build.base
    unlisted = {each for each in removed_ids(build.store, build.draft.edits.log) if not listed.lists(each)}
    if base is None or not unlisted:
        return
    endings = {ending for each in unlisted for ending in _endings_of(each)}
    alike = {each for each in listed.all.column("id") if each in endings or not unlisted.isdisjoint(_endings_of(each))}
    packed = Packed.of(build.store, base)
    if new := sorted(alike.difference(packed.ids(packed.rows_of(alike)))):
        build.outcome.append(
            f"but for a prefix, the ids of {counted(len(new), 'new utterance')} are those of removed ones, such as "
            f"{', '.join(map(repr, new[:_EXAMPLES]))}; if they are the same recordings, `remove` them again"
        )


def _endings_of(utterance_id: str) -> Iterator[str]:
    """The id without each of its prefixes."""
    while utterance_id := utterance_id.partition("/")[2]:
        yield utterance_id
