"""The labels that Audacity exports: on each line a start and an end in seconds, and any text."""

import itertools
import re
import statistics
from collections.abc import Callable
from typing import NamedTuple

from shardtts.corpus.tables.cells import filled, split_cells
from shardtts.corpus.tables.resaved import Line, restored
from shardtts.reasons import Kind, Reason

_TIME = r"-?\d*[.,]?\d+(?:[eE][-+]?\d+)?"  # Audacity writes the decimal mark of the user's language.
_WITH_TABS = re.compile(rf"({_TIME}) *\t *({_TIME}) *(?:\t(.*))?")
# An editor may have put spaces for the tabs. A transcript may start with two numbers too, but hardly with such.
_WITH_SPACES = re.compile(r"(\d+[.,]\d{3,}) +(\d+[.,]\d{3,})(?: +(.*))?")
_FREQUENCIES = re.compile(rf"\\\s+{_TIME}\s+{_TIME}")  # Of a selection in the spectrogram, under its label.
_SECONDS_OF_A_WORD = 0.7


class Label(NamedTuple):
    line_number: int
    start_seconds: float
    end_seconds: float | None  # None: that of the recording.
    text: str


class BadLabel(NamedTuple):
    line_number: int
    reason: Reason


def read_labels(lines: list[Line], notify: Callable[[str], None]) -> list[Label | BadLabel]:
    """Empty if the lines are no labels."""
    if not any(_match(line.strip('"')) for _, line in lines):
        return []
    lines = [(number, line.strip()) for number, line in restored(lines, notify)]
    parsed = [_parse(number, line) for number, line in lines if not _FREQUENCIES.fullmatch(line)]
    labels = [label for label in parsed if isinstance(label, Label)]
    if labels and all(map(_is_point, labels)):
        notify("its labels are all points, so each segment lasts until the next label")
        starts = sorted({label.start_seconds for label in labels})
        ends = dict(itertools.pairwise(starts))
        return [
            each._replace(end_seconds=ends.get(each.start_seconds)) if isinstance(each, Label) else each
            for each in parsed
        ]
    return [_as_marker(each) if isinstance(each, Label) and _is_point(each) else each for each in parsed]


def is_alignment(labels: list[Label | BadLabel]) -> bool:
    """Whether they are the words or phones of running speech, which an aligner wrote in this form."""
    spans = [(each.start_seconds, each.end_seconds) for each in labels if isinstance(each, Label) and each.end_seconds]
    if len(spans) < 2 or any(" " in each.text for each in labels if isinstance(each, Label)):
        return False
    touching = sum(end == start for (_, end), (start, _) in itertools.pairwise(spans))
    are_short = statistics.median(end - start for start, end in spans) < _SECONDS_OF_A_WORD
    return are_short and 2 * touching >= len(spans) - 1


def _match(line: str) -> re.Match[str] | None:
    return _WITH_TABS.fullmatch(line) or _WITH_SPACES.fullmatch(line)


def _parse(number: int, line: str) -> Label | BadLabel:
    match = _match(line)
    texts = filled(split_cells(f"\t{match[3] or ''}", "\t"))[1:] if match else []
    if match is None or len(texts) > 1:
        details = f"a label is a start, an end and a text with tabs between them, not {line[:60]!r}"
        return BadLabel(number, Reason.of(Kind.MALFORMED_ROW, details))
    start, end = (float(time.replace(",", ".")) for time in match.group(1, 2))
    return Label(number, start, end, "".join(texts))


def _is_point(label: Label) -> bool:
    return label.start_seconds == label.end_seconds


def _as_marker(point: Label) -> BadLabel:
    """Among regions, a point is more likely a note than the start of a line."""
    details = (
        f"the label {point.text[:60]!r} is a point at {point.start_seconds} s; drag it over its speech or delete it"
    )
    return BadLabel(point.line_number, Reason.of(Kind.BAD_SEGMENT, details))
