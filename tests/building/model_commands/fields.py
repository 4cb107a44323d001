"""The commands that add, move and drop fields."""

from dataclasses import dataclass

import shardtts
from shardtts.building.commands.rewrite import drop_field, merge_layers
from tests.building.model import (
    RECIPE,
    without,
)
from tests.building.model_commands.base import IN_PROCESS, Command
from tests.building.model_commands.packing import draw_fields, overrides


@dataclass(frozen=True)
class AddField(Command):
    name: str
    setting: int | None

    @classmethod
    def draw(cls, random, bench):
        return cls(*draw_fields(random, 1).popitem())

    def run(self, url):
        return shardtts.add_field(self.name, url, RECIPE, overrides=overrides({self.name: self.setting}), workers=0)

    def outcomes(self, state):
        before = state.current
        if self.name in before.in_shards:
            return [state] if before.in_shards[self.name] == self.setting else []
        return state.after_commit(before.but(layers=before.layers | {self.name: self.setting}))


@dataclass(frozen=True)
class Merge(Command):
    def run(self, url):
        return merge_layers(url, None, IN_PROCESS)

    def outcomes(self, state):
        before = state.current
        return state.after_commit(before.but(in_shards=before.fields, layers={}, shelved={}))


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
        in_shards, layers = without(before.in_shards, [self.name]), without(before.layers, [self.name])
        return state.after_commit(before.but(in_shards=in_shards, layers=layers))
