"""A row of named values becomes an utterance, the same way for every layout."""

import functools
import json
import os
import re
from collections.abc import Mapping
from typing import Any

from shardtts.corpus.listing import Listing
from shardtts.corpus.utterance import DEFAULT_SPEAKER, UNKNOWN_LANGUAGE, LeftOut, Utterance

# What each column is called in the wild, in lower case and without separators.
_SPELLINGS = {
    "id": ("id", "uttid", "utteranceid"),
    "audio": ("audio", "audiofile", "audiofilepath", "audiopath", "file", "filename", "filepath", "path", "wav"),
    "text": ("text", "sentence", "transcript", "transcription", "txt"),
    "normalized_text": ("normalizedtext", "normalisedtext", "textnormalized", "normalizedtranscription"),
    "speaker": ("speaker", "speakerid", "speakername"),
    "language": ("language", "lang", "locale"),
    "split": ("split",),
    "offset": ("offset",),
    "duration": ("duration",),
}
_ROLES = {spelling: role for role, spellings in _SPELLINGS.items() for spelling in spellings}

SPLIT_NAMES = {"train": "train", "test": "test"} | dict.fromkeys(("val", "valid", "validation", "dev", "eval"), "val")

_AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".sph", ".WAV")
_AUDIO_FOLDERS = ("wavs", "", "wav")


@functools.lru_cache(maxsize=1024)
def role_of(column: str) -> str | None:
    """What a column of this name holds; None for a label of the user's own."""
    return _ROLES.get(re.sub(r"[\s_-]", "", column.lower()))


def utterance_from_row(row: Mapping[str, Any], listing: Listing, line_number: int) -> Utterance | LeftOut:
    """A normalised transcript is preferred to the raw one. Columns with no role become labels."""
    source = listing.source(line_number)
    values: dict[str, Any] = {}
    labels: dict[str, Any] = {}
    for column, value in row.items():
        if value is None or value == "":
            continue
        role = role_of(column)
        if role is None or role in values:
            labels[column] = json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
        else:
            values[role] = value
    name = _as_text(values.get("audio", values.get("id")))
    if not isinstance(name, str):
        return LeftOut(str(values.get("id", "")), source, "malformed row: it names no audio file")
    name = name.replace("\\", "/")
    folder = _real_folder(os.path.abspath(listing.path.parent))
    split = _as_text(values.get("split", listing.split))
    segment = {}
    if "offset" in values:  # Without one, a duration only describes the file.
        segment = {"start_seconds": _as_number(values["offset"]), "seconds": _as_number(values.get("duration"))}
    return Utterance(
        id=_as_text(values["id"]) if "id" in values else _default_id(name, folder, segment.get("start_seconds")),
        audio=_find_audio(name, folder),
        text=_as_text(values.get("normalized_text", values.get("text", ""))),
        speaker=_as_text(values.get("speaker", DEFAULT_SPEAKER)),
        language=values.get("language", UNKNOWN_LANGUAGE),
        split=SPLIT_NAMES.get(str(split).lower(), split),
        labels=labels,
        source=source,
        **segment,
    )


def _as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _as_number(value: Any) -> Any:
    """What is no number is left for `find_fault` to report."""
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value


@functools.lru_cache(maxsize=1024)
def _real_folder(folder: str) -> str:
    """So that ids do not depend on the link that a corpus is reached through."""
    return folder if "\0" in folder else os.path.realpath(folder)


def _default_id(name: str, folder: str, start_seconds: Any) -> str:
    """The file's path as listed, less its suffix and the usual audio folder."""
    if os.path.isabs(name):
        name = os.path.join(_real_folder(os.path.dirname(name)), os.path.basename(name))
    path = name.removeprefix(f"{folder}/").removeprefix("./").removeprefix("wavs/").removeprefix("wav/")
    stem, suffix = os.path.splitext(path)
    whole = stem if suffix.lower() in _AUDIO_SUFFIXES else path
    return f"{whole}@{start_seconds:.3f}" if isinstance(start_seconds, int | float) else whole


def _find_audio(name: str, folder: str) -> str:
    """The first place where the file is, or the likeliest if it is nowhere."""
    suffixes = ("",) if os.path.splitext(name)[1].lower() in _AUDIO_SUFFIXES else (*_AUDIO_SUFFIXES, "")
    subfolders = ("", *_AUDIO_FOLDERS) if "/" in name else _AUDIO_FOLDERS
    for subfolder in subfolders:
        for suffix in suffixes:
            if os.path.isfile(path := os.path.join(folder, subfolder, name + suffix)):
                return path
    return os.path.join(folder, subfolders[0], name + suffixes[0])
