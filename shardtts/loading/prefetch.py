"""Batches are made ahead of the trainer and handed over in their planned order."""

import multiprocessing
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, nullcontext
from functools import partial
from multiprocessing.process import BaseProcess
from pickle import PicklingError
from typing import Any, cast

import torch.utils.data

from shardtts.errors import UsageError
from shardtts.format.members import Array
from shardtts.loading.device import Pinnable, pinner
from shardtts.loading.maker import BatchMaker, Decode, FetchedBatch, Made, Order
from shardtts.reading.decode import Item, decode_items
from shardtts.reading.fetch import Members
from shardtts.reading.packed import Packed, Request
from shardtts.storage.remote import survives_fork

_THREAD_NAME = "shardtts"
_LOCAL_FETCHES, _REMOTE_FETCHES = 2, 12  # Batches at a time. Over a network, most of a fetch is waiting.
_MOST_REQUESTS = 240  # At a time, of all those batches. Threads are started only as they are needed.
_FINISHED_AHEAD = 3
_MOST_DECODERS = 16  # More would wait for the interpreter's lock.
_SMALL_UTTERANCE_BYTES, _QUICK_FETCH_SECONDS = 1 << 15, 200e-6
_STOP_SECONDS = 2


def on_threads(
    maker: BatchMaker, orders: Iterable[Order], read_ahead_bytes: int, pin: bool
) -> Generator[Made, None, None]:
    pinned = pinner() if pin else _unchanged
    if any(store.is_remote for store in maker.stores):
        return _in_two_stages(maker, orders, pinned, _REMOTE_FETCHES, read_ahead_bytes)
    if maker.runs_users_code or maker.decodes_heavily:
        return _in_two_stages(maker, orders, pinned, _LOCAL_FETCHES, read_ahead_bytes)
    return _in_one_stage(maker, orders, pinned)


def _in_one_stage(
    maker: BatchMaker, orders: Iterable[Order], pinned: Callable[[Any], Any]
) -> Generator[Made, None, None]:
    """While the loader keeps up, only one of its threads at a time competes for the interpreter's lock."""
    turn, take_turns = threading.Lock(), False

    def make(order: Order) -> Made:
        nonlocal take_turns
        with turn if take_turns else nullcontext():
            started = time.perf_counter()
            fetched = maker.fetch(order, maker.stores)
            take_turns = _is_mostly_python(fetched, time.perf_counter() - started)
            made = maker.finish(order, fetched)
        return made._replace(batch=pinned(made.batch))

    threads = ThreadPoolExecutor(_FINISHED_AHEAD, _THREAD_NAME)
    making: deque[Future[Made]] = deque()
    with ExitStack() as stack:
        stack.callback(_stop, [threads], making)
        for order in orders:
            making.append(threads.submit(make, order))
            if len(making) > _FINISHED_AHEAD:
                yield making.popleft().result()
        while making:
            yield making.popleft().result()


def _is_mostly_python(fetched: FetchedBatch, seconds: float) -> bool:
    """Small utterances from a quick disk. Threads that make those at once only pass the lock back and forth."""
    found = [*fetched.own, *fetched.prompts]
    utterances = sum(len(each.members) for each in found)
    size = sum(each.counts["bytes_read"] + each.counts["bytes_from_cache"] for each in found)
    return size < utterances * _SMALL_UTTERANCE_BYTES and seconds < utterances * _QUICK_FETCH_SECONDS


