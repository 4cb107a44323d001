"""Packed batches, on lengths alone."""

import collections
import itertools

import numpy as np
import pytest

from shardtts.epoch.packing import shuffle_in
from shardtts.epoch.plan import Batching, plan_batches
from shardtts.epoch.schedule import Schedule
from shardtts.epoch.selection import Selection


def batches_of(plan):
    return np.split(plan.order, plan.bounds[1:-1])


@pytest.mark.parametrize("seed", range(40))
def test_every_row_comes_once_within_the_caps(seed):
    random = np.random.default_rng(seed)
    cap = int(random.choice([1, 7, 255, 256, 8192, 70_000, 1 << 30]))
    lengths = random.integers(1, cap // random.choice([1, 2, 9]) + 2, random.integers(1, 2000)).clip(max=cap)
    lengths = lengths.astype(np.min_scalar_type(lengths.max()))
    batching = Batching(cap, [None, 1, 5][seed % 3], None, [None, 0, 10**6][seed // 3 % 3], packing=True)
    batches = batches_of(plan_batches(lengths, np.array([0]), batching, (seed,)))
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert all(0 < lengths[rows].sum(dtype=np.int64) <= cap for rows in batches)
    assert max(map(len, batches)) <= (batching.max_rows or len(lengths))


@pytest.fixture(scope="module")
def ljspeech(test_data):
    """Its durations in three shards, and where those start."""
    seconds = np.loadtxt(test_data / "corpora/durations/ljspeech.txt")
    shards = np.array_split(np.random.default_rng(0).permutation(seconds), 3)
    return np.concatenate(list(map(np.sort, shards))), np.cumsum([0, *map(len, shards[:-1])])


@pytest.mark.parametrize("codes_per_second", [12.5, 50, 82, 100, 400])
def test_ljspeech_fills_98_percent_of_every_step(ljspeech, codes_per_second):
    seconds, starts = ljspeech
    lengths = (seconds * (codes_per_second + 4) + 8).astype(np.uint16)
    selection = Selection(np.arange(len(lengths), dtype=np.uint32), lengths, starts, None)
    schedule = Schedule(selection, Batching(8192, packing=True), seed=0, longest_first=False)
    assert lengths.sum() / (schedule.num_steps(1) * 8192) >= 0.98


def test_a_row_mixes_long_and_short_and_has_new_mates_in_each_epoch(ljspeech):
    seconds, starts = ljspeech
    lengths = (seconds * 86 + 8).astype(np.uint16)
    epochs = [batches_of(plan_batches(lengths, starts, Batching(8192, packing=True), (0, n))) for n in range(2)]
    assert np.mean([lengths[rows].std() for rows in epochs[0]]) > 0.85 * lengths.std()
    mates = [{pair for rows in epoch for pair in itertools.combinations(sorted(rows), 2)} for epoch in epochs]
    assert len(mates[0] & mates[1]) / len(mates[0]) < 0.1


def test_without_shuffling_the_seed_decides_nothing():
    lengths, batching = np.arange(1, 200), Batching(500, shuffle=False, packing=True)
    first, second = (plan_batches(lengths, np.array([0]), batching, (seed, 0)) for seed in range(2))
    assert np.array_equal(first.order, second.order)


def test_every_order_of_the_runs_is_equally_likely():
    orders, random = collections.Counter(), np.random.PCG64(0)
    for _ in range(6000):
        starts, sizes = np.arange(3, dtype=np.uint32), np.arange(3, dtype=np.uint8)
        shuffle_in(starts, sizes, 0, random.random_raw(2))
        shuffle_in(starts, sizes, 2, random.random_raw(1))
        assert starts.tolist() == sizes.tolist()
        orders[starts.tobytes()] += 1
    assert list(orders.values()) == pytest.approx([1000] * 6, rel=0.1)
