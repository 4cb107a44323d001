"""Commands that meet at the worst moments. `Bench.judge` checks the whole dataset against the model."""

import itertools

import pytest

from shardtts.format import names
from shardtts.storage import lock
from shardtts.storage.leases import find_leases
from tests.building.bench import LONG_SECONDS, Bench
from tests.building.model import MISSING, clip_of
from tests.building.model_commands import AddField, Append, Clean, Drop, Pack, Precompute, Purge, Restore, Tag


def clips(*ids, missing=None):
    lacking = {missing: clip_of(missing)._replace(audio=MISSING)} if missing else {}
    return {row_id: clip_of(row_id) for row_id in ids} | lacking


FIRST = Pack(clips("a00", "a01", missing="b05"), {"mel": 4})
OURS, THEIRS, THIRD = (
    Append(clips(good, missing=bad)) for good, bad in [("a02", "b06"), ("a03", "b07"), ("a05", "b08")]
)


@pytest.fixture
def new_bench(tmp_path, start):
    """Each call gives a new dataset in a folder, packed by `FIRST`."""
    numbers = itertools.count()

    def new():
        bench = Bench(tmp_path / f"out{next(numbers)}", tmp_path, start)
        bench.run(FIRST)
        return bench

    return new


@pytest.fixture
def bench(new_bench):
    return new_bench()


@pytest.fixture
def s3_bench(tmp_path, s3_url, start):
    bench = Bench(s3_url, tmp_path, start)
    bench.run(FIRST)
    return bench


@pytest.fixture
def impatient(monkeypatch):
    """Commands in this process take any holder of the lock for stalled."""
    monkeypatch.setattr(lock, "_ABANDONED_SECONDS", -1)


def run_unjudged(bench, command):
    return command, bench.attempt(command)


def at_each_stop_of_the_commit(new_bench, command, prepare=lambda bench: None, least=5):
    """A new dataset each time, and an actor that has the lock and has come one stop further."""
    for further in itertools.count(1):
        prepare(bench := new_bench())
        actor = bench.start(command).run_until("create", names.LOCK)
        while not bench.holds_lock(actor):
            actor.step()
        for _ in range(further - 1):
            actor.step()
        if not actor.stop:
            assert further > least
            return
        print("at", actor.stop)
        yield bench, actor


def take_the_lock_away(actor):
    """Until it is about to write its version."""
    while not actor.stop.name.startswith(names.VERSIONS):
        actor.step(LONG_SECONDS)
    return actor


def test_a_pack_waits_for_a_clean_that_has_looked(bench):
    bench.run(Pack(clips("b00"), {}))
    cleaning = bench.start(Clean()).run_until("delete", names.VERSIONS)
    packing = bench.start(FIRST).run_until("wait")  # It would reuse the tar that is about to go.
    packing.step(LONG_SECONDS)
    assert packing.is_waiting
    cleaned = cleaning.finish()
    packing.step()
    packed = packing.finish()
    assert (cleaned.refusal, packed.result.computed["audio"]) == (None, 2)
    bench.judge((Clean(), cleaned), (FIRST, packed))


def test_clean_refuses_just_before_a_commit_on_s3(s3_bench):
    appending = s3_bench.start(OURS).run_until("create", names.LOCK)
    assert "a build is running" in s3_bench.attempt(Clean()).refusal
    s3_bench.judge((OURS, appending.finish()))


def test_a_commit_refuses_if_its_lease_was_deleted_and_its_files_cleaned_away(s3_bench):
    before = s3_bench.state
    appending = s3_bench.start(OURS).run_until("publish", "rejects-")
    (lease,) = find_leases(s3_bench.store.entries())
    s3_bench.store.delete(lease.name)
    assert s3_bench.run(Clean()).refusal is None
    assert "is missing, so nothing was published" in appending.finish().refusal
    s3_bench.expect([before])


def test_two_appends_at_once_keep_the_rejects_of_both(bench):
    actors = [bench.start(command).run_until("create", names.LOCK) for command in (OURS, THEIRS)]
    bench.judge((OURS, actors[0].finish()), (THEIRS, actors[1].finish()))
    assert list(bench.state.current.rejects) == ["b05", "b06", "b07"]


def test_an_append_that_is_refused_for_repeated_audio_lists_no_reject(bench):
    repeated = Append({"a02": clip_of("a00"), "a03": clip_of("a01")} | clips(missing="b06"), max_rejected=0.5)
    assert "have the audio of an earlier one" in bench.run(repeated).refusal
    assert list(bench.state.current.rejects) == ["b05"]


def test_a_tool_ahead_of_pack_leaves_the_rejects_of_a_layer_that_is_added_meanwhile(bench):
    ahead, added = Precompute(clips("a02", missing="b06"), "mulaw", 8), AddField("mulaw", 8)
    actor = bench.start(ahead).run_until("publish", "layers/mulaw/rejected.jsonl")
    bench.judge(run_unjudged(bench, added), (ahead, actor.finish()))


def test_after_a_kill_anywhere_in_the_commit_the_next_command_neither_waits_nor_loses_a_reject(new_bench):
    for bench, actor in at_each_stop_of_the_commit(new_bench, OURS):
        bench.kill(OURS, actor)
        bench.judge((THEIRS, bench.start(THEIRS).finish()))  # It fails if the actor has to wait.
        assert [name for name in bench.store.entries() if name.startswith(".")] == []


