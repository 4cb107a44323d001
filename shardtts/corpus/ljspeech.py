"""Rows of cells between pipes, as in LJSpeech's `id|text|normalised text`.

This is not CSV: a quotation mark is part of the transcript, and LJSpeech has a hundred rows with an unmatched one.
"""

import difflib
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from shardtts.corpus.listing import Listing
from shardtts.corpus.rows import role_of, utterance_from_row
from shardtts.corpus.utterance import LeftOut, Utterance
from shardtts.errors import CorpusError, UsageError

_ROWS_TO_JUDGE_BY = 200
_PLAIN = ("audio", "text")
_NORMALIZED = ("audio", "text", "normalized_text")
_CSV_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(\.[0-9]+)?")
_SPEAKER_LIKE = re.compile(r"[\w-]{1,40}")


def recognises(line: str) -> bool:
    return "|" in line


def read(listing: Listing) -> Iterator[Utterance | LeftOut]:
    rows = ((number, cells) for number, line in listing.lines() if any(cells := _cells(line)))
    first_rows = list(itertools.islice(rows, _ROWS_TO_JUDGE_BY))
    header = _filled(first_rows.pop(0)[1]) if first_rows and _is_header(_filled(first_rows[0][1])) else None
    if listing.columns and not _names_audio(listing.columns):
        raise UsageError(f"--columns {','.join(listing.columns)} has neither an audio nor an id column")
    columns = listing.columns or header or _guess_columns([_filled(cells) for _, cells in first_rows], listing)
    # Only a normalised transcript may be left off. With another cell missing, which one is not known.
    fewest_cells = len(columns) - (role_of(columns[-1]) == "normalized_text")
    for number, cells in itertools.chain(first_rows, rows):
        if columns == _PLAIN and _is_normalized(_filled(cells)) and _needed_normalizing(*cells[1:3]):
            yield utterance_from_row(dict(zip(_NORMALIZED, cells, strict=False)), listing, number)
        elif len(cells) < fewest_cells or any(cells[len(columns) :]):
            reason = f"malformed row: {len(cells)} cells for the columns {'|'.join(columns)}"
            yield LeftOut(cells[0], listing.source(number), reason)
        else:
            yield utterance_from_row(dict(map(_typed, columns, cells)), listing, number)


def _cells(line: str) -> list[str]:
    cells = [cell.strip() for cell in line.split("|")]
    # A spreadsheet quotes every cell, or those that hold a quotation mark, which it then doubles.
    all_quoted = _CSV_QUOTED.fullmatch(cells[0]) is not None
    return [
        match[1].replace('""', '"') if (all_quoted or '""' in cell) and (match := _CSV_QUOTED.fullmatch(cell)) else cell
        for cell in cells
    ]


def _typed(column: str, cell: str) -> tuple[str, str | float]:
    """A label that is plainly a number becomes one, so that it can be filtered by range. 007 stays text."""
    number = _NUMBER.fullmatch(cell) if role_of(column) is None else None
    return column, cell if number is None else float(cell) if number[1] else int(cell)


def _filled(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    return cells[: max(position for position, cell in enumerate(cells) if cell) + 1]


def _names_audio(columns: Sequence[str]) -> bool:
    return any(role_of(column) in ("audio", "id") for column in columns)


def _is_header(cells: list[str]) -> bool:
    return _names_audio(cells) and sum(role_of(cell) is not None for cell in cells) >= min(2, len(cells))


def _guess_columns(rows: list[list[str]], listing: Listing) -> tuple[str, ...]:
    """Only where the rows leave no doubt, since a speaker taken for a transcript would train without an error."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    width = max(sorted(widths), key=widths.__getitem__, default=2)
    if width == 2:
        return _PLAIN
    full = [cells for cells in rows if len(cells) == width]
    if width == 3:
        if 2 * sum(map(_is_normalized, full)) > len(full):
            return _NORMALIZED
        second, third = (_are_speakers([cells[position] for cells in full]) for position in (1, 2))
        if second != third:
            return ("audio", "speaker", "text") if second else ("audio", "text", "speaker")
    raise CorpusError(
        f"{listing.path}: cannot tell what the {width} columns of {'|'.join(full[0])[:80]!r} are; "
        "name them with --columns, such as audio,speaker,text or audio,text,normalized_text"
    )


def _is_normalized(cells: list[str]) -> bool:
    """Whether the third cell is the second, spelt another way."""
    return len(cells) == 3 and (
        cells[1] == cells[2]
        or difflib.SequenceMatcher(None, cells[1][:200].lower(), cells[2][:200].lower(), autojunk=False).ratio() > 0.5
    )


def _needed_normalizing(text: str, normalized: str) -> bool:
    """Among rows of two cells, a third that is merely similar may be the rest of a transcript with a pipe in it."""
    same_letters = re.sub(r"\W", "", text.lower()) == re.sub(r"\W", "", normalized.lower())
    return same_letters or re.search(r"[\d$£€%&]|\. ", text) is not None


def _are_speakers(values: list[str]) -> bool:
    """Single words that repeat, or codes with a digit, such as p225."""
    repeats = 2 * len(set(values)) <= len(values)
    coded = all(value.isascii() and any(map(str.isdigit, value)) for value in values)
    return (repeats or coded) and all(map(_SPEAKER_LIKE.fullmatch, values))
