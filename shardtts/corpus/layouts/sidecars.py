"""Trees of audio files with no listing: a transcript beside each, LibriTTS, LibriSpeech, or no text at all."""

import functools
import itertools
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from shardtts.corpus.names import AUDIO_FOLDERS, has_audio_suffix, stem_of
from shardtts.corpus.rows import Found, Reading
from shardtts.corpus.utterance import Row
from shardtts.errors import CorpusError
from shardtts.format.rejects import LeftOut
from shardtts.reasons import Kind, Reason

_LIBRI = ("librispeech", "libritts")
LAYOUTS = (*_LIBRI, "sidecar", "audio")

_CHAPTER_SUFFIX = ".trans.txt"
# The likeliest to be spoken as written comes first.
_TEXT_SUFFIXES = (".normalized.txt", ".original.txt", ".lab", ".txt")
_KIND_FOLDERS = {*AUDIO_FOLDERS, "txt", "text", "texts", "lab", "transcripts"}  # wav/a.wav goes with txt/a.txt.
_NOTES = re.compile("readme|licen[cs]e|copying|notice|notes?|books|chapters|speakers", re.IGNORECASE)

_TIMED_LABELS = re.compile(r"(?:[\d.]+\s+[\d.]+\s+[^\s\d]\S*(?:\s+|\Z)){2}")
_TIMIT_SPAN = re.compile(r"\A0 \d{4,} ")

_Texts = dict[str, tuple[str, str | None]]  # By key: the source, and the text unless that is a file yet to be read.


def layout_of(files: list[str]) -> str | None:
    """`files` count from one folder."""
    keys = {_key(stem_of(file)) for file in files if has_audio_suffix(file)}
    if any(file.endswith(_CHAPTER_SUFFIX) for file in files):
        return "librispeech"
    paired = [file for file in files if (stem := _text_stem(file)) and _key(stem) in keys]
    if paired:
        return "libritts" if any(file.endswith(_TEXT_SUFFIXES[:2]) for file in paired) else "sidecar"
    return "audio" if keys else None


def found(layout: str, folder: Path, files: list[str]) -> Found:
    unused = [folder / file for file in files if not has_audio_suffix(file)] if layout == "audio" else []
    read = functools.partial(_read, layout, folder, files)
    return Found(layout, str(folder), str(folder), read, passed_over=unused)


def read_text(path: Path, reading: Reading) -> str:
    """A transcript that is a file of its own."""
    listing, lines, length = reading.listing(path), [], 0
    for number, line in listing.lines():
        if (length := length + len(line)) > listing.max_line_chars:
            raise listing.too_long(number)
        lines.append(line)
    return " ".join(lines)


def _read(layout: str, folder: Path, files: list[str], reading: Reading) -> Iterator[Row]:
    audio = list(filter(has_audio_suffix, files))
    if layout == "librispeech":
        texts = _chapter_texts(folder, files, reading)
    else:
        texts = {} if layout == "audio" else _sidecar_texts(folder, files)
    counts = Counter(_key(stem_of(file)) for file in audio)
    root = os.path.abspath(folder)
    for file in audio:
        key, source = _key(stem_of(file)), os.path.join(folder, file)
        values, labels = {"id": reading.id_prefix + key}, {}
        if layout in _LIBRI:
            values["id"] = name = key.rpartition("/")[2]
            values["speaker"], *chapter = re.split("[-_]", name)[:2]
            labels = dict(zip(("subset", "chapter"), (os.path.basename(root), *chapter), strict=False))
        elif "/" in key and reading.corpus.speaker is None:  # As the Montreal Forced Aligner has it.
            values["speaker"] = key.partition("/")[0]
            reading.notify("speakers are named after the folders; --speaker gives all one name")
        if layout == "audio":
            values["id"] += os.path.splitext(file)[1] if counts[key] > 1 else ""
        elif key in texts and (text := _spoken(*texts[key], reading)) is not None:
            source, values["text"] = texts[key][0], text
        else:
            reason = Reason.of(Kind.NO_TEXT, "there is no transcript for it; --layout audio needs none")
            yield LeftOut(values["id"], source, reason)
            continue
        yield reading.utterance(os.path.join(root, file), source, values, labels)
    for key, (source, _) in texts.items():
        if key not in counts and not _NOTES.fullmatch(name := key.rpartition("/")[2]):
            unheard = name if layout in _LIBRI else reading.id_prefix + key
            yield LeftOut(unheard, source, Reason.of(Kind.MISSING_AUDIO, "it has a transcript and no recording"))


def _spoken(source: str, text: str | None, reading: Reading) -> str | None:
    """None for an aligner's timed labels, unless a transcript lies beside them."""
    if text is not None:
        return text
    path = Path(source)
    for candidate in dict.fromkeys([path, path.with_suffix(".txt")]):
        if candidate.is_file() and not _TIMED_LABELS.match(content := read_text(candidate, reading)):
            return _TIMIT_SPAN.sub("", content)
    return None


def _sidecar_texts(folder: Path, files: list[str]) -> _Texts:
    texts: _Texts = {}
    for suffix, file in itertools.product(_TEXT_SUFFIXES, files):
        if file.lower().endswith(suffix) and (stem := _text_stem(file)):
            texts.setdefault(_key(stem), (os.path.join(folder, file), None))
    return texts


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
    return "/".join([*(folder for folder in folders if folder not in _KIND_FOLDERS), name])
