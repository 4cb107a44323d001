"""Takes the recordings through the workers, shows progress, and lets one that fails cost only itself."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from shardtts.building.options import Notices
from shardtts.errors import CorpusError
from shardtts.models.files import File
from shardtts.progress import Progress
from shardtts.segmenting.activity import FRAMES_PER_SECOND
from shardtts.segmenting.drops import Drop
from shardtts.segmenting.listening import Crew, Listener
from shardtts.segmenting.models import Models
from shardtts.segmenting.pairing import Recording
from shardtts.segmenting.recording import Segmented, segment_recording
from shardtts.text.languages import name_of

Result = TypeVar("Result")


class Run:
    """Several recordings are under way at once, so that the workers are busy also when those are short."""

    def __init__(self, crew: Crew, models: Models, weights: File, notify: Notices, threads: int) -> None:
        self.failed: dict[str, str] = {}
        self._crew = crew
        self._models = models
        self._weights = weights
        self._notify = notify
        self._threads = threads
        self._progress_turn = threading.Lock()

    def segment_all(self, recordings: Sequence[Recording], is_visible: bool) -> list[Segmented]:
        seconds = self._each(recordings, lambda recording: self._listener(recording).seconds())
        total = sum(map(int, seconds.values()))
        with Progress("seconds heard", total, visible=is_visible) as progress:
            results = self._each(seconds, lambda recording: self._segment(recording, int(seconds[recording]), progress))
        if not results:
            raise CorpusError(next(iter(self.failed.values())))
        return list(results.values())

    def _segment(self, recording: Recording, seconds: int, progress: Progress) -> Segmented:
        # With no text, two recognisers may pass over it.
        passes = 1 if recording.text else 2
        frames = shown = 0

        def advance(more_frames: int) -> None:
            nonlocal frames, shown
            frames += more_frames
            more = min(seconds, frames // (passes * FRAMES_PER_SECOND)) - shown
            shown += more
            if more:
                with self._progress_turn:
                    progress.advance(more, more)

        try:
            listener = Listener(recording.path, recording.name, self._crew, advance)
            result = segment_recording(recording, listener, self._models, self._weights)
        finally:
            advance(passes * seconds * FRAMES_PER_SECOND)
        if any(stretch.drop is Drop.WRONG_TEXT for stretch in result.stretches):
            cause = (
                f"what is said in {recording.path} is not in {recording.text}, as heard in {name_of(result.language)}"
            )
            self._fail(recording, f"{cause}; give it its own text or none, or name its --language")
        return result

    def _listener(self, recording: Recording) -> Listener:
        return Listener(recording.path, recording.name, self._crew)

    def _each(self, recordings: Iterable[Recording], work: Callable[[Recording], Result]) -> dict[Recording, Result]:
        """Less those whose files cannot be used."""

        def attempt(recording: Recording) -> tuple[Recording, Result | None]:
            try:
                return recording, work(recording)
            except CorpusError as error:
                self._fail(recording, str(error))
                return recording, None

        threads = ThreadPoolExecutor(max(1, self._threads))
        try:
            attempts = threads.map(attempt, recordings) if self._threads else map(attempt, recordings)
            return {recording: result for recording, result in attempts if result is not None}
        finally:
            threads.shutdown(wait=False, cancel_futures=True)  # After a failure, they end when the workers do.

    def _fail(self, recording: Recording, cause: str) -> None:
        self.failed[str(recording.path)] = cause
        self._notify(cause)
