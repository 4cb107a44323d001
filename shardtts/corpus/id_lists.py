"""A text file with an id on each line. An id that a bare line would garble is written as a JSON string."""

import json
import os
from contextlib import suppress
from pathlib import Path

from shardtts.corpus.listing import Listing


def read_ids(path: str | os.PathLike[str]) -> set[str]:
    return {_id_of(line) for _, line in Listing(Path(path), takes_encoding=False).lines()}


def id_line(utterance_id: str) -> str:
    is_plain = utterance_id.isprintable() and utterance_id == utterance_id.strip() and utterance_id[:1] != '"'
    return f"{utterance_id if is_plain else json.dumps(utterance_id)}\n"


def _id_of(line: str) -> str:
    if line.startswith('"'):
        with suppress(ValueError):
            return str(json.loads(line))
    return line
