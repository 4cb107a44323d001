"""A Festvox voice, such as each of CMU Arctic's: txt.done.data, with lines such as ( arctic_a0001 "Text." )."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

from shardtts.corpus.layouts import published
from shardtts.corpus.rows import Found, Reading
from shardtts.corpus.tree import Folder
from shardtts.corpus.utterance import Row
from shardtts.errors import Rejected
from shardtts.format.rejects import LeftOut

_LISTING, _ITS_FOLDER = "txt.done.data", "etc"
_ROW = re.compile(r'\(\s*([^\s"]+)\s*"(.*)"\s*\)')
_ESCAPED = re.compile(r'\\(["\\])')
_ARCTIC_VOICE = re.compile(r"cmu_us_([a-z]+)_arctic")
_ARCTIC_LABELS = {  # Of the first seven voices.
    "awb": {"gender": "M", "accent": "Scottish"},
    "bdl": {"gender": "M", "accent": "American"},
    "clb": {"gender": "F", "accent": "American"},
    "jmk": {"gender": "M", "accent": "Canadian"},
    "ksp": {"gender": "M", "accent": "Indian"},
    "rms": {"gender": "M", "accent": "American"},
    "slt": {"gender": "F", "accent": "American"},
}


def find(folder: Folder, reading: Reading) -> list[Found]:
    if _LISTING in folder.files:
        return find_file(folder.path / _LISTING, reading)
    path = folder.path / _ITS_FOLDER / _LISTING
    return find_file(path, reading) if _ITS_FOLDER in folder.subfolders and path.is_file() else []


def find_file(path: Path, reading: Reading) -> list[Found]:
    if path.name != _LISTING:
        return []
    voice = published.folder_above(path, 2 if published.folder_above(path).name == _ITS_FOLDER else 1)
    home, prefix = published.home_of(voice, reading)
    return [Found("festvox", str(path), home, functools.partial(_read, path, voice, prefix))]


def _read(path: Path, voice: Path, prefix: str, reading: Reading) -> Iterator[Row]:
    listing, locator = reading.listing(path), reading.locator(voice)
    arctic = _ARCTIC_VOICE.match(voice.name)
    own_name = arctic[1] if arctic else prefix.removesuffix("/")
    known = {"speaker": published.speaker_of(str(voice.parent), own_name, reading)}
    if any(row[1].startswith("arctic_") for row in published.first_rows(path, _ROW, reading)) or arctic:
        known["language"] = published.language_of("CMU Arctic", "en", reading)
    labels = _ARCTIC_LABELS.get(own_name, {}) if arctic else {}
    for number, line in listing.lines():
        source = listing.source(number)
        if (row := _ROW.fullmatch(line)) is None:
            yield published.malformed(line.lstrip("( ") or line, source, 'of the form ( name "transcript" )')
            continue
        values = {"id": reading.id_prefix + prefix + row[1], "text": _ESCAPED.sub(r"\1", row[2]).strip(), **known}
        try:
            yield reading.utterance(locator.locate(row[1]), source, values, labels)
        except Rejected as rejected:
            yield LeftOut(values["id"], source, rejected.reason)
