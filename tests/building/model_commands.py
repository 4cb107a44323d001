"""The commands that the model-based test draws. To add one, write a class like these and list it in `COMMANDS`."""

import itertools
import tempfile
from dataclasses import dataclass
from pathlib import Path

import shardtts
from shardtts.building.commands.rewrite import drop_field, merge_layers
from shardtts.building.options import RunOptions
from shardtts.building.plan.matching import Given
from shardtts.format import names
from shardtts.maintenance.clean import clean_up
from shardtts.maintenance.copy import copy_dataset
from shardtts.maintenance.mend import mend_dataset
from shardtts.storage import open_store
from tests.building.model import MISSING, OTHER_TEXT, RECIPE, ROWS, SETTINGS, Clip, Content, State, clip_of

IN_PROCESS = RunOptions(workers=0)
_IDS = ["a00", "a01", "a02", "a03", "a04", "a05", "a06", "b00", "b01"]  # Few, so that commands often meet again.
_TAGS = ["best", "old"]


class Command:
    needs_dataset = True
    commits = True
    """Whether it leaves each rejected.jsonl up to date."""
    may_be_turned_away = False
    """Whether it may be refused merely because another command is running."""

    @classmethod
    def draw(cls, random, bench):
        """One with arguments that mostly suit `bench.state`. None if there can be none now."""
        return cls()

    def run(self, url):
        raise NotImplementedError

    def outcomes(self, state):
        """Every state that it may leave. Empty if it must be refused."""
        raise NotImplementedError

    def outcomes_if_killed(self, state):
        return [state, *self.outcomes(state)]


def utterances(clips):
    return [
        shardtts.Utterance(
            id=row_id,
            audio=ROWS[clip.audio]["audio"] if clip.audio != MISSING else RECIPE.with_name("missing.wav"),
            text=clip.text,
            speaker=ROWS[row_id]["speaker"],
            language=ROWS[row_id]["language"],
            labels={name: ROWS[row_id][name] for name in ("mood", "snr") if name in ROWS[row_id]},
        )
        for row_id, clip in clips.items()
    ]


def overrides(fields):
    return {f"{name}.{SETTINGS[name][0]}": value for name, value in fields.items() if value is not None}


def _draw_clips(random, ids):
    def draw(row_id):
        clip = clip_of(row_id)
        variants = [clip._replace(text=OTHER_TEXT), clip._replace(audio="b09"), clip._replace(audio=MISSING)]
        return random.choice(variants) if random.random() < 0.2 else clip

    return {row_id: draw(row_id) for row_id in sorted(random.sample(ids, random.randint(1, min(5, len(ids)))))}


def _draw_fields(random, count):
    return {name: random.choice(SETTINGS[name][1]) for name in random.sample(sorted(SETTINGS), count)}


def _draw_limit(random):
    return random.choice([1, 1, 1, 0.1])


def _draw_version(random, state):
    """Now and then one that was cleaned away, or is still to come."""
    return random.choice([*state.versions, *state.tags, random.randint(1, state.number + 1)])


def _number_of(version, state):
    number = state.tags.get(version, version)
    return number if number in state.versions else None


def _rejects_of(clips):
    return {row_id: clip.flaw for row_id, clip in clips.items() if clip.flaw}


def _are_too_many(rejects, clips, limit):
    return len(rejects) == len(clips) or len(rejects) > limit * len(clips)


def _without(entries, keys):
    return {key: value for key, value in entries.items() if key not in keys}


def _subsets(items):
    return [subset for size in range(len(items) + 1) for subset in itertools.combinations(items, size)]


