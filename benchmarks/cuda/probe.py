"""Notes each batch that a device runs, in whichever process has its models."""

import functools
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import psutil

from shardtts.building.executors import pool
from shardtts.errors import Error
from shardtts.models import sharing
from shardtts.models.hosting import LocalHost

_LEAST_BATCHES = 4


class TimeIsUp(Error):
    """Ends a command that is far slower than its bare model, so that the whole keeps within its time."""


class Noted(NamedTuple):
    """When a batch has ended."""

    time: float
    samples: int
    host_bytes: int
    device_bytes: int


@contextmanager
def noting_batches(log: Path, most_seconds: float) -> Iterator[list[Noted]]:
    """The list is filled at the end, which comes at the latest `most_seconds` after the first batch."""
    batches: list[Noted] = []
    serve = functools.partial(_serve, log, most_seconds)
    with _noting(log, most_seconds), mock.patch.object(pool, "serve", serve), suppress(TimeIsUp):
        yield batches
    batches += [Noted(*json.loads(line)) for line in log.read_text().splitlines()]


def _serve(log: Path, most_seconds: float, device: str) -> sharing.Address:
    _noting(log, most_seconds).start()
    return sharing.serve(device)


def _noting(log: Path, most_seconds: float):
    run_batch, times = LocalHost._run, []

    def run(host, key, load, inputs, precision):
        import torch

        if len(times) >= _LEAST_BATCHES and times[-1] - times[0] > most_seconds:
            raise TimeIsUp
        outputs = run_batch(host, key, load, inputs, precision)
        times.append(time.monotonic())
        arrays = [each[0] if isinstance(each, tuple) else each for each in inputs]
        samples = sum(len(array) for array in arrays if array.ndim == 1)  # Others are an earlier model's features.
        reserved = torch.cuda.memory_reserved(host._device) if host._device.startswith("cuda") else 0
        with log.open("a") as file:
            print(json.dumps(Noted(times[-1], samples, psutil.Process().memory_info().rss, reserved)), file=file)
        return outputs

    return mock.patch.object(LocalHost, "_run", run)
