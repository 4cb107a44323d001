"""The commands that correct and remove utterances."""

import warnings
from dataclasses import dataclass

import shardtts
from tests.building.model import EDITABLE, OTHER_AUDIO, OTHER_TEXT, Correction, Purging, clip_of, subsets, without
from tests.building.model_commands.base import Command
from tests.building.model_commands.corpus import IDS

_SPEAKERS = ["ana", "bo", "cy", "eve"]


def _draw_ids(random, content, most):
    """Mostly ones that it has, or had."""
    known = [row_id for row_id in IDS if row_id in content.rows or row_id in content.removed]
    ids = known if known and random.random() < 0.9 else IDS
    return sorted(random.sample(ids, random.randint(1, min(most, len(ids)))))


def _draw_values(random, row_id, content):
    own = clip_of(row_id)
    choices = {"text": [OTHER_TEXT, "Red.", own.text], "speaker": _SPEAKERS, "mood": ["sad", "glad", own.mood]}
    values = {key: random.choice(choices[key]) for key in EDITABLE if random.random() < 0.5}
    is_removed = row_id in content.removed
    return values | {"remove": not is_removed} if random.random() < (0.8 if is_removed else 0.15) else values


def _still_changes(corrections):
    return {key: correction for key, correction in corrections.items() if correction.was != correction.value}


def _remove(url, **arguments):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*not in the dataset")
        return shardtts.remove(url, **arguments)


@dataclass(frozen=True)
class Edit(Command):
    changes: dict[str, dict[str, str | bool]]  # By id: new values of EDITABLE, and `remove`.
    clears_mood: bool = False  # In those that are given none.

    @classmethod
    def draw(cls, random, bench):
        current = bench.state.current
        changes = {row_id: _draw_values(random, row_id, current) for row_id in _draw_ids(random, current, 3)}
        return cls(changes, random.random() < 0.2)

    def run(self, url):
        rows = [{"id": row_id, "mood": "", **values} for row_id, values in self.changes.items()]
        return shardtts.edit(url, rows, clear=["mood"] if self.clears_mood else [], workers=0)

    def outcomes(self, state):
        before = state.current
        if self.changes.keys() - before.rows.keys() - before.removed:
            return []
        rows, corrections, removed = before.rows, dict(before.corrections), set(before.removed)
        for row_id, given in self.changes.items():
            if "remove" in given:
                (removed.add if given["remove"] else removed.discard)(row_id)
            if row_id not in rows:  # It can only be asked back.
                continue
            values = ({"mood": None} if self.clears_mood else {}) | without(given, ["remove"])
            for key, value in values.items():
                earlier = corrections.get((row_id, key))
                corrections[row_id, key] = Correction(earlier.was if earlier else getattr(rows[row_id], key), value)
            rows[row_id] = rows[row_id]._replace(**values)
        after = before.with_rows(rows, removed).but(corrections=_still_changes(corrections))
        if after == before:
            return [state]
        return state.after_commit(after) if after.clips else []


@dataclass(frozen=True)
class RenameSpeaker(Command):
    old: str
    new: str

    @classmethod
    def draw(cls, random, bench):
        old = random.choice(sorted({clip.speaker for clip in bench.state.current.rows.values()}))
        return cls(old, random.choice([name for name in _SPEAKERS if name != old]))

    def run(self, url):
        return shardtts.edit(url, rename_speakers={self.old: self.new}, workers=0)

    def outcomes(self, state):
        before = state.current
        rows = {row_id: clip._replace(speaker=self._rename(clip.speaker)) for row_id, clip in before.rows.items()}
        corrections = {
            (row_id, key): Correction(*map(self._rename, correction)) if key == "speaker" else correction
            for (row_id, key), correction in before.corrections.items()
        }
        names = {listed: self._rename(name) for listed, name in ({self.old: self.old} | before.renamed).items()}
        renamed = {listed: name for listed, name in names.items() if listed != name}
        after = before.with_rows(rows, before.removed).but(corrections=_still_changes(corrections), renamed=renamed)
        return state.after_commit(after)

    def outcomes_if_refused(self, state):
        """The model does not know which names without an utterance the dataset remembers."""
        return [] if any(clip.speaker == self.old for clip in state.current.rows.values()) else [state]

    def _rename(self, speaker):
        return self.new if speaker == self.old else speaker


