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
from shardtts.segmenting.activity import FRAMES_PER_SECOND, STEP_FRAMES, Activity, FrameSpan, quiet_frames
from shardtts.segmenting.memory import Memory
from shardtts.segmenting.recognisers import CtcWords, SpokenLanguage, WhisperRecogniser, WhisperWords
from shardtts.segmenting.windows import speech_windows
from shardtts.segmenting.words import HeardWords, heard_in
from shardtts.segmenting.worker import Submit, Worker
from shardtts.storage.local import explain_os_errors

# Raise this when a model's output for the same audio changes.
LISTENING_VERSION = 1

_ACTIVITY_FRAMES = 12 * STEP_FRAMES
_CTC_WINDOW_SECONDS = 12  # Attention costs the square of the length, and longer windows are heard no better.
_WHISPER_WINDOW_SECONDS = 29.5
_LANGUAGE_WINDOWS = 3
_ACTIVITY_SHARE, _RECOGNITION_SHARE = 0.1, 0.85  # Roughly, of the work on a recording.


class Crew(NamedTuple):
    """What all recordings of a run share."""

    submit: Submit
    memory: Memory
    tasks_ahead: int
    batch_seconds: float


class ListeningTask(NamedTuple):
    """One call in a worker, whose result is kept."""

    deciding: object  # All that decides its result, besides the recording.
    function: Callable[..., Any]  # Of a worker, the recording's path, and the arguments.
    arguments: tuple[Any, ...]


class Listener:
    """Runs models over one recording. `reach` is told how much of it is done, in frames."""

    def __init__(self, path: Path, name: str, crew: Crew, reach: Callable[[float], None] = lambda frames: None) -> None:
        with explain_os_errors("read", path):
            status = path.stat()
        self.identity = fingerprint(LISTENING_VERSION, name, status.st_size, status.st_mtime_ns)
        self._path = path
        self._crew = crew
        self._reach = reach
        self._done_frames = 0.0

    def seconds(self) -> float:
        return float(next(self.results([ListeningTask("seconds", Worker.seconds, ())])))

    def activity(self, weights: File) -> Activity:
        frames = math.floor(self.seconds() * FRAMES_PER_SECOND)
        whole_steps = max(1, math.ceil(frames / STEP_FRAMES)) * STEP_FRAMES
        spans = list(itertools.pairwise([*range(0, whole_steps, _ACTIVITY_FRAMES), whole_steps]))
        tasks = (ListeningTask((weights.checksum, span), Worker.activity, (span, weights)) for span in spans)
        blocks = self._advancing(spans, self.results(tasks), _ACTIVITY_SHARE)
        return Activity(*(np.concatenate(arrays)[:frames] for arrays in zip(*blocks, strict=True)))

    def language(self, detector: SpokenLanguage, activity: Activity) -> str:
        """The spoken language, by a vote of the longest windows, so that credits in another do not count.

        Somebody must speak in the recording.
        """
        windows = speech_windows(activity, _WHISPER_WINDOW_SECONDS)
        longest = sorted(windows, key=lambda window: window[0] - window[1])[:_LANGUAGE_WINDOWS]
        votes = Counter(map(heard_text, self.outputs(detector, longest)))
        return votes.most_common(1)[0][0]

    def ctc_words(self, recogniser: CtcWords, activity: Activity, passes: int) -> HeardWords:
        """`passes` is how many recognisers hear the recording in all."""
        windows = speech_windows(activity, _CTC_WINDOW_SECONDS)
        outputs = self.outputs(recogniser, windows)
        return heard_in(windows, self._advancing(windows, outputs, _RECOGNITION_SHARE / passes))

    def whisper_words(self, recogniser: WhisperWords, activity: Activity, language: str, passes: int) -> HeardWords:
        windows = speech_windows(activity, _WHISPER_WINDOW_SECONDS)
        is_spoken = ~quiet_frames(activity)

        def extras(window: FrameSpan) -> tuple[str, Array]:
            start, end = window
            return language, is_spoken[start:end:2]  # Whisper's frames are twice as long.

        outputs = self.outputs(recogniser, windows, extras, variant=language)
        return heard_in(windows, self._advancing(windows, outputs, _RECOGNITION_SHARE / passes))

    def outputs(
        self,
        field: Batched,
        spans: Sequence[FrameSpan],
        extras: Callable[[FrameSpan], tuple[Any, ...]] = lambda span: (),
        variant: str = "",
    ) -> Iterator[Array]:
        """The field's value for each span. `variant` tells apart the results of different `extras`."""
        model = (type(field).__name__, field.version, field.environment(), variant)
        padded_seconds = _WHISPER_WINDOW_SECONDS if isinstance(field, WhisperRecogniser) else 0
        tasks = (
            ListeningTask((model, batch), Worker.outputs, (field, batch, list(map(extras, batch))))
            for batch in batches_of(spans, self._crew.batch_seconds, padded_seconds)
        )
        return itertools.chain.from_iterable(self.results(tasks))

    def results(self, tasks: Iterable[ListeningTask]) -> Iterator[Any]:
        """Each task's result, in order, with the next few tasks under way."""
        started = map(self._start, tasks)
        queue = deque(itertools.islice(started, self._crew.tasks_ahead))
        while queue:
            key, result = queue.popleft()
            if isinstance(result, Future):
                result = result.result()
                self._crew.memory.put(key, result)
            yield result
            queue.extend(itertools.islice(started, 1))

    def _start(self, task: ListeningTask) -> tuple[str, Any]:
        """The key, and the result or its future."""
        key = fingerprint(self.identity, task.deciding)
        known = self._crew.memory.get(key)
        if known is not None:
            return key, known
        return key, self._crew.submit(task.function, self._path, *task.arguments)

    def _advancing(self, spans: Sequence[FrameSpan], results: Iterable[Any], share: float) -> Iterator[Any]:
        """Pass the results on and report progress. `share` is their part of all the work on the recording."""
        earlier = self._done_frames
        for (_, end), result in zip(spans, results, strict=True):
            self._done_frames = earlier + share * end
            self._reach(self._done_frames)
            yield result


def batches_of(spans: Sequence[FrameSpan], batch_seconds: float, padded_seconds: float) -> Iterator[list[FrameSpan]]:
    """Neighbouring spans, up to `batch_seconds` in all. One that is shorter than `padded_seconds` counts as that."""
    batch: list[FrameSpan] = []
    total = 0.0
    for start, end in spans:
        seconds = max(padded_seconds, (end - start) / FRAMES_PER_SECOND)
        if batch and total + seconds > batch_seconds:
            yield batch
            batch, total = [], 0.0
        batch.append((start, end))
        total += seconds
    if batch:
        yield batch
