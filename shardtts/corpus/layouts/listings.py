"""Which files of a folder are its listings, and which reader each one needs."""

import dataclasses
import functools
import re
from contextlib import suppress
from pathlib import Path

from shardtts.corpus.layouts import aishell3, lhotse
from shardtts.corpus.names import SPLIT_NAMES, has_audio_suffix, split_of_file, stem_of, words_of
from shardtts.corpus.rows import Found, Reading
from shardtts.corpus.tables import jsonl, table
from shardtts.corpus.tree import Folder
from shardtts.errors import CorpusError

TABLES = ("ljspeech", "filelist", "table", "audiofolder", "common_voice")
LAYOUTS = (*TABLES, "jsonl")

_NAME = re.compile(
    r"(.+?)(?<!\.trans)(?<!\.book)\.(csv|tsv|txt|list|jsonl?|ndjson)(?:\.gz)?(?:\.cleaned)?", re.IGNORECASE
)
_LISTING_WORDS = {"metadata", "manifest", "filelist", "validated", "transcripts"}
_MAX_FILES_TO_OPEN = 30  # More text files than that in one folder are transcripts.


def found(path: Path, reading: Reading) -> Found:
    """For a file that is known to be a listing."""
    listing, layout = reading.listing(path), reading.corpus.layout
    if layout is None and jsonl.is_json(listing):
        layout = "lhotse" if lhotse.kind_of(jsonl.first_object(listing, reading.corpus.max_json_depth)) else "jsonl"
    if layout == "lhotse":
        return lhotse.found(path)
    if layout == "aishell3" or (layout is None and not reading.order and aishell3.is_content(path, reading)):
        return aishell3.found(path)
    if layout is None:
        shape = table.find_shape(listing, reading, reading.locator(path.parent))
        layout = table.layout_of(shape, path) if shape else "table"
    read = functools.partial(jsonl.read if layout == "jsonl" else table.read, path)
    return Found(layout, str(path), str(path.parent), read, split_of_file(path.name))


def find(folder: Folder, reading: Reading) -> list[Found]:
    """The listing of each split if there is one for training, otherwise the one that names no split."""
    candidates = _candidates(folder, reading)
    by_split: dict[str | None, list[Path]] = {}
    for path in candidates:
        if not (path.suffix == ".cleaned" and path.with_suffix("") in candidates):
            by_split.setdefault(split_of_file(path.name), []).append(path)
    if "train" in by_split:
        groups = [paths for split, paths in by_split.items() if split is not None]
    else:
        groups = [by_split.get(None) or [path for paths in by_split.values() for path in paths]] if by_split else []
    chosen = [_only_one(paths) for paths in groups]
    passed_over = [path for path in candidates if path not in chosen]
    return [found(path, reading)._replace(passed_over=passed_over) for path in chosen]


def _only_one(paths: list[Path]) -> Path:
    usual = [path for path in paths if _has_usual_name(path.name)] or paths
    if len(usual) > 1:
        raise CorpusError(f"both {usual[0]} and {usual[1]} could be the listing; give the path of each that is meant")
    return usual[0]


def _candidates(folder: Folder, reading: Reading) -> list[Path]:
    names = {name: match[1] for name in folder.files if (match := _NAME.fullmatch(name))}
    if names:
        clips = {stem_of(name) for name in folder.files if has_audio_suffix(name)}
        names = {
            name: stem for name, stem in names.items() if stem not in clips and stem.partition(".")[0] not in clips
        }
    tables = [name for name in names if not name.lower().endswith((".txt", ".json"))]
    worth_opening = names if len(names) <= _MAX_FILES_TO_OPEN else tables[:_MAX_FILES_TO_OPEN]
    return [
        folder.path / name
        for name in names
        if (_has_usual_name(name) and not name.lower().endswith(".json"))
        or ((name in worth_opening or _has_usual_name(name)) and _lists_audio(folder.path / name, reading))
    ]


def _has_usual_name(name: str) -> bool:
    stem = name.partition(".")[0]
    return (
        not re.search(r"[^A-Za-z_-]", stem)
        and words_of(stem) <= {*_LISTING_WORDS, *SPLIT_NAMES}
        and any(words_of(stem))
    )


def _lists_audio(path: Path, reading: Reading) -> bool:
    """In any encoding, so that a listing in the wrong one is refused later and not overlooked now."""
    listing = dataclasses.replace(reading.listing(path), encoding=reading.corpus.encoding or "latin-1")
    locator = reading.locator(path.parent)
    with suppress(CorpusError):
        if jsonl.is_json(listing):
            row = jsonl.first_object(listing, reading.corpus.max_json_depth)
            roles = set(reading.roles.among(tuple(row)).values())
            reading.codes.note_candidates_in(row)
            if "audio" in roles or reading.codes.column in row:
                return True
            return bool(lhotse.kind_of(row)) or (_has_usual_name(path.name) and "id" in roles)
        shape = table.find_shape(listing, reading, locator)
        return shape is not None and shape.is_listing
    return False
