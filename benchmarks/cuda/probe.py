"""Notes each batch that a device runs, in whichever process has its models."""

import importlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import psutil

from shardtts.building.executors import pool
from shardtts.building.executors.processes import start_processes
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


class Probe:
    """For one command. Its process for models starts at once, and imports torch while the peers are timed."""

    def __init__(self, log: Path, most_seconds: float, has_workers: bool) -> None:
        self._log, self._most_seconds = log, most_seconds
        self._process = start_processes(1, _prepare, (log, most_seconds), pool._KEEP_MODELS)
        if has_workers:
            self._process.submit(int)  # Nothing starts before the first call.

    def close(self) -> None:
        self._process.shutdown(kill_workers=True)

    @contextmanager
    def noting_batches(self) -> Iterator[list[Noted]]:
        """The list is filled at the end, which comes at the latest `most_seconds` after the first batch."""
        batches: list[Noted] = []
        with (
            _noting(self._log, self._most_seconds),
            mock.patch.object(pool, "_start_model_processes", self._serve),
            suppress(TimeIsUp),
        ):
            yield batches
        batches += [Noted(*json.loads(line)) for line in self._log.read_text().splitlines()]

    def _serve(self, gpus: set[str], pools: object) -> dict[str, sharing.Address]:
        return {gpu: self._process.submit(sharing.serve, gpu).result() for gpu in gpus}


def _prepare(log: Path, most_seconds: float) -> None:
    importlib.import_module("transformers.modeling_utils")  # And with it torch.
    _noting(log, most_seconds).start()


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
