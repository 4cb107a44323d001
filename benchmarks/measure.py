"""Time and memory of whole processes."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import psutil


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
        process = psutil.Popen([sys.executable, "-m", *map(str, arguments)], stdout=output, stderr=subprocess.STDOUT)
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