@dataclass(frozen=True)
class Pack(Command):
    clips: dict[str, Clip]
    fields: dict[str, int | None]
    shard_seconds: float = 60
    max_rejected: float = 1
    needs_dataset = False

    @classmethod
    def draw(cls, random, bench):
        clips, current = _draw_clips(random, _IDS), bench.state.current
        if current and random.random() < 0.4:  # Only then must the layers be kept.
            clips = {row_id: current.clips[row_id] for row_id in _draw_clips(random, sorted(current.clips))}
        return cls(clips, _draw_fields(random, random.randint(0, 2)), random.choice([1, 60]), _draw_limit(random))

    def run(self, url, part=None):
        return shardtts.pack_corpus(
            utterances(self.clips),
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
        rejects = _rejects_of(self.clips)
        if _are_too_many(rejects, self.clips, self.max_rejected):
            return []
        packed = Content(_without(self.clips, rejects), self.fields, {}, rejects)
        if state.current is None:
            return state.after_commit(packed)
        layers = _without(state.current.layers, self.fields)
        if packed.clips.items() <= state.current.clips.items():
            return state.after_commit(packed.but(layers=layers))
        # A layer is kept if earlier work, even a killed command's, happens to have all of its values.
        return state.after_commit(*(packed.but(layers=_without(layers, lost)) for lost in _subsets(layers)))


class PackPart(Pack):
    commits = False

    def run(self, url):
        return super().run(url, part="0/2")

    def outcomes(self, state):
        return [state]


@dataclass(frozen=True)
class Append(Command):
    clips: dict[str, Clip]
    max_rejected: float = 1

    @classmethod
    def draw(cls, random, bench):
        return cls(_draw_clips(random, _IDS), _draw_limit(random))

    def run(self, url):
        options = {"shard_hours": 1 / 3600, "max_rejected": self.max_rejected, "workers": 0}
        return shardtts.pack_corpus(utterances(self.clips), url, append=True, val=0, **options)

    def outcomes(self, state):
        before, rejects = state.current, _rejects_of(self.clips)
        for row_id, clip in self.clips.items():
            known = before.clips.get(row_id, clip)
            if known.text != clip.text or (known.audio != clip.audio and not clip.flaw):
                rejects[row_id] = "duplicate id"
        added = _without(self.clips, {*rejects, *before.clips})
        recordings = {clip.audio for clip in before.clips.values()}
        repeats = [clip for clip in added.values() if clip.audio in recordings]
        if _are_too_many(rejects, self.clips, self.max_rejected) or len(repeats) > self.max_rejected * len(added):
            return []
        listed = _without(before.rejects, self.clips) | rejects
        return state.after_commit(before.but(clips=before.clips | added, rejects=listed))


@dataclass(frozen=True)
class AddField(Command):
    name: str
    setting: int | None

    @classmethod
    def draw(cls, random, bench):
        return cls(*_draw_fields(random, 1).popitem())

    def run(self, url):
        return shardtts.add_field(self.name, url, RECIPE, overrides=overrides({self.name: self.setting}), workers=0)

    def outcomes(self, state):
        before = state.current
        if self.name in before.in_shards:
            return [state] if before.in_shards[self.name] == self.setting else []
        return state.after_commit(before.but(layers=before.layers | {self.name: self.setting}))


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
        return cls(_draw_clips(random, _IDS), *_draw_fields(random, 1).popitem())

    def run(self, url):
        options = {"overrides": overrides({self.name: self.setting}), "max_rejected": 1, "workers": 0}
        return shardtts.precompute_field(self.name, utterances(self.clips), url, RECIPE, **options)

    def outcomes(self, state):
        return [] if _are_too_many(_rejects_of(self.clips), self.clips, 1) else [state]


@dataclass(frozen=True)
class Merge(Command):
    def run(self, url):
        return merge_layers(url, None, IN_PROCESS)

    def outcomes(self, state):
        before = state.current
        return state.after_commit(before.but(in_shards=before.fields, layers={})) if before.layers else [state]


@dataclass(frozen=True)
class Drop(Command):
    name: str

    @classmethod
    def draw(cls, random, bench):
        return cls(random.choice([*sorted(bench.state.current.fields), "mel"]))

    def run(self, url):
        return drop_field(url, self.name, IN_PROCESS)

    def outcomes(self, state):
        before = state.current
        if self.name not in before.fields:
            return []
        in_shards, layers = _without(before.in_shards, [self.name]), _without(before.layers, [self.name])
        return state.after_commit(before.but(in_shards=in_shards, layers=layers))


@dataclass(frozen=True)
class CopyOnto(Command):
    """From a copy that was taken earlier, whose version may have been cleaned away since."""

    backup: Path
    content: Content

    @classmethod
    def draw(cls, random, bench):
        return cls(*random.choice(bench.backups)) if bench.backups else None

    def run(self, url):
        return copy_dataset(self.backup, url)

    def outcomes(self, state):
        return state.after_commit(self.content)


@dataclass(frozen=True)
class Restore(Command):
    version: int | str

    @classmethod
    def draw(cls, random, bench):
        return cls(_draw_version(random, bench.state))

    def run(self, url):
        return shardtts.restore(url, self.version)

    def outcomes(self, state):
        number = _number_of(self.version, state)
        if number == state.number:
            return [state]
        return state.after_commit(state.versions[number]) if number else []


@dataclass(frozen=True)
class Tag(Command):
    name: str
    version: int | str | None = None
    commits = False

    @classmethod
    def draw(cls, random, bench):
        return cls(random.choice(_TAGS), random.choice([None, _draw_version(random, bench.state)]))

    def run(self, url):
        return shardtts.tag(url, self.name, self.version)

    def outcomes(self, state):
        number = _number_of(self.version or state.number, state)
        if number is None or state.tags.get(self.name, number) != number:
            return []
        return [State(state.versions, state.tags | {self.name: number})]


@dataclass(frozen=True)
class Untag(Command):
    name: str
    commits = False

    @classmethod
    def draw(cls, random, bench):
        return cls(random.choice(sorted(bench.state.tags))) if bench.state.tags else None

    def run(self, url):
        return shardtts.tag(url, self.name, delete=True)

    def outcomes(self, state):
        return [State(state.versions, _without(state.tags, [self.name]))] if self.name in state.tags else []


@dataclass(frozen=True)
class Clean(Command):
    commits = False
    may_be_turned_away = True

    def run(self, url):
        return clean_up(open_store(url), _say_nothing)

    def outcomes(self, state):
        return [state.keeping({state.number, *state.tags.values()})]

    def outcomes_if_killed(self, state):
        """The oldest versions go first."""
        spared = {state.number, *state.tags.values()}
        return [state.keeping(spared | {n for n in state.versions if n >= oldest}) for oldest in state.versions]


def _say_nothing(cleaning):
    pass


@dataclass(frozen=True)
class Mend(Command):
    """The bench deletes `lost` first."""

    lost: str
    clips: dict[str, Clip]

    @classmethod
    def draw(cls, random, bench):
        manifest, files = bench.manifest, [*bench.manifest.file_sizes()]
        files += [names.index_name(name) for name in files if name.endswith(".tar")]
        if not bench.are_copies_fresh and manifest.rejects:  # It is mended from its copy.
            files.remove(manifest.rejects.path)
        if manifest.format_version > 1:
            files.append(names.version_name(bench.state.number))
            # Without the manifest, a killed command's version cannot be told from the current one, and would win.
            if names.version_name(bench.state.number + 1) not in bench.store.entries(names.VERSIONS):
                files.append(names.MANIFEST)
        return cls(random.choice(sorted(files)), bench.state.current.clips)

    def run(self, url):
        return mend_dataset(url, [utterances(self.clips)], Given(), None, IN_PROCESS)

    def outcomes(self, state):
        return [state]


COMMANDS = {Pack: 4, PackPart: 1, Append: 4, AddField: 4, Precompute: 1, Merge: 1, Drop: 2}
COMMANDS |= {CopyOnto: 2, Restore: 2, Tag: 2, Untag: 1, Clean: 3, Mend: 2}
"""With how often each is drawn."""


def warm_up():
    """So that what commands import on first use is imported."""
    with tempfile.TemporaryDirectory() as folder:
        Pack({"a00": clip_of("a00")}, {name: values[0] for name, (_, values) in SETTINGS.items()}).run(folder)
