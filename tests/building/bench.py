"""Runs commands on a real dataset, alone, killed or two at once, and holds what they leave against the model."""

import functools
import io
import itertools
import shutil
import tarfile
import tempfile
from collections import Counter

import numpy as np
import pytest
import soundfile

import shardtts
from shardtts.audio.dsp.quality import Quality
from shardtts.building.output.destination import content_files
from shardtts.building.plan.recipes.matching import Given
from shardtts.format import names
from shardtts.format.edit_log import removed_ids
from shardtts.format.manifest import NotADatasetError
from shardtts.format.rejects import rejects_of
from shardtts.maintenance.copy import copy_dataset
from shardtts.maintenance.mend import mend_dataset
from shardtts.maintenance.purging.doomed import read_doomed
from shardtts.maintenance.verify import find_damage
from shardtts.reading.dataset import DatasetReader
from shardtts.reading.packed import Packed
from shardtts.storage import open_store
from tests.building.actors import Ended
from tests.building.model import OTHER_TEXT, RELEASE, RELEASED, ROWS, SETTINGS, Clip, Content, Purging, State, clip_of
from tests.building.model_commands import Pack, Purge
from tests.building.model_commands.base import IN_PROCESS
from tests.building.model_commands.corpus import write_listing

LONG_SECONDS = 60  # A holder of the lock that stalls for so long is taken for killed.


class Bench:
    def __init__(self, url, folder, start):
        self.url, self.store, self._folder, self._start = str(url), open_store(url), folder, start
        self.states = [State()]
        """Those that the dataset may be in. They look alike, and only later commands can tell them apart."""
        self.listings = {}
        """The clips of the corpora on disk, by folder."""
        self.manifest = None
        self.are_copies_fresh = True
        """False from a kill until the next command that commits."""
        self.backups = []
        self.counts = Counter()
        self._orders = {}

    @property
    def state(self):
        return self.states[0]

    def write_listing(self, name, clips):
        write_listing(self._folder / name, clips)
        self.listings = self.listings | {self._folder / name: clips}

    def begin_with_format_1(self):
        folder = shutil.copytree(RELEASE / "grown", self._folder / "released")
        for path in sorted(folder.rglob("*.*")):
            self.store.publish(path, path.relative_to(folder).as_posix())
        self.expect([State({1: RELEASED})])

    def back_up(self):
        """Unless it is uncertain what the copy would hold."""
        if any(state.current != self.state.current for state in self.states):
            return
        folder = self._folder / f"backup-{len(self.backups)}"
        copy_dataset(self.url, folder)
        self.backups.append((folder, self.state.current))

    def start(self, command):
        return self._start(command.run, self.url)

    def attempt(self, command):
        """To its end, in this process."""
        try:
            return Ended(result=command.run(self.url))
        except shardtts.Error as error:
            return Ended(refusal=str(error))

    def run(self, command):
        ended = self.attempt(command)
        self.judge((command, ended))
        return ended

    def mend(self):
        mend_dataset(self.url, [], Given(), None, IN_PROCESS)

    def holds_lock(self, actor):
        return names.LOCK in self.store.entries() and f"-{actor.pid} " in self.store.read(names.LOCK).decode()

    def run_twice(self, command):
        self.run(command)
        before = self.state.visible
        self.run(command)
        assert self.state.visible == before, "the second run changed something"

    def kill(self, command, actor):
        """Wherever the actor stands. If it has ended, it is judged as any other run."""
        if actor.ended:
            self.judge((command, actor.ended))
            return
        self.counts["kills"] += 1
        self.are_copies_fresh = False
        actor.kill()
        if not self.state.versions and self.store.entries(names.VERSIONS) and not self._has_manifest():
            # The first version without its manifest is no different from a dataset that has lost its manifest.
            with pytest.raises(shardtts.DamageError, match="To recover it from version 1"):
                Packed(self.url)
            self.mend()
        self.judge((command, None))

    def judge(self, *runs):
        """Each is a command and how it `Ended`, or None if it was killed. They must be as if they had run in turn."""
        allowed = []
        for order in itertools.permutations(runs):
            states = self.states
            for command, ended in order:
                states = [after for state in states for after in _outcomes(command, ended, state, len(runs) > 1)]
            allowed += states
        assert allowed, f"the model disagrees on what is refused: {runs}"
        finished = [(command, ended) for command, ended in runs if ended and ended.refusal is None]
        self.counts["refused"] += sum(ended.refusal is not None for _, ended in runs if ended)
        self.are_copies_fresh |= any(command.commits for command, _ in finished)
        self.expect(allowed)
        reported = [ended.result.version for command, ended in finished if command.commits]
        if len(reported) == len(runs):
            assert max(reported) == self.state.number
        purged = {row_id for command, _ in finished if isinstance(command, Purge) for row_id in command.ids}
        purged -= {row_id for content in self.state.versions.values() for row_id in content.rows}  # Other recordings.
        if purged and all(isinstance(command, Purge) for command, _ in runs):  # Another may have packed them again.
            assert not purged & self._ids_in_tars()

    def expect(self, allowed):
        """The dataset opens, verifies, agrees with its rejects, and all its versions are as in one of these states."""
        found = self._read_state()
        self.states = []
        for state in allowed:
            if state.visible == found and state not in self.states:
                self.states.append(state)
        assert self.states, "\n".join(["", *(_difference(found, state.visible) for state in allowed)])

    def _ids_in_tars(self):
        ids = set()
        for name in content_files(self.store):
            if name.endswith(".tar"):
                with tarfile.open(fileobj=io.BytesIO(self.store.read(name))) as tar:
                    ids.update(member.partition(".")[0] for member in tar.getnames())
        return ids

    def _has_manifest(self):
        return names.MANIFEST in self.store.entries()

    def _read_state(self):
        try:
            packed = Packed(self.url)
        except NotADatasetError:
            return State()
        self.manifest = packed.manifest
        doomed = read_doomed(self.store)
        # A purge replaces the current version's file, and then the manifest.
        assert [fault for fault in find_damage(packed) if not (doomed and fault.name == names.MANIFEST)] == []
        if self.are_copies_fresh and self.manifest.format_version > 1:
            for layer in [None, *self.manifest.layers]:
                file = self.manifest.holder(layer).rejects
                listed = self.store.read(file.path) if file else b""
                assert self.store.read(names.in_layer(layer, names.REJECTED)) == listed, f"the copy for {layer}"
        log = shardtts.versions(self.url)
        assert log[-1].number == self.manifest.version.number
        tags = {tag: version.number for version in log for tag in version.tags}
        contents = {version.number: self._read_content(version.number) for version in log}
        return State(contents, tags, doomed and Purging(doomed.ids))

    def _read_content(self, number):
        data = DatasetReader(self.url, version=number)
        manifest = data._packed.manifest
        first_order = self._orders.setdefault(number, data.ids)  # A purge may have thinned it since.
        assert [row_id for row_id in first_order if row_id in data] == data.ids, f"version {number} has changed"
        settings = {name: manifest.recipe[name].get(SETTINGS[name][0]) for name in SETTINGS if name in manifest.fields}
        clips = {}
        for item in data:
            recording = _recordings()[_as_int16(item["audio"])]
            clips[item["id"]] = clip = Clip(item["text"], recording, item["speaker"], item["labels"].get("mood"))
            assert item["speaker_id"] == data.speakers[clip.speaker]
            assert item["labels"].get("snr") == ROWS[item["id"]].get("snr")
            for name, setting in settings.items():
                expected = _values(name, setting)[clip.text if name == "tokens" else clip.audio]
                found = _value_of(item, name)
                assert found.shape == expected.shape, (number, item["id"], name)
                assert np.allclose(found, expected, atol=1e-3), (number, item["id"], name)
        rejects = list(rejects_of(self.store, manifest, None))
        assert (len(clips), len({entry.id for entry in rejects})) == (len(data), len(rejects)), "an id is there twice"
        return Content(
            clips,
            in_shards={name: setting for name, setting in settings.items() if name not in manifest.layers},
            layers={name: settings[name] for name in manifest.layers},
            rejects={entry.id: str(entry.kind) for entry in rejects},
            removed=frozenset(removed_ids(self.store, manifest.edits.log)),
        )


