"""The workers of a build on one machine, with a pool of processes for each device."""

import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from shardtts.building.executors.processes import start_processes
from shardtts.building.jobs import Job, Part
from shardtts.building.worker.batches import Evaluator, TaskBatch
from shardtts.building.worker.part import write_part
from shardtts.errors import Error
from shardtts.models.devices import CPU

Submit = Callable[[list[TaskBatch], Path], Future[Part]]

# loky would take a model's growth for a leak, and replace the worker.
_KEEP_MODELS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}

_WORKERS_PER_GPU = 2  # One feeds it while the other copies results back or starts a part.

_evaluator: Evaluator


def available_cores() -> int:
    """Within the process's affinity and its container's quota."""
    import loky

    return int(loky.cpu_count())


def count_workers(wanted: int | None, devices: Sequence[str]) -> int:
    if wanted is not None:
        return wanted
    return available_cores() if CPU in devices else _WORKERS_PER_GPU * len(devices)


@contextmanager
def part_writers(job: Job, workers: int, devices: Sequence[str]) -> Iterator[Submit]:
    """A function that starts `write_part`. With no workers it runs here, where a debugger can stop it."""
    with _in_processes(job, workers, devices) if workers else _in_this_process(job, devices[0]) as submit:
        yield submit


@contextmanager
def _in_processes(job: Job, workers: int, devices: Sequence[str]) -> Iterator[Submit]:
    with processes_on_devices(workers, devices, _start_worker, job, has_models=bool(job.batching)) as submit:
        yield functools.partial(submit, _write_part)


@contextmanager
def processes_on_devices(
    workers: int, devices: Sequence[str], set_up: Callable[[Any, str], None], job: object, *, has_models: bool
) -> Iterator[Callable[..., Future[Any]]]:
    """A function that starts a call on the least busy device. Each process first calls `set_up(job, device)`."""
    import loky

    unfinished: dict[Any, set[Future[Any]]] = {}
    for number, device in enumerate(devices[:workers]):
        share = len(range(number, workers, len(devices)))
        unfinished[start_processes(share, set_up, (job, device), _KEEP_MODELS if has_models else {})] = set()

    def submit(function: Callable[..., Any], *arguments: object) -> Future[Any]:
        pool = min(unfinished, key=lambda pool: len(unfinished[pool]))
        future: Future[Any] = pool.submit(function, *arguments)
        unfinished[pool].add(future)
        future.add_done_callback(unfinished[pool].discard)
        return future

    finished = False
    try:
        yield submit
        finished = True
    except loky.process_executor.TerminatedWorkerError:
        raise Error(
            "a worker process died: it was killed, ran out of memory or crashed. Finished work is kept; "
            "run the command again, with fewer --workers if memory is short"
        ) from None
    finally:
        for pool in unfinished:
            pool.shutdown(kill_workers=not finished)


@contextmanager
def _in_this_process(job: Job, device: str) -> Iterator[Submit]:
    from threadpoolctl import threadpool_limits

    evaluator = Evaluator(job, device)

    def submit(batches: list[TaskBatch], path: Path) -> Future[Part]:
        future: Future[Part] = Future()
        future.set_result(write_part(evaluator, batches, path))
        return future

    with threadpool_limits(1):  # As in a worker, so that sums round the same way.
        yield submit


def _start_worker(job: Job, device: str) -> None:
    global _evaluator
    _evaluator = Evaluator(job, device)  # Sent once, so that what a field keeps on itself lasts from part to part.


def _write_part(batches: list[TaskBatch], path: Path) -> Part:
    return write_part(_evaluator, batches, path)
