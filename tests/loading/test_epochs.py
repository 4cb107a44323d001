"""The loader's promises, over random datasets, settings, world sizes and stopping points."""

import itertools
import json

import numpy as np
import pytest

import shardtts
from tests.corpora import all_ids, batch_ids, digest, pack_lengths
from tests.voiced import PLAIN, PROMPTED, laid_out, pack_voices, take_steps, world


@pytest.fixture(scope="module", params=range(20))
def case(request, tmp_path_factory):
    """A random dataset, its ids, random loader settings, and a source of further draws."""
    random = np.random.default_rng(request.param)
    make_case = case_in_seconds if request.param < 12 else case_in_tokens
    out, count, options = make_case(tmp_path_factory.mktemp("case"), random, request.param)
    options |= {
        "batch_size": [None, 9][random.integers(2)],
        "run_seconds": [None, 0, 40][random.integers(3)],
        "longest_first": bool(random.integers(2)),
        "seed": request.param,
    }
    return out, sorted(f"u{number}" for number in range(count)), options, random


def case_in_seconds(folder, random, _):
    seconds = random.choice([random.uniform(0.2, 5, 400), random.lognormal(0, 0.5, 400).clip(0.2, 5), np.ones(400)])
    seconds = seconds[: random.integers(150, 400)]
    out = pack_lengths(folder, seconds, shards=random.integers(1, 12))
    return out, len(seconds), {"max_seconds": float(random.uniform(12, 30)), "collate": "crop"}


def case_in_tokens(folder, random, number):
    """Eight numbers in a row give every combination of packing, prompts and repeats."""
    packing, has_prompts, drop_repeats = (bool(number >> bit & 1) for bit in range(3))
    count = int(random.integers(150, 250))
    options = {
        "max_tokens": int(random.integers(700, 1200)),
        "packing": packing,
        "prompts": shardtts.Prompts(max_seconds=[None, 2][random.integers(2)]) if has_prompts else None,
        "collate": laid_out(PROMPTED if has_prompts else PLAIN, drop_repeats=drop_repeats),
    }
    return pack_voices(folder, count, number, shards=random.integers(1, 12)), count, options


def is_within_cap(batch, options):
    if "max_tokens" in options:
        return batch["input_ids"].numel() <= options["max_tokens"]
    return batch["audio"].numel() <= options["max_seconds"] * 1000


def test_every_epoch_has_each_utterance_once_in_the_promised_steps_and_within_the_cap(case):
    out, ids, options, random = case
    uncropped = options | {"collate": "pad"} if options["collate"] == "crop" else options
    loaders = world(out, int(random.integers(1, 9)), **uncropped)
    promised = len(loaders[0])
    for _ in range(6):
        epochs = [list(loader) for loader in loaders]
        assert {len(epoch) for epoch in epochs} == {len(loader) for loader in loaders} == {promised}
        assert all_ids(itertools.chain(*epochs)) == ids
        assert all(is_within_cap(batch, options) for batch in itertools.chain(*epochs))
        assert max(len(batch["id"]) for batch in itertools.chain(*epochs)) <= (options["batch_size"] or len(ids))


def test_on_the_same_world_size_the_rest_is_identical(case):
    out, _, options, random = case
    size = int(random.integers(1, 5))
    loaders = world(out, size, **options)
    stop = int(random.integers(len(loaders[0]) + 1))
    passes = [iter(loader) for loader in loaders]
    for running in passes:
        assert len(list(itertools.islice(running, stop))) == stop
    states = [loader.state_dict() for loader in loaders]
    assert states == [states[0]] * size
    assert len(json.dumps(states[0])) < (1300 if "max_tokens" in options else 600)
    for resumed, running in zip(world(out, size, states[0], **options), passes, strict=True):
        assert digest(resumed) == digest(running)


