"""What a cell of an edit says: the value that is there already, perhaps as another program saved it, or a new one.

No cell here is empty. A `separator` is that of a text table, whose cells are all text, or None if values have types.
"""

import re

from shardtts.corpus.names import language_code
from shardtts.corpus.rows import as_speaker, as_text
from shardtts.corpus.tables.spreadsheets import as_read_back, from_cell, is_rounded_form, is_saved_form, number_in
from shardtts.corpus.tables.table import typed
from shardtts.format.edit_log import same_label
from shardtts.format.members import Label

_ANSWERS = dict.fromkeys(("true", "yes", "y", "x", "1", "1.0"), True)
_ANSWERS |= dict.fromkeys(("false", "no", "n", "0", "0.0"), False)
_PADDED_WITH_ZEROS = re.compile(r"^[-+]?0[0-9]|[.,][0-9]+0$")


class BadCellError(Exception):
    """A cell cannot be used. Its message completes one that starts like "snr is 'loud'; "."""


def stands_for(cell: Label, value: Label, separator: str | None) -> bool:
    """Whether the cell is the dataset's `value`, perhaps as another program saved it."""
    if not isinstance(value, str):
        number = _number(cell, separator)
        return number is not None and is_saved_form(number, float(value))
    if not isinstance(cell, str):
        return same_label(cell, value)
    if separator is None:
        return value in (cell, from_cell(cell))  # pandas leaves the apostrophe on what it reads from a CSV.
    return cell == value or cell.strip() == as_read_back(value).strip()


def stands_for_rounded(cell: Label, value: Label, separator: str | None) -> bool:
    """Like `stands_for`, but looser, for a number that cannot be edited. Little is lost by missing its change."""
    number = _number(cell, separator)
    return number is not None and is_rounded_form(number, float(value))


def is_respelt(cell: Label, text: str, separator: str | None) -> bool:
    """Whether the cell is what a program makes of a text that it takes for a number, as 7 is of 007."""
    if isinstance(cell, str) and (separator is None or _PADDED_WITH_ZEROS.search(cell.strip())):
        return False
    number, exact = _number(cell, separator), number_in(text.strip())
    if number is None or exact is None or isinstance(number, bool) != isinstance(exact, bool):
        return False
    return is_saved_form(number, float(exact))


def text_in(cell: Label, separator: str | None) -> str:
    text = as_text(cell)
    if not isinstance(text, str):
        raise BadCellError("it must be text")
    return text.strip()


def speaker_in(cell: Label, separator: str | None) -> str:
    return str(as_speaker(text_in(cell, separator)))


def language_in(cell: Label, separator: str | None) -> str:
    return language_code(text_in(cell, separator))


def answer_in(cell: Label, separator: str | None) -> bool:
    answer = _ANSWERS.get(str(cell).strip().lower())
    if answer is None:
        raise BadCellError("it must be true, false or empty")
    return answer


def text_label_in(cell: Label, separator: str | None) -> Label:
    return cell.strip() if isinstance(cell, str) else cell


def number_label_in(cell: Label, separator: str | None) -> Label:
    if separator is None:
        return typed(cell.strip()) if isinstance(cell, str) else cell  # As csv.DictReader gives numbers.
    number = _number(cell, separator)
    if number is None:
        raise BadCellError("this label is a number in the dataset, so give one such as 12.5, or leave the cell empty")
    return number


def new_label_in(cell: Label, separator: str | None) -> Label:
    """The value of a label that the dataset lacks so far. It gets its type as in a listing."""
    if separator is None:
        return text_label_in(cell, separator)
    return typed(str(cell).strip(), decimal_comma=separator == ";")


def _number(cell: Label, separator: str | None) -> float | None:
    return number_in(cell.strip(), decimal_comma=separator == ";") if isinstance(cell, str) else cell
