"""Worker processes, each with one thread, that end when their coordinator does."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from shardtts.building.jobs import Job, Part
from shardtts.building.worker.batches import Evaluator, TaskBatch
from shardtts.building.worker.part import write_part
from shardtts.errors import Error

Submit = Callable[[list[TaskBatch], Path], Future[Part]]

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# Otherwise glibc hands each utterance's buffers back to the kernel, and faults them in again for the next.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}

# loky would take a model's growth for a leak, and replace the worker.
_KEEP_MODELS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}

_evaluator: Evaluator


def available_cores() -> int:
    """Within the process's affinity and its container's quota."""
    import loky

    return int(loky.cpu_count())


@contextmanager
def part_writers(job: Job, workers: int, devices: Sequence[str]) -> Iterator[Submit]:
    """A function that starts `write_part`. With no workers it runs here, where a debugger can stop it."""
    with _in_processes(job, workers, devices) if workers else _in_this_process(job, devices[0]) as submit:
        yield submit


@contextmanager
def _in_processes(job: Job, workers: int, devices: Sequence[str]) -> Iterator[Submit]:
    # Unlike multiprocessing, loky neither forks a threaded process nor runs the user's script again, and it carries
    # fields that were defined in a script or a notebook.
    import loky
    from loky.backend.context import LokyContext  # By its name, the copy inside joblib could take its place.

    environment = _ONE_THREAD | _KEEP_FREED_MEMORY | (_KEEP_MODELS if job.batching else {})
    unfinished: dict[Any, set[Future[Part]]] = {}
    for number, device in enumerate(devices[:workers]):
        share = len(range(number, workers, len(devices)))
        start = {"initializer": _start_worker, "initargs": (job, device, os.getpid())}
        try:
            unfinished[loky.ProcessPoolExecutor(share, context=LokyContext(), env=environment, **start)] = set()
        except (OSError, NotImplementedError) as error:  # Their queues need semaphores, which Linux keeps in /dev/shm.
            raise Error(f"cannot start workers: {error}; make /dev/shm writable, or give --workers 0") from None

    def submit(batches: list[TaskBatch], path: Path) -> Future[Part]:
        pool = min(unfinished, key=lambda pool: len(unfinished[pool]))
        future: Future[Part] = pool.submit(_write_part, batches, path)
        unfinished[pool].add(future)
        future.add_done_callback(unfinished[pool].discard)
        return future

    finished = False
    try:
        yield submit
        finished = True
    except loky.process_executor.TerminatedWorkerError:
        raise Error(
            "a worker process died: it was killed, ran out of memory or crashed. Finished shards are kept; "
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


def _start_worker(job: Job, device: str, coordinator: int) -> None:
    global _evaluator
    _evaluator = Evaluator(job, device)  # Sent once, so that what a field keeps on itself lasts from part to part.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the coordinator to handle.
    threading.Thread(target=_exit_when_orphaned, args=(coordinator,), daemon=True).start()


def _exit_when_orphaned(coordinator: int) -> None:
    while os.getppid() == coordinator:
        time.sleep(0.5)
    os._exit(1)


def _write_part(batches: list[TaskBatch], path: Path) -> Part:
    return write_part(_evaluator, batches, path)
