"""What a dataset is, as far as a user can tell. Nothing here calls shardtts."""

import dataclasses
import itertools
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tests.corpora import ROOT, read_rows

RELEASE = ROOT / "tests/fixtures/release_cecd72c"
RECIPE = RELEASE / "recipes/built_in.toml"
ROWS = {
    row["id"]: row | {"audio": folder / row["audio"]}
    for folder in (RELEASE / "corpora/first", RELEASE / "corpora/second")
    for row in read_rows(folder / "metadata.jsonl")
}
"""The release's corpora: clips of half a second at 2 kHz."""

TOO_SHORT, MISSING = ("a04", "b04"), "missing"
OTHER_TEXT = "Old tin map."
OTHER_AUDIO = {"a00": "b09", "a01": "b09", "a02": "b09", "a03": "b08", "a04": "b08", "a05": "b08"}
OTHER_AUDIO |= {"b00": "b06", "b01": "b06", "b02": "b06"}
"""The ids that commands draw, each with a recording that it may have for its own. Few, so that they often meet."""

SETTINGS = {"mel": ("bands", [6, 4]), "mulaw": ("bits", [8, 6]), "energy": (None, [None]), "tokens": (None, [None])}
SETTINGS |= {"score_signal": (None, [None])}
"""The fields beside the audio, each with a recipe key that is varied and its values."""


class Clip(NamedTuple):
    text: str
    audio: str  # The key of the row whose recording it has, or MISSING.
    speaker: str
    mood: str | None  # A label.

    @property
    def flaw(self):
        """The kind of reject that it becomes, if any."""
        if self.audio == MISSING:
            return "missing audio"
        return "too short" if self.audio in TOO_SHORT else None


EDITABLE = ("text", "speaker", "mood")


def clip_of(row_id):
    row = ROWS[row_id]
    return Clip(row["text"], row_id, row["speaker"], row["mood"])


def without(entries, keys):
    return {key: value for key, value in entries.items() if key not in keys}


def subsets(items):
    return [subset for size in range(len(items) + 1) for subset in itertools.combinations(items, size)]


class Correction(NamedTuple):
    was: str | None  # In the corpus.
    value: str | None


@dataclass(frozen=True)
class Content:
    """One version."""

    clips: dict[str, Clip]
    in_shards: dict[str, int | None]  # Fields, with their settings.
    layers: dict[str, int | None]
    rejects: dict[str, str]  # Kinds, by id.
    removed: frozenset[str] = frozenset()

    # The rest shows only in what later commands do.
    shelved: dict[str, Clip] = field(default_factory=dict)  # The removed ones that the shards still hold.
    corrections: dict[tuple[str, str], Correction] = field(default_factory=dict)  # By id and one of EDITABLE.
    renamed: dict[str, str] = field(default_factory=dict)  # Speakers, by their names in a corpus.
    sources: tuple[Path, ...] = ()
    has_all_sources: bool = False

    @property
    def visible(self):
        return Content(self.clips, self.in_shards, self.layers, self.rejects, self.removed)

    @property
    def fields(self):
        return self.in_shards | self.layers

    @property
    def rows(self):
        return self.clips | self.shelved

    def but(self, **changes):
        return dataclasses.replace(self, **changes)

    def with_rows(self, rows, removed):
        clips = without(rows, removed)
        return self.but(clips=clips, shelved=without(rows, clips), removed=frozenset(removed))

    def removing(self, ids):
        return self.with_rows(self.rows, self.removed | set(ids))

    def purged_of(self, purging):
        spared = {row_id for row_id, clip in self.rows.items() if not purging.covers((row_id, clip.audio))}
        ids = purging.ids.union(row_id for row_id, _ in purging.aliases) - spared
        corrections = {(row_id, key): each for (row_id, key), each in self.corrections.items() if row_id not in ids}
        rest = self.with_rows(without(self.rows, ids), self.removed | ids)
        return rest.but(rejects=without(self.rejects, ids), corrections=corrections)

    def taking_in(self, clips, *, undecided=()):
        """A corpus's clips with the edits, and this version without the corrections that gave way to them.

        It keeps those of the ids that the corpus leaves `undecided`.
        """
        edited, outdated = {}, set()
        for row_id, listed in without(clips, self.removed).items():
            clip = listed._replace(speaker=self.renamed.get(listed.speaker, listed.speaker))
            for key in EDITABLE:
                correction = self.corrections.get((row_id, key))
                if correction and correction.was == getattr(clip, key):
                    clip = clip._replace(**{key: correction.value})
                elif row_id not in undecided:
                    outdated.add((row_id, key))
            edited[row_id] = clip
        return edited, self.but(corrections=without(self.corrections, outdated))


NOTHING = Content({}, {}, {}, {})


class Purging(NamedTuple):
    ids: frozenset[str]
    spared: frozenset[tuple[str, str]] = frozenset()  # One of the ids, with a recording that stays under another.
    aliases: frozenset[tuple[str, str]] = frozenset()  # Another id, with one of their recordings.

    def covers(self, take):
        return take in self.aliases or (take[0] in self.ids and take not in self.spared)


@dataclass(frozen=True)
class State:
    """The versions that are kept, and the tags. With no version, there is no dataset."""

    versions: dict[int, Content] = field(default_factory=dict)
    tags: dict[str, int] = field(default_factory=dict)
    purging: Purging | None = None  # One that was killed.

    @property
    def visible(self):
        versions = {number: content.visible for number, content in self.versions.items()}
        return self.but(versions=versions, purging=self.purging and Purging(self.purging.ids))

    @property
    def number(self):
        return max(self.versions, default=0)

    @property
    def current(self):
        return self.versions.get(self.number)

    def but(self, **changes):
        return dataclasses.replace(self, **changes)

    def with_version(self, number, content):
        return self.but(versions=self.versions | {number: content})

    def after_commit(self, *contents):
        """The states that a commit of any of these can leave.

        Equal content may still be a new version, as the model knows nothing of shards and of speakers' ids.
        """
        states = [self.with_version(self.number + 1, content) for content in contents]
        return [*states, self] if self.current in contents else states

    def keeping(self, numbers):
        return self.but(versions={number: self.versions[number] for number in sorted(numbers)})


RELEASED = Content(
    clips={row_id: clip_of(row_id) for row_id in ROWS if row_id not in TOO_SHORT},
    in_shards={"mel": 6, "tokens": None},
    layers={"mulaw": 8, "energy": None},
    rejects=dict.fromkeys(TOO_SHORT, "too short"),
)
"""The dataset of format 1 in RELEASE / "grown"."""
