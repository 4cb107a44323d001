"""Files that hold their audio, tars and Parquet, in a folder or behind a URL."""

import functools
import os
import re
from pathlib import Path

from shardtts.corpus.layouts import tars
from shardtts.corpus.names import is_litter, split_of_file
from shardtts.corpus.rows import Found, Reading
from shardtts.corpus.tables import parquet
from shardtts.corpus.tree import Folder
from shardtts.errors import CorpusError
from shardtts.storage import open_store
from shardtts.storage.files import StoredFile, is_url
from shardtts.storage.origins import shown

READERS = {"webdataset": tars.read, "parquet": parquet.read}

_SUFFIXES = {".tar": "webdataset", ".tar.gz": "webdataset", ".tgz": "webdataset", ".parquet": "parquet"}
_TO_UNPACK = re.compile(
    r"(.+?)\.(?:zip|7z|rar|tbz2?|txz|tgz|tar\.(?:gz|bz2|xz|zst))(?:\.(?:\d+|part\w*|aes))?", re.IGNORECASE
)
_SIGNATURES_TO_UNPACK = (b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08", b"7z\xbc\xaf", b"Rar!\x1a", b"\xfd7zXZ")
_BRACES = re.compile(r"\{(\d{1,9})\.\.(\d{1,9})\}")
_MAX_FILES = 1_000_000
_METADATA = "metadata.parquet"


def layout_by_name(name: str) -> str | None:
    return next((layout for suffix, layout in _SUFFIXES.items() if name.lower().endswith(suffix)), None)


def layout_by_content(location: str) -> str | None:
    head = StoredFile.at(location).read_at(0, 512)
    return "webdataset" if tars.is_tar(head) else "parquet" if parquet.is_parquet(head) else None


def refuse_if_to_unpack(location: str) -> None:
    """For what is neither a tar nor Parquet. Content counts only where there is no suffix, as a workbook is a zip."""
    stored = StoredFile.at(location)
    has_signature = "." not in stored.name and stored.read_at(0, 8).startswith(_SIGNATURES_TO_UNPACK)
    if has_signature or _TO_UNPACK.fullmatch(stored.name):
        raise CorpusError(f"{shown(location)} is an archive; unpack it, and give the folder")


def not_unpacked(folder: Folder) -> list[Path]:
    """Its compressed archives, less those with a folder of their name beside them."""
    names = filter(None, map(_TO_UNPACK.fullmatch, folder.files))
    return [folder.path / name[0] for name in names if name[1] not in folder.subfolders]


def found(layout: str, location: str) -> Found:
    place = shown(location)
    read = functools.partial(READERS[layout], location if is_url(location) else os.path.abspath(location))
    return Found(layout, place, os.path.dirname(place), read, split_of_file(os.path.basename(place)))


def find_metadata(folder: Folder, reading: Reading) -> list[Found]:
    """An audiofolder whose listing is in Parquet."""
    is_alone = list(filter(layout_by_name, folder.files)) == [_METADATA]
    return [found("parquet", str(folder.path / _METADATA))] if is_alone else []


def is_pattern(location: str) -> bool:
    return _BRACES.search(location) is not None


def find(location: str, layout: str | None) -> list[Found]:
    """For a URL or a pattern: a file, files as in train-{000..041}.tar, or all in a bucket's folder."""
    if layout is not None and layout not in READERS:
        raise CorpusError(f"{shown(location)}: only tars and Parquet are read from a URL or by a pattern")
    locations = _expand(location)
    name = StoredFile.at(locations[0]).name
    if _TO_UNPACK.fullmatch(name) and not layout and not layout_by_name(name):
        raise CorpusError(f"{shown(locations[0])} is an archive; unpack it on a disk, and give the folder")
    if layout_by_name(name) is None and not (location.startswith("http") or is_pattern(location)):
        entries = open_store(location).entries()
        files = [f"{location.rstrip('/')}/{entry}" for entry in sorted(entries) if not is_litter(entry)]
        if parts := [found(kind, file) for file in files if (kind := layout_by_name(file))]:
            return [part for part in parts if layout in (None, part.layout)]
    layout = layout or layout_by_name(name) or (layout_by_content(locations[0]) if name else None)
    if layout is None:
        raise CorpusError(f"{shown(location)} is neither a tar nor Parquet; other corpora must be on a disk")
    return [found(layout, each) for each in locations]


def _expand(location: str) -> list[str]:
    if (braces := _BRACES.search(location)) is None:
        return [location]
    numbers, endings = range(int(braces[1]), int(braces[2]) + 1), _expand(location[braces.end() :])
    if not 0 < len(numbers) * len(endings) <= _MAX_FILES:
        raise CorpusError(f"{braces[0]} must count upwards, to at most {_MAX_FILES:,} files")
    return [f"{location[: braces.start()]}{number:0{len(braces[1])}d}{end}" for number in numbers for end in endings]
