"""Random commands, with kills and two at once, leave what a small model of a dataset says that they must.

A seed always gives the same run. SHARDTTS_MODEL_SEEDS=100 runs the first 100, and 100:200 the next.
"""

import os
from random import Random

import pytest

from shardtts.format import names
from tests.building.bench import LONG_SECONDS, Bench
from tests.building.model_commands import COMMANDS, Mend, Purge, Tag, Untag
from tests.building.model_commands.corpus import LISTINGS, draw_clips, draw_revision

# Most of a command's writes are tars, and most of the danger is in the commit.
_LANDMARKS = ["", "", names.LOCK, names.LOCK, names.VERSIONS]


def seeds(default):
    first, _, end = os.environ.get("SHARDTTS_MODEL_SEEDS", str(default)).rpartition(":")
    return range(int(first or 0), int(end))


@pytest.mark.parametrize("seed", seeds(6))
@pytest.mark.slow
def test_in_a_folder(tmp_path, start, seed, record_property):
    record_property("counts", play(Bench(tmp_path / "out", tmp_path, start), seed, steps=20))


@pytest.mark.parametrize("seed", seeds(2))
def test_on_s3(tmp_path, s3_url, start, seed, record_property):
    record_property("counts", play(Bench(s3_url, tmp_path, start), seed, steps=5))


def play(bench, seed, steps):
    random = Random(f"{seed} {steps}")
    if seed % 3 == 1:
        bench.begin_with_format_1()
    for name, ids in LISTINGS.items():
        bench.write_listing(name, draw_clips(random, ids))
    for _ in range(steps):
        for folder, clips in bench.listings.items():
            if random.random() < 0.4:
                bench.write_listing(folder.name, draw_revision(random, clips, LISTINGS[folder.name]))
        command = draw_command(random, bench)
        way = random.choice([run_alone, run_killed, run_with_another])
        if isinstance(command, Mend):
            way = lose_and_mend
        print(way.__name__, command)  # pytest shows the story if it ends badly.
        bench.counts["commands"] += 1
        way(random, bench, command)
        if bench.state.versions and random.random() < 0.15:
            bench.back_up()
    return dict(bench.counts)


def draw_command(random, bench, but=None):
    kinds = [kind for kind in COMMANDS if kind is not but and (bench.state.versions or not kind.needs_dataset)]
    while True:
        (kind,) = random.choices(kinds, [COMMANDS[kind] for kind in kinds])
        if command := kind.draw(random, bench):
            return command


def run_alone(random, bench, command):
    (bench.run_twice if random.random() < 0.3 else bench.run)(command)


def run_killed(random, bench, command):
    actor = bench.start(command)
    for _ in range(random.randint(1, 6) if isinstance(command, Purge) else 1):  # It writes most after its commit.
        advance(random, actor)
    assert not actor.is_waiting, "it waits for a process that is dead"
    print("  killed before", actor.stop)
    bench.kill(command, actor)


def run_with_another(random, bench, command):
    """They take turns. In some pairs a turn is so long that the one who waits for the lock takes it away."""
    other, turn_seconds = draw_command(random, bench, but=Mend), random.choice([0, LONG_SECONDS])
    if isinstance(command, Tag | Untag) and isinstance(other, Tag | Untag):
        turn_seconds = 0  # A known limit: tags are one file, and a write of it that stalls undoes the other's.
    print("  and", other, f"with turns of {turn_seconds} s")
    bench.counts.update(["commands", "pairs"])
    actors = [bench.start(command), bench.start(other)]
    while any(actor.stop for actor in actors):
        for number, actor in enumerate(actors):
            done = len(actor.history)
            if actor.is_waiting:
                actor.step(turn_seconds)
            advance(random, actor)
            print(f"  {number}:", *(" ".join(stop) + ";" for stop in actor.history[done:]))
    bench.judge((command, actors[0].ended), (other, actors[1].ended))


def lose_and_mend(random, bench, command):
    bench.store.delete(command.lost)
    if random.random() < 0.5:  # The dataset stays damaged, so there is nothing to check until the next run.
        actor = bench.start(command)
        advance(random, actor)
        bench.counts["kills"] += actor.stop is not None
        actor.kill()
    bench.run(command)


def advance(random, actor):
    """To a landmark and a little further, unless it ends or has to wait before that."""
    landmark = random.choice(_LANDMARKS)
    further = random.randrange(9 if landmark else 12)
    while actor.stop and not actor.is_waiting and not actor.stop.name.startswith(landmark):
        actor.step()
    for _ in range(further):
        if actor.stop and not actor.is_waiting:
            actor.step()
