"""The commands that read a corpus."""

from dataclasses import dataclass
from pathlib import Path

import shardtts
from tests.building.model import (
    MISSING,
    NOTHING,
    RECIPE,
    SETTINGS,
    Clip,
    subsets,
    without,
)
from tests.building.model_commands.base import Command
from tests.building.model_commands.corpus import IDS, draw_clips, utterances


def overrides(fields):
    return {f"{name}.{SETTINGS[name][0]}": value for name, value in fields.items() if value is not None}


def draw_fields(random, count):
    return {name: random.choice(SETTINGS[name][1]) for name in random.sample(sorted(SETTINGS), count)}


def _draw_corpus(random, bench):
    """Its clips, and the listing that has them, or None if a program gives them."""
    if random.random() < 0.4:
        return draw_clips(random, IDS), None
    listing = random.choice(sorted(bench.listings))
    return bench.listings[listing], listing


def _draw_limit(random):
    return random.choice([1, 1, 1, 0.1])


def _rejects_of(clips):
    return {row_id: clip.flaw for row_id, clip in clips.items() if clip.flaw}


def _are_too_many(rejects, clips, limit, listed=None):
    """Removed clips are among the `listed` ones, and count as good."""
    return len(rejects) == len(clips) or len(rejects) > limit * len(listed or clips)


def _repeat_too_much(added, earlier, limit):
    recordings = {clip.audio for clip in earlier.values()}
    return sum(clip.audio in recordings for clip in added.values()) > limit * len(added)


def _inputs_of(clips):
    """All that the fields are made from."""
    return {(row_id, clip.text, clip.audio) for row_id, clip in clips.items()}


@dataclass(frozen=True)
class Pack(Command):
    clips: dict[str, Clip]
    fields: dict[str, int | None]
    shard_seconds: float = 60
    max_rejected: float = 1
    listing: Path | None = None
    needs_dataset = False

    @classmethod
    def draw(cls, random, bench):
        (clips, listing), current = _draw_corpus(random, bench), bench.state.current
        if current and not listing and random.random() < 0.6:  # Only then must the layers be kept.
            kept = random.sample(sorted(current.clips), random.randint(1, min(5, len(current.clips))))
            clips = {row_id: current.clips[row_id] for row_id in sorted(kept)}
        fields = draw_fields(random, random.randint(0, 2))
        return cls(clips, fields, random.choice([1, 60]), _draw_limit(random), listing)

    def run(self, url, part=None):
        return shardtts.pack_corpus(
            self.listing or utterances(self.clips),
            url,
            RECIPE,
            fields=["audio", *self.fields],
            overrides=overrides(self.fields),
            val=0,
            shard_hours=self.shard_seconds / 3600,
            max_rejected=self.max_rejected,
            part=part,
            workers=0,
        )

    def outcomes(self, state):
        clips, before = (state.current or NOTHING).taking_in(self.clips)
        rejects = _rejects_of(clips)
        if _are_too_many(rejects, clips, self.max_rejected, self.clips):
            return []
        packed = before.but(clips=without(clips, rejects), shelved={}, in_shards=self.fields, rejects=rejects)
        packed = packed.but(sources=(self.listing,) if self.listing else (), has_all_sources=bool(self.listing))
        layers = without(before.layers, self.fields)
        if _inputs_of(packed.clips) <= _inputs_of(before.clips):
            return state.after_commit(packed.but(layers=layers))
        # A layer is kept if earlier work, even a killed command's, happens to have all of its values.
        return state.after_commit(*(packed.but(layers=without(layers, lost)) for lost in subsets(layers)))


class PackPart(Pack):
    commits = False

    def run(self, url):
        return super().run(url, part="0/2")

    def outcomes(self, state):
        clips, _ = (state.current or NOTHING).taking_in(self.clips)
        return [state] if clips else []