def _outcomes(command, ended, state, has_company):
    if command.needs_dataset and not state.versions:
        return [] if ended and ended.refusal is None else [state]
    if ended is None:
        return command.outcomes_if_killed(state)
    if ended.refusal is None:
        return command.outcomes(state)
    return command.outcomes_if_turned_away(state) if has_company else command.outcomes_if_refused(state)


def _difference(found, allowed):
    """Only the parts that differ, as a whole state fills pages."""

    def parts(state):
        versions = {(number, key): part for number, each in state.versions.items() for key, part in vars(each).items()}
        return {"versions": list(state.versions), "tags": state.tags, "purging": state.purging} | versions

    ours, theirs = parts(found), parts(allowed)
    differing = (key for key in ours if key in theirs and ours[key] != theirs[key])
    return "one way:" + "".join(f"\n  {key}: found {ours[key]}, allowed {theirs[key]}" for key in differing)


def _value_of(item, name):
    """Scores are read by their own names, from the table."""
    return np.concatenate([item[score] for score in Quality._fields]) if name == "score_signal" else item[name]


def _as_int16(audio):
    return np.round(audio * 32768).astype(np.int16).tobytes()


@functools.cache
def _recordings():
    return {_as_int16(soundfile.read(row["audio"])[0]): row_id for row_id, row in ROWS.items()}


@functools.cache
def _values(name, setting):
    """By recording and by text, from one plain `pack` into an empty folder, where nothing can be mixed up."""
    clips = {row_id: clip_of(row_id)._replace(audio="a00" if name == "tokens" else row_id) for row_id in ROWS}
    texts = clips | {"a00": clip_of("a00")._replace(text=OTHER_TEXT)}
    values = {}
    for corpus in [clips, texts] if name == "tokens" else [clips]:
        with tempfile.TemporaryDirectory() as folder:
            Pack(corpus, {name: setting}).run(folder)
            values |= {item[key]: _value_of(item, name) for item in DatasetReader(folder) for key in ("id", "text")}
    return values
