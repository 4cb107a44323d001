"""Trees of audio files with no listing: a transcript or labels beside each, LibriTTS, LibriSpeech, or no text."""

import dataclasses
import functools
import itertools
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from shardtts.corpus import speaker_folders
from shardtts.corpus.audacity import LabelFile, read_labels
from shardtts.corpus.layouts import json_sidecars
from shardtts.corpus.names import has_audio_suffix, recordings_among, stem_of
from shardtts.corpus.rows import Found, Reading, as_speaker, mark_of
from shardtts.corpus.utterance import DEFAULT_SPEAKER, Row, Utterance
from shardtts.errors import CorpusError
from shardtts.format.rejects import LeftOut
from shardtts.reasons import Kind, Reason

_LIBRI = ("librispeech", "libritts")
LAYOUTS = (*_LIBRI, "sidecar", "audio")

_CHAPTER_SUFFIX = ".trans.txt"
# The likeliest to be spoken as written comes first.
_TEXT_SUFFIXES = (".normalized.txt", ".original.txt", ".lab", ".txt")
_NOTES = re.compile("readme|licen[cs]e|copying|notice|notes?|books|chapters|speakers", re.IGNORECASE)
_FILES_NAMED = 3

_TIMED_LABELS = re.compile(r"(?:[\d.]+\s+[\d.]+\s+[^\s\d]\S*(?:\s+|\Z)){2}")
_HTK_LABEL = re.compile(r"\d+\s+\d{5,}\s")  # Its times count in 100 ns, or in samples.
_TIMIT_SPAN = re.compile(r"\A0 \d{4,} ")

_Texts = dict[str, tuple[str, str | None]]  # By key: the source, and the text unless that is a file yet to be read.


class _Labelled(NamedTuple):
    source: str
    file: LabelFile
    notices: list[str]


def layout_of(folder: Path, files: list[str], reading: Reading) -> str | None:
    """`files` count from `folder`."""
    keys = {_key(stem_of(file)) for file in files if has_audio_suffix(file)}
    if any(file.endswith(_CHAPTER_SUFFIX) for file in files):
        return "librispeech"
    paired = [file for file in files if (stem := _text_stem(file)) and _key(stem) in keys]
    if paired:
        return "libritts" if any(file.endswith(_TEXT_SUFFIXES[:2]) for file in paired) else "sidecar"
    objects = [file for key, file in _json_files(files).items() if key in keys]
    if 2 * len(objects) > len(keys) and json_sidecars.are_among((folder / file for file in objects), reading):
        return "sidecar"
    return "audio" if keys else None


def found(layout: str, folder: Path, files: list[str]) -> Found:
    used = set(recordings_among(files, _key))
    unused = [folder / file for file in files if file not in used and (layout == "audio" or has_audio_suffix(file))]
    if layout == "sidecar" and (objects := _json_files(files)):
        with_text = {_key(stem) for file in files if (stem := _text_stem(file))}
        unused += [folder / file for key, file in objects.items() if key in with_text]
    read = functools.partial(_read, layout, folder, files)
    return Found(layout, str(folder), str(folder), read, passed_over=unused)


def read_text(path: Path, reading: Reading) -> str:
    """A transcript that is a file of its own."""
    return " ".join(line for _, line in reading.listing(path).few_lines())


def _read(layout: str, folder: Path, files: list[str], reading: Reading) -> Iterator[Row]:
    audio = recordings_among(files, _key)
    if layout == "librispeech":
        texts = _chapter_texts(folder, files, reading)
    else:
        texts = {} if layout == "audio" else _sidecar_texts(folder, files)
    objects = _json_files(files) if layout == "sidecar" else {}
    counts = Counter(_key(stem_of(file)) for file in audio)
    root = os.path.abspath(folder)
    noted: Counter[str] = Counter()
    for file in audio:
        key, source = _key(stem_of(file)), os.path.join(folder, file)
        path = os.path.join(root, file)
        if key in objects and key not in texts:
            row = json_sidecars.read(folder / objects[key], path, reading.id_prefix + key, reading)
            if isinstance(row, Utterance) and row.speaker == DEFAULT_SPEAKER:
                row = dataclasses.replace(row, speaker=as_speaker(_speaker_of(key, reading)))
            yield row
            continue
        values, labels = {"id": reading.id_prefix + key}, {}
        if layout in _LIBRI:
            values["id"] = name = key.rpartition("/")[2]
            values["speaker"], *chapter = re.split("[-_]", name)[:2]
            labels = dict(zip(("subset", "chapter"), (os.path.basename(root), *chapter), strict=False))
        else:
            values["speaker"] = _speaker_of(key, reading)
        if layout == "audio":
            values["id"] += os.path.splitext(file)[1] if counts[key] > 1 else ""
            yield reading.utterance(path, source, values, labels)
        elif key not in texts or (spoken := _spoken(*texts[key], reading)) is None:
            reason = Reason.of(Kind.NO_TEXT, "there is no transcript for it; --layout audio needs none")
            yield LeftOut(values["id"], source, reason)
        elif isinstance(spoken, str):
            yield reading.utterance(path, texts[key][0], {**values, "text": spoken}, labels)
        else:
            for notice in spoken.notices:
                _note(noted, notice, spoken.source, reading)
            yield from _segments(reading.utterance(path, spoken.source, values, labels), spoken.file)
    alone = {key: source for key, (source, _) in texts.items() if key not in counts}
    for key, file in objects.items():
        if key not in counts and json_sidecars.is_one(folder / file, reading):
            alone.setdefault(key, str(folder / file))
    for key, source in alone.items():
        if not _NOTES.fullmatch(name := key.rpartition("/")[2]):
            unheard = name if layout in _LIBRI else reading.id_prefix + key
            yield LeftOut(unheard, source, Reason.of(Kind.MISSING_AUDIO, "it has a transcript and no recording"))


