"""Hi-Fi TTS: NeMo's manifests, whose names alone give the reader, the quality and the split."""

import dataclasses
import functools
import re
from collections.abc import Iterator
from pathlib import Path

from shardtts.corpus.layouts import published
from shardtts.corpus.names import SPLIT_NAMES
from shardtts.corpus.rows import Found, Reading
from shardtts.corpus.tables import jsonl
from shardtts.corpus.tree import Folder
from shardtts.corpus.utterance import DEFAULT_SPEAKER, UNKNOWN_LANGUAGE, Row, Utterance

_MANIFEST = re.compile(r"(?P<reader>\d+)_manifest_(?P<quality>clean|other)_(?P<split>train|dev|test)\.json")
_GENDERS = dict.fromkeys(("92", "8051", "9136", "11614", "11697", "12787"), "F")
_GENDERS |= dict.fromkeys(("6097", "6670", "6671", "9017"), "M")


def find(folder: Folder, reading: Reading) -> list[Found]:
    names = filter(_MANIFEST.fullmatch, folder.files)
    return [found for name in names for found in find_file(folder.path / name, reading)]


def find_file(path: Path, reading: Reading) -> list[Found]:
    if (name := _MANIFEST.fullmatch(path.name)) is None:
        return []
    read = functools.partial(_read, path, name["reader"], name["quality"])
    return [Found("hifitts", str(path), str(path.parent), read, SPLIT_NAMES[name["split"]])]


def _read(path: Path, reader: str, quality: str, reading: Reading) -> Iterator[Row]:
    speaker = published.speaker_of("Hi-Fi TTS", reader, reading)
    language = published.language_of("Hi-Fi TTS", "en", reading)
    labels = {"quality": quality, "gender": _GENDERS[reader]} if reader in _GENDERS else {"quality": quality}
    for row in jsonl.read(path, reading):
        if isinstance(row, Utterance):
            yield dataclasses.replace(
                row,
                speaker=speaker if row.speaker == DEFAULT_SPEAKER else row.speaker,
                language=language if row.language == UNKNOWN_LANGUAGE else row.language,
                labels={**labels, **row.labels},
            )
        else:
            yield row
