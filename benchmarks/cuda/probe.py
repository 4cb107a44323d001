"""Notes each batch that a device runs, in whichever process has its models."""

import functools
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import psutil

from shardtts.building.executors import pool
from shardtts.models import sharing
from shardtts.models.hosting import LocalHost


class Noted(NamedTuple):
    """When a batch has ended."""

    time: float
    samples: int
    host_bytes: int
    device_bytes: int


@contextmanager
def noting_batches(log: Path) -> Iterator[list[Noted]]:
    """The list is filled at the end."""
    batches: list[Noted] = []
    with _noting(log), mock.patch.object(pool, "serve", functools.partial(_serve, log)):
        yield batches
    batches += [Noted(*json.loads(line)) for line in log.read_text().splitlines()]


def _serve(log: Path, device: str) -> sharing.Address:
    _noting(log).start()
    return sharing.serve(device)


def _noting(log: Path):
    run_batch = LocalHost._run

    def run(host, key, load, inputs, precision):
        import torch

        outputs = run_batch(host, key, load, inputs, precision)
        arrays = [each[0] if isinstance(each, tuple) else each for each in inputs]
        samples = sum(len(array) for array in arrays if array.ndim == 1)  # Others are an earlier model's features.
        reserved = torch.cuda.memory_reserved(host._device) if host._device.startswith("cuda") else 0
        with log.open("a") as file:
            print(json.dumps(Noted(time.monotonic(), samples, psutil.Process().memory_info().rss, reserved)), file=file)
        return outputs

    return mock.patch.object(LocalHost, "_run", run)
