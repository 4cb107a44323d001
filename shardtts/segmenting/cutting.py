"""From what was heard in one recording to its clips, and to the reason for every stretch between them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shardtts.format.members import Array
from shardtts.segmenting.activity import Activity, Span, quiet_frames, runs
from shardtts.segmenting.cuts import Bounds, choose_clips, seconds_of
from shardtts.segmenting.drops import Drop
from shardtts.segmenting.invention import own_matches
from shardtts.segmenting.matching import match_words
from shardtts.segmenting.pauses import Precision, find_pauses
from shardtts.segmenting.phrases import Phrase, find_phrases, spoken_frames
from shardtts.segmenting.words import Heard, Text

# Raise this when the same words and pauses give other clips.
CUTTING_VERSION = 1

_LEAST_UNHEARD_FRAMES = 50  # Less speech than this, with no word in it, is a breath or a word's edge.


class Stretch(NamedTuple):
    """A clip, or with a `drop`, what lies between clips. In frames."""

    start: int
    end: int
    drop: Drop | None
    text: str = ""
    agreement: float = 0.0


def cut_recording(
    activity: Activity, heard: Heard, text: Text | None, language: str, precision: Precision, bounds: Bounds
) -> list[Stretch]:
    """They follow each other from the first frame to the last. With no `text`, the heard words are the text."""
    quiet = quiet_frames(activity)
    is_spoken = (activity.voices > 0) & ~quiet
    if len(heard.text) == 0:
        return list(_without_words((0, len(quiet)), is_spoken))
    pauses = find_pauses(heard, quiet, precision)
    if text is None:
        text, matches = heard.text, own_matches(heard, spoken_frames(is_spoken, heard.starts, heard.ends), language)
    else:
        matches = match_words(heard, text, language, pauses)
    phrases = find_phrases(matches, pauses, heard, text, activity, is_spoken)
    stretches, end = [], 0
    for stretch in _with_words(phrases, choose_clips(phrases, bounds), text, bounds):
        stretches += [*_without_words((end, stretch.start), is_spoken), stretch]
        end = stretch.end
    return [*stretches, *_without_words((end, len(quiet)), is_spoken)]


def _with_words(phrases: Sequence[Phrase], clips: Sequence[range], text: Text, bounds: Bounds) -> Iterator[Stretch]:
    clip_at, position = {clip.start: clip for clip in clips}, 0
    while position < len(phrases):
        own = phrases[position : clip_at[position].stop] if position in clip_at else [phrases[position]]
        first, last = own[0], own[-1]
        start, end = first.before.start_of_clip, last.after.end_of_clip
        if position in clip_at:
            agreement = np.average([phrase.agreement for phrase in own], weights=[phrase.frames for phrase in own])
            yield Stretch(start, end, None, text.passage(first.written.start, last.written.stop), float(agreement))
        elif start < end:
            is_long = seconds_of(first, last) > bounds.max_seconds
            yield Stretch(start, end, first.drop or (Drop.TOO_LONG if is_long else Drop.TOO_SHORT))
        position += len(own)


def _without_words(span: Span, is_spoken: Array) -> Iterator[Stretch]:
    offset, position = span[0], span[0]
    for start, end in runs(is_spoken[slice(*span)]):
        if end - start >= _LEAST_UNHEARD_FRAMES:
            if position < offset + start:
                yield Stretch(position, offset + start, Drop.PAUSE)
            yield Stretch(offset + start, offset + end, Drop.UNCLEAR)
            position = offset + end
    if position < span[1]:
        yield Stretch(position, span[1], Drop.PAUSE)
