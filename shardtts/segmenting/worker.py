"""What a worker does: it reads stretches of a recording, and runs a model on them. It never holds the whole."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from shardtts.audio.dsp.steps import resample
from shardtts.audio.io.codecs import Sound
from shardtts.audio.io.stretches import open_recording
from shardtts.audio.pcm import Samples
from shardtts.building.executors.pool import available_cores, processes_on_devices
from shardtts.errors import CorpusError, Rejected
from shardtts.fields.batched import Batched
from shardtts.format.members import Array
from shardtts.models.activity import RATE, ActivityModel
from shardtts.models.devices import CPU
from shardtts.models.files import File
from shardtts.segmenting.activity import CONTEXT_FRAMES, FRAME_SAMPLES, FRAMES_PER_SECOND, Span, measure_activity

if TYPE_CHECKING:
    from shardtts.models.running import Model

Submit = Callable[..., Future[Any]]  # Of a function whose first parameter is the `Worker`, and its other arguments.

_MOST_OPEN_RECORDINGS = 8  # Opening one may take a pass over it.


class Worker:
    """Lives as long as its process, and so do its models."""

    def __init__(self, threads: int, device: str) -> None:
        self._threads = threads
        self._device = device
        self._activity: ActivityModel | None = None
        self._models: dict[Batched, Model] = {}
        self._open: dict[Path, tuple[Sound, ExitStack]] = {}

    def seconds(self, path: Path) -> float:
        sound = self._sound(path)
        return sound.frames / sound.rate

    def activity(self, path: Path, span: Span, weights: File) -> list[Array]:
        """The arrays of an `Activity`."""
        self._activity = self._activity or ActivityModel(weights, self._threads)
        audio = self._read(path, (span[0] - CONTEXT_FRAMES, span[1] + CONTEXT_FRAMES))
        return list(measure_activity(audio, self._activity))

    def outputs(
        self, path: Path, field: Batched, spans: Sequence[Span], extras: Sequence[tuple[Any, ...]]
    ) -> list[Array]:
        """The field's value for each span. `extras` has the further arguments of each one's steps."""
        from shardtts.models.running import place, run_batch

        if field not in self._models:
            self._models[field] = place(lambda: field.load(self._device), self._device)
        started = [
            field.steps(self._read(path, span), RATE, lambda reason: None, *extra)
            for span, extra in zip(spans, extras, strict=True)
        ]
        inputs = list(map(next, started))
        # Padding only costs time on the CPU, but Whisper pads anyway, and decodes a batch faster.
        is_batched = self._device != CPU or getattr(field, "is_whisper", False)
        batches = [inputs] if is_batched else [[each] for each in inputs]
        outputs = [output for batch in batches for output in run_batch(self._models[field], batch)]
        return [_finished(steps, output, path) for steps, output in zip(started, outputs, strict=True)]

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1][1].close()

    def _read(self, path: Path, span: Span) -> Samples:
        """Mono, as `pack` will make it, at the models' rate. There is silence before and after the recording."""
        sound = self._sound(path)
        start, end = (round(frame * sound.rate / FRAMES_PER_SECOND) for frame in span)
        first, last = max(0, start), min(end, sound.frames)
        try:
            samples = sound.read(first, max(0, last - first), "float32").mean(axis=1)
        except Rejected as rejected:
            raise CorpusError(f"cannot use {path} ({rejected})") from None
        if not np.isfinite(samples).all():
            raise CorpusError(f"cannot use {path}: some samples are NaN or infinite")
        audio = resample(np.pad(samples, (first - start, 0)), sound.rate, RATE)[: (span[1] - span[0]) * FRAME_SAMPLES]
        return np.pad(audio, (0, (span[1] - span[0]) * FRAME_SAMPLES - len(audio)))

    def _sound(self, path: Path) -> Sound:
        if path not in self._open:
            if len(self._open) == _MOST_OPEN_RECORDINGS:
                self._open.pop(next(iter(self._open)))[1].close()
            stack = ExitStack()
            self._open[path] = stack.enter_context(open_recording(str(path))), stack
        return self._open[path][0]


def _finished(steps: Any, output: Any, path: Path) -> Array:
    if isinstance(output, Rejected):
        raise CorpusError(f"cannot use {path} ({output})")
    try:
        steps.send(output.value)
    except StopIteration as stop:
        return np.asarray(stop.value)
    raise AssertionError("a field yields once")


_worker: Worker


@contextmanager
def start_workers(count: int, devices: Sequence[str]) -> Iterator[Submit]:
    """With none, each call runs at once in this process."""
    threads = max(1, available_cores() // max(count, 1))
    if count:
        with processes_on_devices(count, devices, _set_up, threads, has_models=True) as submit:
            yield lambda function, *arguments: submit(_call, function, *arguments)
        return
    worker = Worker(threads, devices[0])

    def call(function: Callable[..., Any], *arguments: object) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(worker, *arguments))
        return future

    try:
        yield call
    finally:
        worker.close()


def _set_up(threads: int, device: str) -> None:
    global _worker
    _worker = Worker(threads, device)


def _call(function: Callable[..., Any], *arguments: object) -> Any:
    return function(_worker, *arguments)
