"""Baker, also called BZNSYP or CSMSC. A clip has a line of text with marks of its pauses, and a line of pinyin."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

from shardtts.corpus.layouts import published
from shardtts.corpus.listing import Listing
from shardtts.corpus.rows import Found, Reading
from shardtts.corpus.tree import Folder
from shardtts.corpus.utterance import Row

_LISTINGS, _AUDIO = "ProsodyLabeling", "Wave"
_NAME = re.compile(r"\d+-\d+\.txt")
_ROW = re.compile(r"(\d+)\s+([^\t]+)")
_PINYIN = re.compile(r"[A-Za-z][!-~\s]*")
_PAUSE = re.compile("#[1-5]")


def find(folder: Folder, reading: Reading) -> list[Found]:
    paths = sorted((folder.path / _LISTINGS).glob("[!.]*.txt")) if _LISTINGS in folder.subfolders else []
    return [found for path in paths for found in find_file(path, reading)]


def find_file(path: Path, reading: Reading) -> list[Found]:
    if published.folder_above(path).name != _LISTINGS:
        return []
    if not (_NAME.fullmatch(path.name) or published.first_rows(path, _ROW, reading)):
        return []
    root = published.folder_above(path, 2)
    return [Found("baker", str(path), str(root), functools.partial(_read, path, root))]


def _read(path: Path, root: Path, reading: Reading) -> Iterator[Row]:
    listing, locator = reading.listing(path), reading.locator(root)
    known = {
        "speaker": published.speaker_of("Baker", "baker", reading),
        "language": published.language_of("Baker", "zh", reading),
    }
    for number, line, pinyin in _entries(listing):
        if (row := _ROW.fullmatch(line)) is None:
            yield published.malformed(line, listing.source(number), "a number and a transcript, or the pinyin of one")
            continue
        name, marked = f"{_AUDIO}/{row[1]}", row[2]
        values = {"id": reading.id_prefix + name, "text": _PAUSE.sub("", marked), **known}
        labels = {"prosody": marked, "pinyin": pinyin} if pinyin else {"prosody": marked}
        yield reading.utterance(locator.locate(name), listing.source(number), values, labels)


def _entries(listing: Listing) -> Iterator[tuple[int, str, str | None]]:
    """Each line with the pinyin below it. Lines are not simply paired, as one lost line would shift all the rest."""
    waiting: tuple[int, str] | None = None
    for number, line in listing.lines():
        if waiting and _PINYIN.fullmatch(line):
            yield *waiting, " ".join(line.split())
            waiting = None
        else:
            if waiting:
                yield *waiting, None
            waiting = number, line
    if waiting:
        yield *waiting, None
