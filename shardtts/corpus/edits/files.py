"""The rows of a file of edits, through the readers that listings use."""

import itertools
from collections.abc import Callable, Iterator

from shardtts.corpus.edits.row import EditRow, Header, IsId, id_position, row_of_mapping
from shardtts.corpus.listing import Listing
from shardtts.corpus.source import Corpus
from shardtts.corpus.tables import jsonl, parquet
from shardtts.corpus.tables.cells import SEPARATORS, filled, split_cells, split_rows
from shardtts.corpus.tables.spreadsheets import from_cell
from shardtts.errors import CorpusError
from shardtts.format.rejects import LeftOut
from shardtts.storage.local import explain_os_errors

_LINES_TO_FIND_THE_HEADER_IN = 20
_MAX_LINES_OF_A_CELL = 1000
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_edit_file(listing: Listing, is_id: IsId, notify: Callable[[str], None]) -> Iterator[EditRow]:
    """The rows of a table, a JSON file or a Parquet file. Which it is, is told from what it holds."""
    path = listing.path
    with explain_os_errors("read", path), open(path, "rb") as file:
        head = file.read(4)
    if parquet.is_parquet(head):
        return (row_of_mapping(source, row) for source, row in parquet.plain_rows(path, notify))
    if head in _WORKBOOK_MARKS:
        raise CorpusError(f"{path} is a workbook or an archive; save the sheet as CSV in UTF-8")
    _, first_line = next(listing.lines(), (0, ""))
    if not first_line:
        notify(f"{path} is empty")
        return iter(())
    # Ids in braces would make the rows under a header look like JSON.
    if first_line.startswith(("{", "[")) and jsonl.is_json(listing):
        return _json_rows(listing)
    return _delimited_rows(listing, is_id, notify)


def _json_rows(listing: Listing) -> Iterator[EditRow]:
    for source, row in jsonl.objects(listing, Corpus.max_json_depth):
        if isinstance(row, LeftOut):
            raise CorpusError(f"{source}: {row.reason.message}")
        yield row_of_mapping(source, row)


def _delimited_rows(listing: Listing, is_id: IsId, notify: Callable[[str], None]) -> Iterator[EditRow]:
    header_line, separator = _find_header(listing, notify)
    names: list[str] = []
    id_at = 0

    def is_row(cells: list[str]) -> bool:
        return 0 < len(names) <= len(cells) and is_id(from_cell(cells[id_at]))

    lines = itertools.islice(listing.all_lines(), header_line - 1, None)
    rows = split_rows(lines, separator, is_row, padded=True, max_lines=_MAX_LINES_OF_A_CELL)
    _, names = next(rows)
    width = len(filled([name.strip() for name in names]))
    header = Header.of(tuple(map(from_cell, names[:width])), listing.source(header_line), separator)
    id_at = header.id_position
    # A cell too many or too few may be anywhere in the row. Only tabs get trimmed from its end, by editors.
    fewest_cells = id_at + 1 if separator == "\t" else width
    path = str(listing.path)
    for number, cells in rows:
        if cells == names:  # Joined files repeat it.
            continue
        if len(cells) != width:
            if not fewest_cells <= len(cells) <= len(names) or "".join(cells[width:]).strip():
                raise CorpusError(
                    f"{path}:{number}: the row has {len(cells)} cells, and the header has {width}; "
                    f"put quotation marks around a cell that holds {separator!r}, and keep the empty cells"
                )
            cells = cells[:width] + [""] * (width - len(cells))
        if "'" in "".join(cells):
            cells = list(map(from_cell, cells))
        yield EditRow(f"{path}:{number}", header, cells)


def is_header(line: str) -> bool:
    return _separator_of_header(line) is not None


def _separator_of_header(line: str) -> str | None:
    """The separator that makes the line a header with an id column, or None if none does."""
    # The comma is tried first, so that it serves a header with one column.
    splits = {separator: split_cells(line, separator) for separator in reversed(SEPARATORS)}
    widths = {separator: len(cells) for separator, cells in splits.items() if id_position(tuple(cells)) is not None}
    return max(widths, key=widths.__getitem__, default=None)


def _find_header(listing: Listing, notify: Callable[[str], None]) -> tuple[int, str]:
    """The header's line number and its separator."""
    lines = list(itertools.islice(listing.padded_lines(), _LINES_TO_FIND_THE_HEADER_IN))
    first_number, first_line = lines[0]
    for number, line in lines:
        if separator := _separator_of_header(line):
            if number != first_number:
                notify(f"{listing.path}: took what is above line {number} for a title: {first_line[:60]!r}")
            return number, separator
    raise CorpusError(
        f"{listing.source(first_number)}: {first_line[:60]!r} is not a header with an id column; "
        "an edit starts with a line such as id,text, or has a JSON object on each line"
    )
