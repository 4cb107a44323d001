"""One recording, from its file and its text to its clips and their voices."""

import dataclasses
import functools
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from shardtts.format.hashing import fingerprint
from shardtts.format.members import Array
from shardtts.models.files import File
from shardtts.segmenting.activity import Activity, quiet_frames
from shardtts.segmenting.cuts import Bounds
from shardtts.segmenting.cutting import CUTTING_VERSION, Stretch, cut_recording
from shardtts.segmenting.drops import Drop
from shardtts.segmenting.listening import Listener, ListeningTask
from shardtts.segmenting.models import Models
from shardtts.segmenting.pairing import Recording
from shardtts.segmenting.pauses import EXACT, ROUGH, Timing, find_pauses
from shardtts.segmenting.turns import frames_of_turns, phrase_spans
from shardtts.segmenting.words import HeardWords, Text
from shardtts.segmenting.worker import Worker
from shardtts.text.languages import ENGLISH, UNDETERMINED, base_language

_ENGLISH_WORDS = re.compile(r"\b(?:the|and|of|that|with|you|it|this|but|have)\b", re.IGNORECASE)
_ENGLISH_SHARE = 0.07  # Of its words, English has about twice as many of those, and other languages hardly any.
_LEAST_SHARE_IN_TEXT = 0.1  # Of the speech that could be compared with it.

_text_of = functools.lru_cache(maxsize=1)(Text)  # A worker cuts one chapter after another from the same book.


class Segmented(NamedTuple):
    recording: Recording
    seconds: float
    language: str
    stretches: list[Stretch]
    vectors: list[Array]  # Of the clips' voices.
    has_exact_cuts: bool

    @property
    def clips(self) -> list[Stretch]:
        return [stretch for stretch in self.stretches if stretch.drop is None]


@dataclasses.dataclass(frozen=True)
class _Cutting:
    """A call of `cut_recording`, for a worker to make: matching takes seconds, and eSpeak serves one thread."""

    activity: Activity
    heard: HeardWords
    text: str | None
    language: str
    timing: Timing
    bounds: Bounds

    def __call__(self, worker: Worker, path: Path) -> list[Stretch]:
        text = None if self.text is None else _text_of(self.text)
        return cut_recording(self.activity, self.heard, text, self.language, self.timing, self.bounds)

    def deciding(self) -> list[Any]:
        arrays = (*self.activity, self.heard.starts, self.heard.ends, self.heard.confidences)
        texts = [self.heard.text.content, self.text, self.language]
        return [CUTTING_VERSION, [fingerprint(array.tobytes()) for array in arrays], texts, self.timing, self.bounds]


def segment_recording(
    recording: Recording, text: str | None, listener: Listener, models: Models, activity_weights: File
) -> Segmented:
    """Hear and cut one recording. Raises `CorpusError` if its audio cannot be used."""
    options = models.options
    activity = listener.activity(activity_weights)
    if not activity.voices.any():
        silence = Stretch(0, len(activity.voices), Drop.PAUSE)
        return Segmented(recording, listener.seconds(), UNDETERMINED, [silence], [], has_exact_cuts=True)
    language = options.language or _language(text, listener, activity, models)
    base = base_language(language)
    if ctc := models.ctc_for(base):
        passes = 2 if text is None else 1
        heard, timing = listener.ctc_words(ctc, activity, passes), EXACT
        if text is None:  # Whisper spells and punctuates better. The CTC model then checks it as it would a book.
            text = listener.whisper_words(models.whisper, activity, base, passes).text.content
    else:
        heard, timing = listener.whisper_words(models.whisper, activity, base, passes=1), ROUGH
    _add_missed_turns(activity, heard, timing, listener, models)
    cutting = _Cutting(activity, heard, text, base, timing, Bounds(options.min_seconds, options.max_seconds))
    rows = next(listener.results([ListeningTask(cutting.deciding(), cutting, ())]))
    # From the memory they come as plain lists.
    stretches = [Stretch(start, end, Drop(drop) if drop else None, *others) for start, end, drop, *others in rows]
    stretches = _without_text(stretches) if recording.text is None else _unless_wrong_text(stretches)
    spans = [(stretch.start, stretch.end) for stretch in stretches if stretch.drop is None]
    vectors = list(listener.outputs(models.voice_field, spans))
    return Segmented(recording, listener.seconds(), language, stretches, vectors, timing == EXACT)


def _add_missed_turns(
    activity: Activity, heard: HeardWords, timing: Timing, listener: Listener, models: Models
) -> None:
    if len(heard.text):
        spans = phrase_spans(find_pauses(heard, quiet_frames(activity), timing).values())
        vectors = listener.outputs(models.turn_field, spans)
        activity.turns[list(frames_of_turns(spans, vectors))] = True


def _language(text: str | None, listener: Listener, activity: Activity, models: Models) -> str:
    """The spoken language. A text that is plainly English spares loading Whisper."""
    if text and len(_ENGLISH_WORDS.findall(text)) >= _ENGLISH_SHARE * len(text.split()):
        return ENGLISH
    return listener.language(models.detector, activity)


def _without_text(stretches: list[Stretch]) -> list[Stretch]:
    """The stretches of a transcribed recording. Where two recognisers differ, no text was misread."""
    differing = (Drop.NOT_IN_TEXT, Drop.MISREAD)
    return [stretch._replace(drop=Drop.UNCLEAR) if stretch.drop in differing else stretch for stretch in stretches]


def _unless_wrong_text(stretches: list[Stretch]) -> list[Stretch]:
    """The stretches, or with all their speech dropped if hardly any of it is in the text.

    Any two texts share a few phrases, and the clips of those would hide the mistake.
    """
    frames: Counter[Drop | None] = Counter()
    for stretch in stretches:
        frames[stretch.drop] += stretch.end - stretch.start
    # A misread phrase counts neither way, as three words that match by chance make one.
    in_text = sum(frames[drop] for drop in (None, Drop.RETAKE, Drop.TOO_SHORT, Drop.TOO_LONG))
    if in_text >= _LEAST_SHARE_IN_TEXT * (in_text + frames[Drop.NOT_IN_TEXT]):
        return stretches
    return [each if each.drop is Drop.PAUSE else Stretch(each.start, each.end, Drop.WRONG_TEXT) for each in stretches]
