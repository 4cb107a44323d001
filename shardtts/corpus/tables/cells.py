"""Lines become rows of cells, whatever separates them.

Python's `csv` will not do: it lets an unmatched quotation mark swallow the next rows, and LJSpeech has a hundred.
Here a mark quotes only if it is matched in the right place. Otherwise it is part of the transcript.
"""

import itertools
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator

SEPARATORS = "|\t;,"
SPACE = " "  # Only between an id and its transcript.

_MAX_LINES_OF_A_CELL = 20
_QUOTED = {s: re.compile(rf' *"((?:[^"]|"")*+)" *(?={re.escape(s)}|\Z)') for s in SEPARATORS}
_LEFT_OPEN = re.compile(r'"(?:[^"]|"")*+\Z')


def split_cells(line: str, separator: str) -> list[str]:
    if separator == SPACE:
        return line.split(maxsplit=1)
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    # Between pipes or tabs, "Yes" is a transcript. A spreadsheet would have doubled its marks, or quoted every cell.
    quotes_freely = separator in ",;" or _QUOTED[separator].match(line) is not None
    cells, position = [], 0
    while position <= len(line):
        quoted = _QUOTED[separator].match(line, position)
        if quoted and (quotes_freely or any(sign in quoted[1] for sign in ('""', separator, "\n")) or not quoted[1]):
            cell, end = quoted[1].replace('""', '"'), quoted.end()
        else:
            end = len(line) if (found := line.find(separator, position)) < 0 else found
            cell = line[position:end]
        cells.append(cell.strip())
        position = end + 1
    return cells


def split_rows(
    lines: Iterable[tuple[int, str]], separator: str, is_row: Callable[[list[str]], bool]
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with its first line's number. No quoted cell joins two lines that `is_row`."""
    remaining = iter(lines)
    ahead: deque[tuple[int, str]] = deque()
    while first := ahead.popleft() if ahead else next(remaining, None):
        number, line = first
        cells = split_cells(line, separator)
        if '"' in line and separator != SPACE and _is_open(cells):
            ahead.extend(itertools.islice(remaining, _MAX_LINES_OF_A_CELL - len(ahead)))
            rows = int(is_row(cells))
            for count, (_, following) in enumerate(ahead, 1):
                if (rows := rows + is_row(split_cells(following, separator))) > 1:
                    break
                line += f"\n{following}"
                if '"' in following and _is_closed(line, separator):
                    cells, ahead = split_cells(line, separator), deque(itertools.islice(ahead, count, None))
                    break
        if any(cells):
            yield number, cells


def _is_open(cells: list[str]) -> bool:
    return any(map(_LEFT_OPEN.match, cells))


def _is_closed(lines: str, separator: str) -> bool:
    """Whether every line end lies inside a well-quoted cell."""
    cells = (match[1] for match in re.finditer(rf"(?:\A|{re.escape(separator)}){_QUOTED[separator].pattern}", lines))
    return sum(cell.count("\n") for cell in cells) == lines.count("\n")


def filled(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]
