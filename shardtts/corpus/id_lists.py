"""A text file with an id on each line, or a table with an id column.

An id that a bare line would garble is written as a JSON string.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

from shardtts.corpus.edits.files import is_header, read_edit_file
from shardtts.corpus.edits.row import id_in
from shardtts.corpus.listing import Listing


def read_ids(path: str | os.PathLike[str]) -> set[str]:
    listing = Listing(Path(path), takes_encoding=False)
    if not _is_table(listing):
        return {_id_of(line) for _, line in listing.lines()}
    rows = read_edit_file(listing, is_id=lambda text: False, notify=lambda notice: None)
    return {id_in(row).strip() if row.header.separator else id_in(row) for row in rows}


def id_line(utterance_id: str) -> str:
    is_plain = utterance_id.isprintable() and utterance_id == utterance_id.strip() and utterance_id[:1] != '"'
    return f"{utterance_id if is_plain else json.dumps(utterance_id)}\n"


def _is_table(listing: Listing) -> bool:
    """Whether both its name and content say so. A plain list's first id may be `key`, or start with a brace."""
    suffix = listing.path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".jsonl"):
        return suffix == ".parquet"
    _, first_line = next(listing.lines(), (0, ""))
    return first_line.startswith("{") if suffix == ".jsonl" else is_header(first_line)


def _id_of(line: str) -> str:
    if line.startswith('"'):
        with suppress(ValueError):
            return str(json.loads(line))
    return line