def _speaker_of(key: str, reading: Reading) -> str:
    if "/" not in key or reading.corpus.speaker is not None:
        return reading.speaker
    reading.notify(speaker_folders.NOTICE)
    return key.partition("/")[0]


def _spoken(source: str, text: str | None, reading: Reading) -> str | _Labelled | None:
    """None for an aligner's timed labels, unless a transcript lies beside them."""
    if text is not None:
        return text
    path = Path(source)
    for candidate in dict.fromkeys([path, path.with_suffix(".txt")]):
        if candidate.is_file() and (spoken := _read_sidecar(candidate, reading)) is not None:
            return spoken
    return None


def _read_sidecar(path: Path, reading: Reading) -> str | _Labelled | None:
    lines = reading.listing(path).few_lines()
    content = " ".join(line for _, line in lines)
    is_timed = _TIMED_LABELS.match(content)
    if is_timed and (path.suffix.lower() == ".lab" or _HTK_LABEL.match(content)):
        return None
    notices: list[str] = []
    if file := read_labels(lines, notices.append):
        return None if file.is_alignment else _Labelled(str(path), file, notices)
    return None if is_timed else _TIMIT_SPAN.sub("", content)


def _note(noted: Counter[str], notice: str, source: str, reading: Reading) -> None:
    """For the first few files only, as it may hold for thousands."""
    noted[notice] += 1
    if noted[notice] <= _FILES_NAMED:
        reading.notify(f"{source}: {notice}")
    else:
        reading.notify(f"also in more files: {notice}")


def _segments(recording: Utterance, file: LabelFile) -> Iterator[Row]:
    for number, start, end, text in file.labels:
        yield dataclasses.replace(
            recording,
            id=recording.id + mark_of({"start_seconds": start}),
            text=text,
            start_seconds=start,
            seconds=None if end is None else end - start,
            source=f"{recording.source}:{number}",
        )
    for number, line in file.other_lines:
        reason = Reason.of(Kind.MALFORMED_ROW, f"a label is a start, an end and a text, not {line[:60]!r}")
        yield LeftOut(f"{recording.id}:{number}", f"{recording.source}:{number}", reason)


def _sidecar_texts(folder: Path, files: list[str]) -> _Texts:
    texts: _Texts = {}
    for suffix, file in itertools.product(_TEXT_SUFFIXES, files):
        if file.lower().endswith(suffix) and (stem := _text_stem(file)):
            texts.setdefault(_key(stem), (os.path.join(folder, file), None))
    return texts


def _json_files(files: list[str]) -> dict[str, str]:
    """By key."""
    return {_key(os.path.splitext(file)[0]): file for file in files if file.lower().endswith(json_sidecars.SUFFIX)}


def _chapter_texts(folder: Path, files: Iterable[str], reading: Reading) -> _Texts:
    texts: _Texts = {}
    for file in files:
        if file.endswith(_CHAPTER_SUFFIX):
            listing = reading.listing(folder / file)
            for number, line in listing.lines():
                name, *text = line.split(maxsplit=1)
                key, source = _key(os.path.join(os.path.dirname(file), name)), listing.source(number)
                if texts.setdefault(key, (source, "".join(text)))[1] != "".join(text):
                    raise CorpusError(f"{source}: {name} is also at {texts[key][0]}, with another transcript")
    return texts


def _text_stem(file: str) -> str | None:
    return next((file[: -len(suffix)] for suffix in _TEXT_SUFFIXES if file.lower().endswith(suffix)), None)


def _key(stem: str) -> str:
    *folders, name = unicodedata.normalize("NFC", stem).split("/")
    return "/".join([*(folder for folder in folders if folder not in speaker_folders.KIND_FOLDERS), name])
