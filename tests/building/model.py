"""What a dataset is, as far as a user can tell. Nothing here calls shardtts."""

import dataclasses
from dataclasses import dataclass, field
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

SETTINGS = {"mel": ("bands", [6, 4]), "mulaw": ("bits", [8, 6]), "energy": (None, [None]), "tokens": (None, [None])}
"""The fields beside the audio, each with a recipe key that is varied and its values."""


class Clip(NamedTuple):
    text: str
    audio: str  # The key of the row whose recording it has, or MISSING.

    @property
    def flaw(self):
        """The kind of reject that it becomes, if any."""
        if self.audio == MISSING:
            return "missing audio"
        return "too short" if self.audio in TOO_SHORT else None


def clip_of(row_id):
    return Clip(ROWS[row_id]["text"], row_id)


@dataclass(frozen=True)
class Content:
    """One version."""

    clips: dict[str, Clip]
    in_shards: dict[str, int | None]  # Fields, with their settings.
    layers: dict[str, int | None]
    rejects: dict[str, str]  # Kinds, by id.

    @property
    def fields(self):
        return self.in_shards | self.layers

    def but(self, **changes):
        return dataclasses.replace(self, **changes)


@dataclass(frozen=True)
class State:
    """The versions that are kept, and the tags. With no version, there is no dataset."""

    versions: dict[int, Content] = field(default_factory=dict)
    tags: dict[str, int] = field(default_factory=dict)

    @property
    def number(self):
        return max(self.versions, default=0)

    @property
    def current(self):
        return self.versions.get(self.number)

    def after_commit(self, *contents):
        """The states that a commit of any of these can leave.

        Equal content may still be a new version, as the model knows nothing of shards and of speakers' ids.
        """
        states = [State(self.versions | {self.number + 1: content}, self.tags) for content in contents]
        return [*states, self] if self.current in contents else states

    def keeping(self, numbers):
        return State({number: self.versions[number] for number in numbers}, self.tags)


RELEASED = Content(
    clips={row_id: clip_of(row_id) for row_id in ROWS if row_id not in TOO_SHORT},
    in_shards={"mel": 6, "tokens": None},
    layers={"mulaw": 8, "energy": None},
    rejects=dict.fromkeys(TOO_SHORT, "too short"),
)
"""The dataset of format 1 in RELEASE / "grown"."""