@dataclass(frozen=True)
class Append(Command):
    clips: dict[str, Clip]
    max_rejected: float = 1
    listing: Path | None = None

    @classmethod
    def draw(cls, random, bench):
        clips, listing = _draw_corpus(random, bench)
        return cls(clips, _draw_limit(random), listing)

    def run(self, url):
        options = {"shard_hours": 1 / 3600, "max_rejected": self.max_rejected, "workers": 0}
        return shardtts.pack_corpus(self.listing or utterances(self.clips), url, append=True, val=0, **options)

    def outcomes(self, state):
        clips, before = state.current.taking_in(self.clips, undecided=state.current.clips)
        if not clips:
            return [state]
        rejects = _rejects_of(clips)
        for row_id, clip in clips.items():
            known = before.clips.get(row_id, clip)
            if known != (clip._replace(audio=known.audio) if clip.flaw else clip):
                rejects[row_id] = "duplicate id"
        added, limit = without(clips, {*rejects, *before.clips}), self.max_rejected
        if _are_too_many(rejects, clips, limit, self.clips) or _repeat_too_much(added, before.rows, limit):
            return []
        after = before.but(clips=before.clips | added, rejects=without(before.rejects, clips) | rejects)
        if added and not self.listing:
            return state.after_commit(after.but(has_all_sources=False))
        if not self.listing or self.listing in after.sources:
            return state.after_commit(after)
        remembering = after.but(sources=(*after.sources, self.listing))
        if added:
            return state.after_commit(remembering)
        # A dataset that lacks sources learns of this one, unless that alone would upgrade it from format 1.
        return state.after_commit(after) if before.has_all_sources else state.after_commit(after, remembering)


@dataclass(frozen=True)
class Update(Command):
    listings: dict[Path, dict[str, Clip]]  # As they are now.
    max_rejected: float = 1
    given: Path | None = None  # In the place of the one source, or of none.

    @classmethod
    def draw(cls, random, bench):
        is_given = random.random() < (0.1 if bench.state.current.sources else 0.9)
        return cls(bench.listings, _draw_limit(random), random.choice(sorted(bench.listings)) if is_given else None)

    def run(self, url):
        return shardtts.update(url, self.given or (), max_rejected=self.max_rejected, workers=0)

    def outcomes(self, state):
        sources = (self.given,) if self.given else state.current.sources
        if not sources or len(sources) < len(state.current.sources):
            return []
        if any(all(clip.audio == MISSING for clip in self.listings[source].values()) for source in sources):
            return []  # It may be on a disk that is not mounted.
        listed = {row_id: clip for source in sources for row_id, clip in self.listings[source].items()}
        clips, before = state.current.taking_in(listed)
        rejects = _rejects_of(clips)
        taken = without(clips, rejects)
        # Rows that no source lists are lost, unless they may have come from a program.
        has_all_sources = before.has_all_sources or before.rows.keys() <= listed.keys()
        unlisted = {} if has_all_sources else without(before.clips, listed)
        new = {
            key: clip for key, clip in taken.items() if key not in before.clips or before.clips[key].audio != clip.audio
        }
        earlier, limit = unlisted | before.shelved | without(taken, new), self.max_rejected
        if _are_too_many(rejects, clips, limit, listed) or _repeat_too_much(new, earlier, limit):
            return []
        rejects = rejects if has_all_sources else without(before.rejects, clips) | rejects
        after = before.but(clips=unlisted | taken, rejects=rejects, sources=sources, has_all_sources=has_all_sources)
        return state.after_commit(after)


@dataclass(frozen=True)
class Precompute(Command):
    """A tool that is run ahead of `pack`."""

    clips: dict[str, Clip]
    name: str
    setting: int | None
    needs_dataset = False
    commits = False

    @classmethod
    def draw(cls, random, bench):
        return cls(draw_clips(random, IDS), *draw_fields(random, 1).popitem())

    def run(self, url):
        options = {"overrides": overrides({self.name: self.setting}), "max_rejected": 1, "workers": 0}
        return shardtts.precompute_field(self.name, utterances(self.clips), url, RECIPE, **options)

    def outcomes(self, state):
        return [] if _are_too_many(_rejects_of(self.clips), self.clips, 1) else [state]
