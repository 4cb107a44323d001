"""Finds the listings of a corpus and the reader for each."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from shardtts.corpus import jsonl, ljspeech
from shardtts.corpus.listing import Listing
from shardtts.corpus.rows import SPLIT_NAMES
from shardtts.corpus.utterance import LeftOut, Utterance
from shardtts.errors import CorpusError, unknown_name


class Reader(Protocol):
    def recognises(self, line: str) -> bool: ...

    def read(self, listing: Listing) -> Iterator[Utterance | LeftOut]: ...


READERS: dict[str, Reader] = {"jsonl": jsonl, "ljspeech": ljspeech}

_LISTING_WORDS = {"metadata", "manifest"}
_LISTING_SUFFIXES = (".csv", ".txt", ".jsonl", ".json")
_LINES_TO_JUDGE_BY = 10


@dataclass(frozen=True)
class Opened:
    layout: str
    listings: list[Listing]
    passed_over: list[Path]  # Files beside them that are named like listings too.

    def __iter__(self) -> Iterator[Utterance | LeftOut]:
        for listing in self.listings:
            yield from READERS[self.layout].read(listing)

    def __str__(self) -> str:
        text = f"{', '.join(str(listing.path) for listing in self.listings)} ({self.layout} layout)"
        return f"{text}, and not {', '.join(map(str, self.passed_over))}" if self.passed_over else text


def open_corpus(
    path: Path, layout: str | None = None, encoding: str | None = None, columns: Sequence[str] | None = None
) -> Opened:
    """`path` is a listing, or a folder that holds one or one per split."""
    if layout is not None and layout not in READERS:
        raise unknown_name("layout", layout, READERS)
    try:
        if not path.exists():
            raise CorpusError(f"no corpus at {path}: there is no such file or folder")
        found: dict[str | None, list[Path]] = _find_listings(path) if path.is_dir() else {None: [path]}
    except OSError as error:
        raise CorpusError(f"cannot read {path}: {error.strerror}") from None
    files = _choose_listings(found, path)
    passed_over = [file for candidates in found.values() for file in candidates if file not in files.values()]
    listings = [Listing(file, split, encoding, tuple(columns) if columns else None) for split, file in files.items()]
    return Opened(layout or _detect_layout(listings[0]), listings, passed_over)


def _find_listings(folder: Path) -> dict[str | None, list[Path]]:
    """The files that are named like a listing, by the split in their name."""
    found: dict[str | None, list[Path]] = {}
    for file in sorted(folder.iterdir()):
        words = set(re.split(r"[._-]", file.stem.lower())) - _LISTING_WORDS
        if file.suffix.lower() in _LISTING_SUFFIXES and len(words) <= 1 and words <= SPLIT_NAMES.keys():
            found.setdefault(SPLIT_NAMES[words.pop()] if words else None, []).append(file)
    return found


def _choose_listings(found: dict[str | None, list[Path]], folder: Path) -> dict[str | None, Path]:
    """The listing of each split if there is one for training, otherwise the one that names no split."""
    if "train" in found:
        found = {split: files for split, files in found.items() if split is not None}
    elif None in found:
        found = {None: found[None]}
    if not found:
        raise CorpusError(
            f"no listing in {folder}: looked for names such as metadata.csv, manifest.jsonl and train.txt; "
            "give the listing's own path"
        )
    for files in found.values():
        if len(files) > 1:
            raise CorpusError(f"both {files[0]} and {files[1]} could be the listing; give the path of the right one")
    return {split: files[0] for split, files in found.items()}


def _detect_layout(listing: Listing) -> str:
    lines = list(itertools.islice(listing.lines(), _LINES_TO_JUDGE_BY))
    if not lines:
        raise CorpusError(f"{listing.path} is empty")
    for layout, reader in READERS.items():
        if 2 * sum(reader.recognises(line) for _, line in lines) >= len(lines):
            return layout
    number, line = lines[0]
    raise CorpusError(
        f"{listing.source(number)}: cannot tell the layout from {line[:60]!r}; "
        "rows must be cells separated by |, or one JSON object each"
    )
