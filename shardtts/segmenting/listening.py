"""Has the workers run a model over a recording, a batch at a time, and keeps each result."""

import itertools
import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shardtts.fields.batched import Batched
from shardtts.fields.builtin.heard import heard_text
from shardtts.format.hashing import fingerprint
from shardtts.format.members import Array
from shardtts.models.files import File
from shardtts.segmenting.activity import FRAMES_PER_SECOND, STEP_FRAMES, Activity, Span, quiet_frames
from shardtts.segmenting.memory import Memory
from shardtts.segmenting.recognisers import CtcWords, SpokenLanguage, WhisperWords
from shardtts.segmenting.windows import speech_windows
from shardtts.segmenting.words import Heard, heard_in
from shardtts.segmenting.worker import Submit, Worker
from shardtts.storage.local import explain_os_errors

# Raise this when a model's output for the same audio changes.
LISTENING_VERSION = 1

_ACTIVITY_FRAMES = 12 * STEP_FRAMES
_CTC_WINDOW_SECONDS = 12  # Attention costs the square of the length, and longer windows are heard no better.
_WHISPER_WINDOW_SECONDS = 29.5
_LANGUAGE_WINDOWS = 3


class Crew(NamedTuple):
    """What all recordings of a run share."""

    submit: Submit
    memory: Memory
    tasks_ahead: int
    batch_seconds: float


class Listener:
    """Of one recording. `advance` is told of the frames that the slow step, recognition, has passed."""

    def __init__(self, path: Path, name: str, crew: Crew, advance: Callable[[int], None] = lambda frames: None) -> None:
        with explain_os_errors("read", path):
            status = path.stat()
        self.identity = fingerprint(LISTENING_VERSION, name, status.st_size, status.st_mtime_ns)
        self._path = path
        self._crew = crew
        self._advance = advance

    def seconds(self) -> float:
        return float(next(self.results([("seconds", Worker.seconds, ())])))

    def activity(self, weights: File) -> Activity:
        frames = math.floor(self.seconds() * FRAMES_PER_SECOND)
        whole_steps = max(1, math.ceil(frames / STEP_FRAMES)) * STEP_FRAMES
        spans = itertools.pairwise([*range(0, whole_steps, _ACTIVITY_FRAMES), whole_steps])
        blocks = self.results(((weights.checksum, span), Worker.activity, (span, weights)) for span in spans)
        return Activity(*(np.concatenate(arrays)[:frames] for arrays in zip(*blocks, strict=True)))

    def language(self, detector: SpokenLanguage, activity: Activity) -> str | None:
        """By a vote of the longest windows, which leaves out credits in another. None if nobody speaks."""
        windows = speech_windows(activity, _WHISPER_WINDOW_SECONDS)
        longest = sorted(windows, key=lambda window: window[0] - window[1])[:_LANGUAGE_WINDOWS]
        votes = Counter(map(heard_text, self.outputs(detector, longest)))
        return votes.most_common(1)[0][0] if votes else None

    def ctc_words(self, recogniser: CtcWords, activity: Activity) -> Heard:
        windows = speech_windows(activity, _CTC_WINDOW_SECONDS)
        return heard_in(windows, self._advancing(windows, self.outputs(recogniser, windows)))

    def whisper_words(self, recogniser: WhisperWords, activity: Activity, language: str) -> Heard:
        windows, is_spoken = speech_windows(activity, _WHISPER_WINDOW_SECONDS), ~quiet_frames(activity)
        outputs = self.outputs(recogniser, windows, lambda window: (language, is_spoken[slice(*window, 2)]), language)
        return heard_in(windows, self._advancing(windows, outputs))

    def outputs(
        self,
        field: Batched,
        spans: Sequence[Span],
        extras: Callable[[Span], tuple[Any, ...]] = lambda span: (),
        variant: str = "",
    ) -> Iterator[Array]:
        """The field's value for each span. `variant` tells apart the results of different `extras`."""
        model = (type(field).__name__, field.version, field.environment(), variant)
        tasks = (
            ((model, batch), Worker.outputs, (field, batch, list(map(extras, batch)))) for batch in self._batches(spans)
        )
        return itertools.chain.from_iterable(self.results(tasks))

    def results(self, tasks: Iterable[tuple[object, Callable[..., Any], tuple[Any, ...]]]) -> Iterator[Any]:
        """In order. A task has what decides its result, a function of a worker and the path, and more arguments."""
        started = (self._start(*task) for task in tasks)
        queue = deque(itertools.islice(started, self._crew.tasks_ahead))
        while queue:
            key, pending = queue.popleft()
            if isinstance(pending, Future):
                self._crew.memory.put(key, pending := pending.result())
            yield pending
            queue.extend(itertools.islice(started, 1))

    def _start(self, deciding: object, function: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[str, Any]:
        """The key, and the result or its future."""
        key = fingerprint(self.identity, deciding)
        known = self._crew.memory.get(key)
        return key, self._crew.submit(function, self._path, *arguments) if known is None else known

    def _batches(self, spans: Sequence[Span]) -> Iterator[list[Span]]:
        batch: list[Span] = []
        frames = 0
        for start, end in spans:
            if batch and frames + end - start > self._crew.batch_seconds * FRAMES_PER_SECOND:
                yield batch
                batch, frames = [], 0
            batch.append((start, end))
            frames += end - start
        if batch:
            yield batch

    def _advancing(self, windows: Sequence[Span], outputs: Iterable[Array]) -> Iterator[Array]:
        passed = 0
        for (_, end), output in zip(windows, outputs, strict=True):
            self._advance(end - passed)
            passed = end
            yield output
