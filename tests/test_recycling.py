"""Recycled memory is never handed out while anything can still see it."""

import numpy as np
import pytest
import torch

from shardtts import recycling
from shardtts.recycling import recycled_array

SHAPE = (4, 100_000)


@pytest.fixture(autouse=True)
def nothing_idle(monkeypatch):
    monkeypatch.setattr(recycling, "_idle", {})


@pytest.mark.parametrize(
    "kept_of",
    [
        lambda array: array,
        lambda array: array[1:, ::2][0],
        lambda array: torch.from_numpy(array)[2],
        lambda array: torch.from_numpy(array).detach().numpy(),
        lambda array: np.frombuffer(array.data.cast("B")[400:].toreadonly(), np.float32),
        lambda array: np.ndarray((9,), np.float32, array.data.cast("B")[400:].toreadonly(), 64),
    ],
)
def test_memory_is_used_again_only_after_its_last_view(kept_of):
    first = recycled_array(SHAPE, np.float32)
    first[...] = 1
    address, kept = first.ctypes.data, kept_of(first)
    del first
    second = recycled_array(SHAPE, np.float32)
    second[...] = 2
    assert (kept == 1).all()
    del kept
    assert recycled_array(SHAPE, np.float32).ctypes.data == address


def test_idle_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(recycling, "_MOST_IDLE_BYTES", 5 << 20)
    arrays = [recycled_array((size << 20,), np.uint8) for size in (1, 2, 2, 2, 8)]
    arrays.clear()
    assert 0 < sum(map(len, recycling._idle.values())) <= 5 << 20