def test_on_other_world_sizes_the_unseen_come_exactly_once(case):
    out, ids, options, random = case
    state, seen, steps_done = None, [], 0
    for size in random.permutation([1, 2, 3, 5]).tolist():
        loaders = world(out, size, state, **options)
        steps = int(random.integers((len(loaders[0]) - steps_done) // 2 + 1))
        passes = [iter(loader) for loader in loaders]
        seen += [batch for running in passes for batch in itertools.islice(running, steps)]
        state, steps_done = loaders[0].state_dict(), steps_done + steps
    promised = len(loaders[0])
    rests = [list(running) for running in passes]
    assert {steps_done + len(rest) for rest in rests} == {promised}
    assert all_ids(itertools.chain(seen, *rests)) == ids
    assert all_ids(itertools.chain(*loaders)) == ids


def test_under_other_caps_filters_and_worlds_the_unseen_that_are_selected_come_exactly_once(case):
    out, ids, options, random = case
    cap = "max_tokens" if "max_tokens" in options else "max_seconds"
    state, seen = None, []
    for _ in range(3):
        excluded = set(random.choice(ids, 20))
        options = options | {cap: options[cap] + 5, "filters": shardtts.Filter(exclude_ids=excluded)}
        size = int(random.integers(1, 4))
        loaders = world(out, size, state, strict=False, **options)
        batches, state = take_steps(loaders, int(random.integers(3)))
        assert excluded.isdisjoint(all_ids(batches))
        seen += batches
    resumed = world(out, size, state, **options)
    steps_left = len(resumed[0]) - sum(
        steps for part in [*state.get("earlier", []), state] for _, steps in part["history"]
    )
    rests = [list(loader) for loader in resumed]
    assert {len(rest) for rest in rests} == {steps_left}
    assert all(is_within_cap(batch, options) for batch in itertools.chain(*rests))
    assert all_ids(itertools.chain(*rests)) == sorted(set(ids) - excluded - set(all_ids(seen)))
    assert len(set(all_ids(seen))) == len(all_ids(seen))
    assert all_ids(itertools.chain(*resumed)) == sorted(set(ids) - excluded)


def test_ranks_get_similar_lengths_at_the_same_step(tmp_path):
    out = pack_lengths(tmp_path, np.random.default_rng(0).uniform(0.2, 2, 1500), shards=3)
    longest = np.array([[batch["audio"].shape[1] for batch in loader] for loader in world(out, 4, max_seconds=12)])
    assert np.ptp(longest, axis=0).mean() < 0.05 * np.ptp(longest)


def test_an_epoch_that_would_be_longer_than_the_others_is_drawn_again(tmp_path):
    out = pack_lengths(tmp_path, np.random.default_rng(1).lognormal(0, 0.7, 300).clip(0.2, 9))
    loader = shardtts.Loader(out, fields=[], max_seconds=10)
    epochs = [batch_ids(loader) for _ in range(40)]
    assert {len(epoch) for epoch in epochs} == {len(loader)}
    assert len({frozenset(map(frozenset, epoch)) for epoch in epochs}) == 40


def test_a_rest_too_small_for_the_new_world_is_an_error_with_a_way_out(tmp_path):
    out = pack_lengths(tmp_path, np.ones(20))
    loader = shardtts.Loader(out, batch_size=2)
    list(itertools.islice(loader, 9))
    resumed = world(out, 4, loader.state_dict(), batch_size=2)[0]
    with pytest.raises(shardtts.UsageError, match=r"2 utterances cannot give each of 4 ranks.*set_epoch\(1\)"):
        list(resumed)
    resumed.set_epoch(1)
    assert len(list(resumed)) == len(resumed) == 3


def test_a_length_that_a_resume_outdates_is_warned_of(tmp_path):
    out = pack_lengths(tmp_path, np.ones(40))
    loader, resumed = shardtts.Loader(out, batch_size=2), world(out, 4, batch_size=2)[0]
    list(itertools.islice(loader, 8))
    assert len(resumed) == 5
    with pytest.warns(UserWarning, match="was 5, and the resumed epoch has 11 steps"):
        resumed.load_state_dict(loader.state_dict())