def test_a_killed_build_does_not_hold_up_clean_nor_a_killed_clean_a_build(bench):
    bench.kill(OURS, bench.start(OURS).run_until("create", names.LOCK))
    bench.kill(Clean(), bench.start(Clean()).run_until("delete", "train-"))
    bench.judge((OURS, bench.start(OURS).finish()))


def test_at_every_point_of_a_clean_each_version_that_is_left_still_reads(bench):
    bench.run(Pack(clips("b00"), {}))
    bench.run(Pack(clips("b01"), {}))
    cleaning = bench.start(Clean())
    while cleaning.stop:
        bench.expect(Clean().outcomes_if_killed(bench.state))
        cleaning.step()
    bench.judge((Clean(), cleaning.ended))
    assert list(bench.state.versions) == [3]


def kill_after_its_version_file(bench):
    bench.kill(THIRD, bench.start(THIRD).run_until("publish", names.MANIFEST))


@pytest.mark.parametrize("prepare", [lambda bench: None, kill_after_its_version_file])
@pytest.mark.slow
def test_a_holder_that_stalls_loses_no_commit(new_bench, impatient, prepare):
    for bench, stalled in at_each_stop_of_the_commit(new_bench, OURS, prepare):
        theirs = run_unjudged(bench, THEIRS)
        bench.judge(theirs, (OURS, stalled.finish()))


def test_a_holder_with_nothing_to_commit_that_stalls_puts_back_no_old_manifest(new_bench, impatient):
    for bench, stalled in at_each_stop_of_the_commit(new_bench, FIRST, least=2):
        bench.run(THEIRS)
        while stalled.stop and stalled.stop.name != names.LOCK:  # Until it lets go, or tries to take the lock again.
            stalled.step()
        stalled.kill()
        bench.run(THIRD)


def test_a_holder_that_stalls_leaves_its_successors_lock_alone(new_bench):
    for bench, stalled in at_each_stop_of_the_commit(new_bench, Drop("mel")):
        if stalled.stop.action == "delete":  # It has looked already, and no store can delete on a condition.
            continue
        successor = take_the_lock_away(bench.start(THEIRS))
        while stalled.stop and not stalled.is_waiting:
            stalled.step()
        assert bench.holds_lock(successor)
        theirs = successor.finish()
        if stalled.is_waiting:
            stalled.step()
        bench.judge((THEIRS, theirs), (Drop("mel"), stalled.finish()))


def test_a_holder_whose_version_was_published_by_another_reports_success(bench):
    first = bench.start(OURS).run_until("publish", names.MANIFEST)
    second = take_the_lock_away(bench.start(Drop("mel"))).run_until("delete", names.VERSIONS)
    second.run_until("create", names.VERSIONS).step()
    while first.stop:  # It takes the lock back, and finds the second's version in the place of its own.
        first.step(LONG_SECONDS)
    bench.judge((OURS, first.ended), (Drop("mel"), second.finish()))


@pytest.fixture
def late(bench, impatient):
    """An actor whose manifest has just landed on top of those of two later commits, which reported success."""
    stalled = bench.start(OURS).run_until("publish", names.MANIFEST)
    bench.run(THEIRS)
    bench.run(Drop("mel"))
    stalled.step()
    return stalled


@pytest.mark.parametrize("is_killed", [False, True])
def test_nothing_is_built_on_a_manifest_that_landed_late(bench, late, is_killed):
    if is_killed:
        late.kill()
    third = run_unjudged(bench, THIRD)
    bench.judge(third, (OURS, late.finish()))  # The killed one ends with None.


def test_clean_does_not_trust_a_manifest_that_landed_late(bench, late):
    late.kill()
    assert "shardtts mend" in bench.attempt(Clean()).refusal
    bench.mend()
    bench.expect(bench.states)


def test_a_tag_that_lost_the_lock_keeps_its_successors_tag(bench, impatient):
    stalled = bench.start(Tag("old")).run_until("check")
    theirs = run_unjudged(bench, Tag("best"))
    bench.judge(theirs, (Tag("old"), stalled.finish()))


def test_clean_refuses_while_a_version_is_being_tagged_or_restored(bench):
    bench.run(OURS)
    for command in (Tag("old", 1), Restore(1)):
        actor = bench.start(command).run_until("create", names.LOCK)
        assert "a build is running" in bench.attempt(Clean()).refusal
        bench.judge((command, actor.finish()))


@pytest.mark.parametrize("other", [Clean(), Purge(["a01"])])
def test_nothing_else_deletes_files_during_a_purge(bench, other):
    bench.run(OURS)
    purging = bench.start(Purge(["a00"])).run_until("publish", "table-")
    purging.run_until("publish", names.version_name(3))  # Its new tars are there, and no version names them yet.
    assert "is running" in bench.attempt(other).refusal
    bench.judge((Purge(["a00"]), purging.finish()))


def test_a_purge_refuses_during_a_clean(bench):
    bench.run(OURS)
    cleaning = bench.start(Clean()).run_until("delete", names.VERSIONS)
    assert "is running" in bench.attempt(Purge(["a00"])).refusal
    bench.judge((Clean(), cleaning.finish()))