def _in_two_stages(
    maker: BatchMaker, orders: Iterable[Order], pinned: Callable[[Any], Any], fetches: int, read_ahead_bytes: int
) -> Generator[Made, None, None]:
    def finish(order: Order, fetched: Future[FetchedBatch]) -> Made:
        made = maker.finish(order, fetched.result(), decode)
        return made._replace(batch=pinned(made.batch))

    with ExitStack() as stack:
        fetchers = ThreadPoolExecutor(fetches + _FINISHED_AHEAD, _THREAD_NAME)
        # A user's code gets one thread, so that it need not be thread-safe and is called in order.
        finishers = ThreadPoolExecutor(1 if maker.runs_users_code else 2, _THREAD_NAME)
        cores = _count_decoders() if maker.decodes_heavily else 1
        decoders = ThreadPoolExecutor(cores, _THREAD_NAME)
        decode: Decode = partial(_decode_in_shares, decoders, cores) if cores > 1 else decode_items
        requesters = ThreadPoolExecutor(_MOST_REQUESTS, _THREAD_NAME)
        fetches_started: weakref.WeakSet[Future[FetchedBatch]] = weakref.WeakSet()
        stack.callback(_stop, [finishers, decoders, fetchers, requesters], fetches_started)
        stores = [stack.enter_context(store.session(requesters)) for store in maker.stores]

        fetching: deque[tuple[Order, Future[FetchedBatch], int]] = deque()
        finishing: deque[Future[Made]] = deque()
        for order in orders:
            size = maker.stored_bytes(order)
            while len(fetching) >= fetches or (
                fetching and size + sum(entry[2] for entry in fetching) > read_ahead_bytes
            ):
                if len(finishing) == _FINISHED_AHEAD:
                    yield finishing.popleft().result()
                finishing.append(finishers.submit(finish, *fetching.popleft()[:2]))
            fetching.append((order, fetchers.submit(maker.fetch, order, stores), size))
            fetches_started.add(fetching[-1][1])
        while fetching or finishing:
            while fetching and len(finishing) < _FINISHED_AHEAD:
                finishing.append(finishers.submit(finish, *fetching.popleft()[:2]))
            yield finishing.popleft().result()


def _decode_in_shares(
    threads: ThreadPoolExecutor, shares: int, packed: Packed, rows: Array, request: Request, fetched: list[Members]
) -> list[Item]:
    """The cores share each batch, so that more of them need no more batches in memory."""
    size = len(rows) // shares or 1

    def decode(start: int) -> list[Item]:
        return decode_items(packed, rows[start : start + size], request, fetched[start : start + size])

    return [item for items in threads.map(decode, range(0, len(rows), size)) for item in items]


def _count_decoders() -> int:
    import loky  # It knows the process's affinity and its container's quota.

    return min(int(loky.cpu_count()), _MOST_DECODERS)


def _stop(
    pools: list[ThreadPoolExecutor],
    fetches: Iterable[Future[Any]],
    is_finalizing: Callable[[], bool] = sys.is_finalizing,
) -> None:
    if is_finalizing():  # The threads have been joined, and modules such as `sys` may be gone.
        return
    for pool in pools:
        pool.shutdown(wait=False, cancel_futures=True)
    # The garbage collector may end an abandoned pass from one of these very threads, which cannot wait for itself.
    if threading.current_thread().name.startswith(_THREAD_NAME):
        return
    # A stalled request is left to time out by itself.
    if not wait([fetch for fetch in fetches if not fetch.cancelled()], _STOP_SECONDS).not_done:
        for pool in pools:
            pool.shutdown()


class Workers:
    """Watches the processes of one pass.

    When one dies, torch raises wherever the main thread is, which is mostly the training step. The pass then ends as if
    the loop had left it by choice, and only this tells the two apart.
    """

    def __init__(self) -> None:
        self._processes: Collection[BaseProcess] = ()
        self._one_died = False

    @property
    def one_died(self) -> bool:
        return self._one_died or any(process.exitcode for process in self._processes)

    def watch(self, processes: Collection[BaseProcess]) -> None:
        self._one_died, self._processes = self.one_died, processes


def on_processes(
    maker: BatchMaker, orders: Iterable[Order], num_workers: int, pin: bool, workers: Workers
) -> Generator[Made, None, None]:
    may_fork = all(survives_fork(store.url()) for store in maker.stores)
    loader = torch.utils.data.DataLoader(
        cast("torch.utils.data.Dataset[Made]", maker),
        sampler=orders,
        batch_size=None,
        collate_fn=Pinnable if pin else _unchanged,
        num_workers=num_workers,
        multiprocessing_context=None if may_fork else "spawn",
        pin_memory=pin,
        generator=torch.Generator(),  # Or it would draw from the trainer's random numbers.
    )
    others = set(multiprocessing.active_children())
    try:
        results = iter(loader)
    except (PicklingError, AttributeError, TypeError) as error:  # Each is raised for some of what cannot be sent.
        if may_fork:
            raise
        raise UsageError(
            f"on gs://, workers cannot be forked, so your collate and transforms must be importable ({error}); "
            "define them at the top of a module, or leave out num_workers"
        ) from error
    workers.watch(set(multiprocessing.active_children()) - others)
    try:
        yield from results
    finally:
        workers.watch(())  # How they end from here on is no fault.


def _unchanged(value: Any) -> Any:
    return value
