"""What a purge must erase. Versions are matched by their recordings, as ids change when a corpus is named or cut anew.

A row is live if the current version has it, even as a removed one. The conditions decide about a live recording
there, and about any other in the versions that have it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from shardtts.building.output.destination import content_files
from shardtts.building.plan.provenance.moves import Moves, homes_of
from shardtts.building.plan.shards.from_dataset import by_shard
from shardtts.errors import DamageError, MissingFileError
from shardtts.fields.base import AUDIO
from shardtts.format import names
from shardtts.format.edit_log import REMOVED, read_log
from shardtts.format.index import Record, read_index
from shardtts.format.members import Array
from shardtts.maintenance.choice import Choice
from shardtts.maintenance.purging.doomed import Doomed
from shardtts.maintenance.purging.judging import JudgedVersion, judge_versions
from shardtts.reading.packed import Packed
from shardtts.reading.records import shard_records

RecordingMark = str | bytes  # What a recording is recognised by: the fingerprint of its samples, or its clip.


class PurgePlan(NamedTuple):
    doomed: Doomed
    twins: list[str]  # Live utterances that stay, though they have the audio of a doomed one.


class _Recording(NamedTuple):
    id: str
    audio: str  # The fingerprint of its samples.
    clip: bytes  # Where they were read from, which stays the same under another recipe.

    @staticmethod
    def of(record: Record) -> "_Recording":
        return _Recording(record.id, record.audio, record.clip)

    @property
    def marks(self) -> set[RecordingMark]:
        return {mark for mark in (self.audio, self.clip) if mark}


def find_doomed(current: Packed, choice: Choice, notify: Callable[[str], None]) -> PurgePlan:
    """Decide which recordings go, and under which ids each version and tar has them.

    The *condemned* are the live recordings that go. The *suspects* are chosen in some version or share an id with one
    that goes, and may not be live. A suspect is *spared* if it is a live recording that stays, and *guilty* otherwise.
    """
    judged, named = judge_versions(current, choice, notify), choice.named_ids()
    is_live = current.kept | current.removed
    condemned = set(_recordings_in(current, np.flatnonzero(judged[0].chosen & is_live)))
    ids = {recording.id for recording in condemned} | named
    suspects = {
        *_chosen_but_not_live(judged, is_live, by_name=bool(named)),
        *(recording for recording in _not_live(current) if recording.id in ids),
    }
    live = _live_by_mark(current, _marks_of([*condemned, *suspects]))

    # An id that the dataset had before its corpus got a prefix still means that utterance.
    former_ids = named - _live_ids(current, named)
    for old in (each for each in suspects if each.id in former_ids):
        condemned |= {new for new in live[old.clip] if new.id.endswith(f"/{old.id}") or old.id.endswith(f"/{new.id}")}
    ids |= {recording.id for recording in condemned}
    staying = {recording for found in live.values() for recording in found if recording.id not in ids}

    staying_marks, condemned_marks = _marks_of(staying), _marks_of(condemned)
    spared = {
        each
        for each in suspects
        if each.marks & staying_marks and not each.marks & condemned_marks and each.id not in former_ids
    }
    guilty = suspects - spared
    marks = (condemned_marks | _marks_of(guilty)) - {recording.clip for recording in staying}
    guilty |= {recording for recording in _not_live(current) if recording.marks & marks}
    aliases = {(each.id, each.audio) for each in guilty} - {(each.id, each.audio) for each in staying}

    lost_ids = {utterance_id for utterance_id, _ in aliases} & {each.id for each in suspects}
    ids |= _as_they_would_be_listed(lost_ids - _live_ids(current, lost_ids), judged)
    doomed = Doomed(
        ids=frozenset(ids),
        spared=frozenset((each.id, each.audio) for each in spared if each.id in ids),
        aliases=frozenset(take for take in aliases if take[0] not in ids),
        unjudged_edits=frozenset(() if named else _edited_without_row(judged) - ids),
        unjudged_tars=not named,
    )
    return PurgePlan(doomed, sorted(recording.id for recording in staying if recording.audio in marks))


def _marks_of(recordings: Iterable[_Recording]) -> set[RecordingMark]:
    return {mark for recording in recordings for mark in recording.marks}


def _live_ids(current: Packed, ids: Set[str]) -> set[str]:
    return set(current.ids(current.rows_of(ids)))


def _recordings_in(packed: Packed, rows: Array) -> Iterator[_Recording]:
    unedited = packed.unedited()
    for position, some in by_shard(packed, rows):
        records = shard_records(unedited, position)
        yield from (_Recording.of(records[row]) for row in some.tolist())


def _chosen_but_not_live(judged: list[JudgedVersion], is_live: Array, *, by_name: bool) -> Iterator[_Recording]:
    """The chosen recordings besides the current version's live ones. Some may prove to be live after all."""
    current = judged[0].packed
    for packed, chosen in judged:
        # Under the same settings, other samples from the same file are another take, which is judged by itself.
        keeps_clip = by_name or packed.manifest.recipe[AUDIO] != current.manifest.recipe[AUDIO]
        with suppress(DamageError, MissingFileError):  # Such a version is deleted.
            mask = chosen & ~is_live if packed is current else chosen
            for recording in _recordings_in(packed, np.flatnonzero(mask)):
                yield recording if keeps_clip or not recording.audio else recording._replace(clip=b"")


def _not_live(current: Packed) -> Iterator[_Recording]:
    """The rows that `update` has given up, and all in the tars that the current version does not use."""
    yield from _recordings_in(current, np.flatnonzero(~(current.kept | current.removed)))
    in_use = current.manifest.file_sizes()
    for name in content_files(current.store):
        if name.endswith(".idx") and names.tar_of(name) not in in_use:
            with suppress(DamageError, MissingFileError):
                yield from map(_Recording.of, read_index(current.store, name).records)


def _live_by_mark(current: Packed, marks: Set[RecordingMark]) -> defaultdict[RecordingMark, set[_Recording]]:
    found: defaultdict[RecordingMark, set[_Recording]] = defaultdict(set)
    if not marks:
        return found
    for recording in _recordings_in(current, np.flatnonzero(current.kept | current.removed)):
        for mark in recording.marks & marks:
            found[mark].add(recording)
    return found


def _as_they_would_be_listed(ids: set[str], judged: list[JudgedVersion]) -> set[str]:
    """The ids with the prefix that their corpus has now, so that they stay out when it is read again."""
    current, listed = judged[0].packed, set()
    for packed, _ in judged:
        moves = Moves(homes_of(packed.manifest), homes_of(current.manifest))
        own = packed.ids(packed.table.rows_of(ids))
        listed |= {next(moves.ids_for(utterance_id), utterance_id) for utterance_id in own}
    return listed - _live_ids(current, listed)


def _edited_without_row(judged: list[JudgedVersion]) -> set[str]:
    current = judged[0].packed
    ids = {edit.id for edit in read_log(current.store, current.manifest.edits.log) if edit.values.keys() != {REMOVED}}
    for packed, _ in judged:
        ids.difference_update(packed.ids(packed.table.rows_of(ids)))
    return ids
