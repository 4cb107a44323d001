"""The pauses between words, which are the only places where a recording is cut."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from shardtts.format.members import Array
from shardtts.segmenting.activity import Span, runs
from shardtts.segmenting.words import NO_MARK, Heard

_TAIL_FRAMES, _LEAD_FRAMES = 22, 14  # Of a pause, a clip keeps this much at its end and at its start.
_SURELY_NO_CLOSURE_FRAMES = 20  # The silence inside a final "t" is shorter, so a clip may end in any that is as long.
_LONGEST_CLICK_FRAMES = 2


class Precision(NamedTuple):
    """What a recogniser's times allow, in frames."""

    shortest_pause: int
    shortest_unmarked_pause: int  # Where it wrote no punctuation.
    error: int  # How far from a pause it may put the end of the word before it.


EXACT = Precision(shortest_pause=13, shortest_unmarked_pause=13, error=0)
ROUGH = Precision(shortest_pause=22, shortest_unmarked_pause=35, error=25)


class Pause(NamedTuple):
    """In frames. It may hold a breath or a noise."""

    start: int
    end: int
    end_of_clip: int  # Of a clip that ends here.
    start_of_clip: int


def find_pauses(heard: Heard, quiet: Array, precision: Precision) -> dict[int, Pause]:
    """By the position of the word that follows. There is one before the first word, and one after the last."""
    count, silences = len(heard.text), defaultdict(list)
    for silence in _silences(quiet):
        if (position := _word_after(silence, heard, precision)) is not None:
            silences[position].append(silence)
    pauses = {position: _pause(own) for position, own in silences.items()}
    first, last = max(0, int(heard.starts[0]) - _TAIL_FRAMES), min(len(quiet), int(heard.ends[-1]) + 2 * _TAIL_FRAMES)
    pauses.setdefault(0, Pause(first, first, first, first))
    pauses.setdefault(count, Pause(last, last, last, last))
    start, end = pauses[0], pauses[count]  # No other clip needs a share of these.
    pauses[0] = start._replace(start_of_clip=min(start.start_of_clip, max(start.start, start.end - _LEAD_FRAMES)))
    pauses[count] = end._replace(end_of_clip=max(end.end_of_clip, min(end.end, end.start + _TAIL_FRAMES)))
    return dict(sorted(pauses.items()))


def _silences(quiet: Array) -> list[Span]:
    joined: list[Span] = []
    for start, end in runs(quiet):
        if joined and start - joined[-1][1] <= _LONGEST_CLICK_FRAMES:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined


def _word_after(silence: Span, heard: Heard, precision: Precision) -> int | None:
    """None if the silence is too short, or if it is not certain between which words it lies."""
    start, end = silence
    if end - start < precision.shortest_pause:
        return None
    count, middle = len(heard.text), (start + end) // 2
    nearest = int(np.searchsorted(heard.starts, middle))
    distances = {}
    for position in range(max(0, nearest - 2), min(count, nearest + 1) + 1):
        gap_start = heard.ends[position - 1] if position else 0
        gap_end = heard.starts[position] if position < count else end
        if precision.error == 0 and not gap_start <= middle <= gap_end:
            continue
        if (distance := max(0, gap_start - end, start - gap_end)) <= precision.error:
            distances[position] = distance
    marked = [position for position in distances if position == 0 or heard.text.ending(position - 1) != NO_MARK]
    if not marked and end - start < precision.shortest_unmarked_pause:
        return None
    ranked = sorted(marked or distances, key=distances.__getitem__)
    has_rival = len(ranked) > 1 and distances[ranked[1]] - distances[ranked[0]] < precision.error / 2
    return ranked[0] if ranked and not has_rival else None


def _pause(silences: list[Span]) -> Pause:
    long_enough = (silence for silence in silences if silence[1] - silence[0] >= _SURELY_NO_CLOSURE_FRAMES)
    first, last = next(long_enough, max(silences, key=lambda silence: silence[1] - silence[0])), silences[-1]
    end_of_clip, start_of_clip = min(first[0] + _TAIL_FRAMES, first[1]), max(last[1] - _LEAD_FRAMES, last[0])
    if end_of_clip > start_of_clip:
        share = _TAIL_FRAMES / (_TAIL_FRAMES + _LEAD_FRAMES)
        end_of_clip = start_of_clip = round(first[0] + share * (last[1] - first[0]))
    return Pause(first[0], last[1], end_of_clip, start_of_clip)
