"""An edit as a user gives it, a file or rows from Python, in a form that can be read again."""

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from shardtts.corpus.edits.files import read_edit_file
from shardtts.corpus.edits.row import EditRow, IsId, header_of_keys, row_of_mapping
from shardtts.corpus.listing import Listing
from shardtts.errors import CorpusError, UsageError
from shardtts.format.hashing import pack_values, unpack_values
from shardtts.storage.spill import Spill, open_spill

EditSource: TypeAlias = str | os.PathLike[str] | Iterable[Mapping[str, Any]]

_ROWS_AT_A_TIME = 4096


@dataclass(frozen=True)
class EditRows:
    """The rows of an edit, which can be gone through again and again.

    `read(is_id, notify)` is a pass for a caller who knows the dataset. An unmatched quotation mark then cannot join the
    rows of two of its ids into one.
    """

    read: Callable[[IsId, Callable[[str], None]], Iterator[EditRow]]

    def __iter__(self) -> Iterator[EditRow]:
        return self.read(lambda text: False, lambda message: None)


@contextmanager
def open_edit_rows(source: EditSource, encoding: str | None = None) -> Iterator[EditRows]:
    """The rows of a CSV, TSV, JSON or Parquet file, of mappings with an id each, or of a pandas DataFrame.

    A file is read in each pass, which is when its faults show. Mappings are read once, here, and kept outside memory.
    """
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.exists() and not path.is_file():
            raise CorpusError(f"{path} is not a plain file; an edit is read more than once, so save it as one")
        yield EditRows(functools.partial(read_edit_file, Listing(path, encoding)))
        return
    if hasattr(source, "columns") and hasattr(source, "to_dict"):
        source = source.to_dict("records")
    if isinstance(source, Mapping) or not isinstance(source, Iterable):
        raise UsageError(f"an edit is the path of a file, or a list of mappings with an id each, not {source!r:.80}")
    with open_spill() as spill:
        _spool(source, spill)
        yield EditRows(lambda is_id, notify: _spooled(spill))


def _spool(mappings: Iterable[object], spill: Spill) -> None:
    spill.execute("CREATE TABLE chunks (data BLOB)")
    rows = itertools.starmap(_row_from_python, enumerate(mappings, 1))
    while chunk := [(row.source, row.header.names, row.cells) for row in itertools.islice(rows, _ROWS_AT_A_TIME)]:
        spill.execute("INSERT INTO chunks VALUES (?)", (pack_values(chunk),))


def _row_from_python(number: int, mapping: object) -> EditRow:
    if not isinstance(mapping, Mapping):
        raise CorpusError(f"row {number}: {mapping!r:.80} is not a mapping, such as {{'id': 'a', 'text': 'Mended.'}}")
    return row_of_mapping(f"row {number}", mapping)


def _spooled(spill: Spill) -> Iterator[EditRow]:
    for (data,) in spill.execute("SELECT data FROM chunks ORDER BY rowid"):
        for source, names, cells in unpack_values(data):
            header = header_of_keys(tuple(names))
            assert header is not None
            yield EditRow(source, header, cells)