@dataclass(frozen=True)
class Remove(Command):
    ids: list[str]

    @classmethod
    def draw(cls, random, bench):
        return cls(_draw_ids(random, bench.state.current, 2))

    def run(self, url):
        return _remove(url, ids=self.ids)

    def outcomes(self, state):
        after = state.current.removing(self.ids)
        if after == state.current:
            return [state]
        return state.after_commit(after) if after.clips else []


@dataclass(frozen=True)
class RemoveWhere(Command):
    key: str  # The speaker or the mood.
    value: str
    keep: bool

    @classmethod
    def draw(cls, random, bench):
        key, (_, clip) = random.choice(["speaker", "mood"]), random.choice(sorted(bench.state.current.clips.items()))
        return cls(key, getattr(clip, key), random.random() < 0.3) if getattr(clip, key) else None

    def run(self, url):
        condition = {"speakers": [self.value]} if self.key == "speaker" else {"where": f"mood={self.value}"}
        return _remove(url, keep=self.keep, **condition)

    def outcomes(self, state):
        meeting = self._meeting(state)
        return Remove(list(without(state.current.clips, meeting) if self.keep else meeting)).outcomes(state)

    def outcomes_if_refused(self, state):
        """A name that no utterance has may be taken for a mistake."""
        return super().outcomes_if_refused(state) if self._meeting(state) else [state]

    def _meeting(self, state):
        return [row_id for row_id, clip in state.current.clips.items() if getattr(clip, self.key) == self.value]


@dataclass(frozen=True)
class Purge(Command):
    ids: list[str]

    @classmethod
    def draw(cls, random, bench):
        return cls(_draw_ids(random, bench.state.current, 2))

    def run(self, url):
        return _remove(url, ids=self.ids, purge=True)

    def outcomes(self, state):
        return [stages[-1] for stages in self._courses(self._ready(state))]

    def outcomes_if_killed(self, state):
        finishing = _stages(state, state.purging) if state.purging else []
        return [state, *finishing, *(stage for stages in self._courses(self._ready(state)) for stage in stages)]

    def outcomes_if_refused(self, state):
        return [] if self.outcomes(state) else [self._ready(state)]

    def outcomes_if_turned_away(self, state):
        return [state, self._ready(state)]

    @staticmethod
    def _ready(state):
        """After it has finished a purge that was killed, if it can."""
        return [state, *_stages(state, state.purging)][-1] if state.purging else state

    def _courses(self, state):
        """Any tar that is left may show that a recording had another id, and the model knows nothing of tars."""
        if state.purging:
            return []
        recordings = {*self.ids, *(OTHER_AUDIO[row_id] for row_id in self.ids)}
        in_versions = {(row_id, clip.audio) for each in state.versions.values() for row_id, clip in each.rows.items()}
        in_tars = {(audio, audio) for audio in recordings} | {
            take for take in OTHER_AUDIO.items() if take[1] in recordings
        }
        purgings = {self._purging(state, in_versions.union(some)) for some in subsets(sorted(in_tars - in_versions))}
        return list(filter(None, (_stages(state, purging) for purging in sorted(purgings, key=_spelt))))

    def _purging(self, state, takes):
        live = {row_id: clip.audio for row_id, clip in state.current.rows.items()}
        staying = without(live, self.ids)
        condemned = {live[row_id] for row_id in self.ids if row_id in live}
        own = {take for take in takes if take[0] in self.ids}
        spared = {take for take in own if take[0] in live and take[1] in set(staying.values()) - condemned}
        erased = {audio for _, audio in own - spared}
        aliases = {take for take in takes - own - staying.items() if take[1] in erased}
        return Purging(frozenset(self.ids), frozenset(spared), frozenset(aliases))


def _spelt(purging):
    return [sorted(part) for part in purging]


def _stages(state, purging):
    """The states that a purge goes through. None if it would leave nothing."""
    removed = state.current.removing(purging.ids)
    if not removed.clips:
        return []
    stages = [state.but(purging=purging)]

    def reach(stage):
        stages.append(stage)
        return stage

    now = stages[0]
    if removed != now.current:
        now = reach(now.with_version(now.number + 1, removed))
    now = reach(now.with_version(now.number, removed.purged_of(purging)))
    for number in sorted(now.versions)[:-1]:
        rest = now.versions[number].purged_of(purging)
        if rest.clips:
            now = reach(now.with_version(number, rest))
        else:
            now = reach(now.but(tags={name: tagged for name, tagged in now.tags.items() if tagged != number}))
            now = reach(now.keeping(now.versions.keys() - {number}))
    return [*stages, now.but(purging=None)]
