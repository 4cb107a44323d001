"""Batches are made ahead of the trainer and handed over in their planned order."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch.utils.data

from shardtts.format.members import Array

_THREADS = 2
_BATCHES_AHEAD = 4


def on_threads(make_batch: Callable[[Array], Any], batches: Sequence[Array]) -> Generator[Any, None, None]:
    threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="shardtts")
    submitted = (threads.submit(make_batch, rows) for rows in batches)
    try:
        ahead: deque[Future[Any]] = deque(itertools.islice(submitted, _BATCHES_AHEAD))
        while ahead:
            batch = ahead.popleft().result()
            ahead.extend(itertools.islice(submitted, 1))
            yield batch
    finally:
        threads.shutdown(cancel_futures=True)


def on_processes(
    make_batch: Callable[[Array], Any], batches: Sequence[Array], num_workers: int
) -> Generator[Any, None, None]:
    yield from torch.utils.data.DataLoader(
        _Function(make_batch),
        sampler=batches,
        batch_size=None,
        collate_fn=_unchanged,
        num_workers=num_workers,
        generator=torch.Generator(),  # Or it would draw from the trainer's random numbers.
    )


class _Function(torch.utils.data.Dataset[Any]):
    def __init__(self, make_batch: Callable[[Array], Any]) -> None:
        self._make_batch = make_batch

    def __getitem__(self, rows: Array) -> Any:
        return self._make_batch(rows)


def _unchanged(batch: Any) -> Any:
    return batch
