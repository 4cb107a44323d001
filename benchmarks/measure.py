"""Time and memory of whole processes."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import psutil

# The peers are installed with their byte code, so shardtts may keep its own.
_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


class Measurement(NamedTuple):
    seconds: float
    main_megabytes: float  # Peak resident size.
    worker_megabytes: float  # The same, of the largest child.
    output: str


def run_module(*arguments: object) -> Measurement:
    """Run `python -m` with these arguments, after letting earlier writes reach the disk."""
    os.sync()
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = psutil.Popen(
            [sys.executable, "-m", *map(str, arguments)], stdout=output, stderr=subprocess.STDOUT, env=_ENVIRONMENT
        )
        main = worker = 0
        while True:
            with contextlib.suppress(psutil.TimeoutExpired):
                status = process.wait(0.2)
                break
            with contextlib.suppress(psutil.NoSuchProcess):
                main = max(main, process.memory_info().rss)
                worker = max([worker, *(child.memory_info().rss for child in process.children())])
        seconds = time.perf_counter() - started
        output.seek(0)
        text = output.read()
    if status != 0:
        raise RuntimeError(f"{arguments[0]} failed:\n{text}")
    return Measurement(seconds, main / 1e6, worker / 1e6, text)


def run_function(function: Callable[..., None], *arguments: object) -> Measurement:
    """Run a function of a benchmark's module in a new process."""
    module = sys.modules[function.__module__].__spec__.name
    return run_module("fire", module, function.__name__, *arguments)


def in_turn(contenders: dict[str, Callable[[], object]], repeats: int) -> dict[str, list[float]]:
    """Each one's times. They alternate, so that a slow spell of the machine hits all."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, run in contenders.items():
            started = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - started)
    return seconds


def spread(seconds: list[float]) -> str:
    return f"{statistics.median(seconds):6.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"


def own_megabytes() -> float:
    """Without mapped files, whose pages all the processes of a machine share."""
    memory = psutil.Process().memory_info()
    return (memory.rss - memory.shared) / 1e6


@contextlib.contextmanager
def watching_own_memory() -> Iterator[Callable[[], float]]:
    """Gives a function for the highest `own_megabytes` so far."""
    seen, stop = [own_megabytes()], threading.Event()

    def watch() -> None:
        while not stop.wait(0.01):
            seen[0] = max(seen[0], own_megabytes())

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield lambda: seen[0]
    finally:
        stop.set()
        watcher.join()
