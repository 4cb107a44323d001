"""The commands that deal with versions and files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import shardtts
from shardtts.building.plan.recipes.matching import Given
from shardtts.format import names
from shardtts.maintenance.clean import clean_up
from shardtts.maintenance.copy import copy_dataset
from shardtts.maintenance.mend import mend_dataset
from shardtts.reading.packed import Packed
from shardtts.storage import open_store
from tests.building.model import (
    Clip,
    Content,
    without,
)
from tests.building.model_commands.base import IN_PROCESS, Command
from tests.building.model_commands.corpus import utterances

_TAGS = ["best", "old"]


def _draw_version(random, state):
    """Now and then one that was cleaned away, or is still to come."""
    return random.choice([*state.versions, *state.tags, random.randint(1, state.number + 1)])


def _number_of(version, state):
    number = state.tags.get(version, version)
    return number if number in state.versions else None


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
        return [state.but(tags=state.tags | {self.name: number})]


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
        return [state.but(tags=without(state.tags, [self.name]))] if self.name in state.tags else []


@dataclass(frozen=True)
class Clean(Command):
    commits = False

    def run(self, url):
        return clean_up(open_store(url), _say_nothing)

    def outcomes(self, state):
        return [state.keeping({state.number, *state.tags.values()})]

    def outcomes_if_killed(self, state):
        """The oldest versions go first."""
        spared = {state.number, *state.tags.values()}
        return [state.keeping(spared | {n for n in state.versions if n >= oldest}) for oldest in state.versions]

    def outcomes_if_refused(self, state):
        """A purge that was killed may have left the manifest behind its version's file."""
        return [state] if state.purging else []

    def outcomes_if_turned_away(self, state):
        return [state]


def _say_nothing(cleaning):
    pass


@dataclass(frozen=True)
class Mend(Command):
    """The bench deletes `lost` first."""

    lost: str
    clips: dict[str, Clip]

    @classmethod
    def draw(cls, random, bench):
        manifest = bench.manifest
        decisions = [*manifest.edits.log, *(patch.table for patch in manifest.patches.values())]
        files = [*without(manifest.file_sizes(), [file.path for file in decisions])]  # Those cannot be computed.
        files += [names.index_name(name) for name in files if name.endswith(".tar")]
        superseded = _shards_with_superseded_rows(Packed(bench.url))
        files = [name for name in files if name not in superseded]
        if not bench.are_copies_fresh and manifest.rejects:  # It is mended from its copy.
            files.remove(manifest.rejects.path)
        if manifest.format_version > 1:
            files.append(names.version_name(bench.state.number))
            # Without the manifest, a killed command's version cannot be told from the current one, and would win.
            if names.version_name(bench.state.number + 1) not in bench.store.entries(names.VERSIONS):
                files.append(names.MANIFEST)
        return cls(random.choice(sorted(files)), bench.state.current.rows)

    def run(self, url):
        return mend_dataset(url, [utterances(self.clips)], Given(), None, IN_PROCESS)

    def outcomes(self, state):
        return [state]


def _shards_with_superseded_rows(packed):
    """A known limit: `mend` needs those rows too, though `update` dropped them because the corpus had changed."""
    positions = packed.shards_of(np.flatnonzero(~(packed.kept | packed.removed)))
    return {packed.manifest.shards[position].path for position in positions}
