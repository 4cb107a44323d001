"""The text of trainers' lists. Each utterance takes exactly one line, whatever its transcript holds."""

import csv
import io
import json
import re
from collections.abc import Iterable
from pathlib import Path

from shardtts.errors import UsageError

Rows = Iterable[Iterable[object]]

_CONTROLS = r"\x00-\x1f\x7f-\x9f\u2028\u2029"
_BREAKS = re.compile(rf" *[{_CONTROLS}][ {_CONTROLS}]*")
_BREAKS_AND_PIPES = re.compile(rf" *[|{_CONTROLS}][ |{_CONTROLS}]*")
_UNFIT_FOR_A_PATH = re.compile(rf"[|{_CONTROLS}\ud800-\udfff]")


def on_one_line(text: str) -> str:
    """With a space for each run of line breaks, tabs and other control codes."""
    return _BREAKS.sub(" ", text).strip()


def as_bare_cell(text: str) -> str:
    """The same for pipes too, as a trainer that merely splits its lines knows no way to quote one."""
    return _BREAKS_AND_PIPES.sub(" ", text).strip()


def bare_list(rows: Rows) -> bytes:
    """For a trainer that splits each line at its pipes."""
    return "".join("|".join(as_bare_cell(str(cell)) for cell in row) + "\n" for row in rows).encode()


def quoted_list(rows: Rows) -> bytes:
    """For one that reads with Python's `csv`, where a quotation mark that is not doubled would swallow rows."""
    text = io.StringIO()
    csv.writer(text, delimiter="|", lineterminator="\n").writerows([on_one_line(str(c)) for c in row] for row in rows)
    return text.getvalue().encode()


def json_file(content: object) -> bytes:
    return json.dumps(content, ensure_ascii=False, indent=1).encode()


def require_listable(folder: Path) -> None:
    """For a trainer whose lists have whole paths."""
    if found := _UNFIT_FOR_A_PATH.search(str(folder)):
        raise UsageError(f"this trainer's lists cannot name {str(folder)!r}, as it has a {found[0]!r}; choose another")
