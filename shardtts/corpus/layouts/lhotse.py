"""Lhotse's manifests: cuts, or recordings with supervisions. Each supervision is an utterance."""

import functools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from shardtts.corpus.keyed import KeyedLines
from shardtts.corpus.layouts import kaldi
from shardtts.corpus.locate import Locator
from shardtts.corpus.names import split_of_file
from shardtts.corpus.rows import Found, Reading, as_label
from shardtts.corpus.tables import jsonl
from shardtts.corpus.tree import Folder
from shardtts.corpus.utterance import Row
from shardtts.errors import CorpusError, Rejected
from shardtts.format.rejects import LeftOut
from shardtts.reasons import Kind, Reason
from shardtts.storage.spill import open_spill

_MANIFEST = re.compile(r"(.*(cuts|supervisions|recordings).*)\.jsonl?(?:\.gz)?")
_LIBRIHEAVY = re.compile(r"libriheavy_cuts_(\w+)")
_SAVE_IN_LHOTSE = "write the audio to files with Lhotse's `save_audios`, and pack the cuts that it returns"


class _Source(msgspec.Struct):
    type: str
    channels: list[int]
    source: str


class _Recording(msgspec.Struct):
    id: str
    sources: list[_Source]
    transforms: list[dict[str, Any]] | None = None


class _Supervision(msgspec.Struct):
    id: str
    start: float = 0.0
    duration: float | None = None
    recording_id: str = ""
    channel: int | list[int] | None = None
    text: str | None = None
    speaker: str | int | None = None
    language: str | None = None
    gender: str | None = None
    custom: dict[str, Any] | None = None


class _Cut(_Supervision):
    type: str = "MonoCut"
    recording: _Recording | None = None
    supervisions: list[_Supervision] = []


def kind_of(row: jsonl.Object) -> str | None:
    if "supervisions" in row or "tracks" in row:
        return "cuts"
    if "sources" in row and "sampling_rate" in row:
        return "recordings"
    return "supervisions" if {"recording_id", "start", "channel"} <= row.keys() else None


def find(folder: Folder, reading: Reading) -> list[Found]:
    """The cuts if there are any, else the supervisions, else the recordings."""
    matches = filter(None, map(_MANIFEST.fullmatch, folder.files))
    paths = [folder.path / name for name in {match[1]: match[0] for match in matches}.values()]
    kinds = {path: _kind_of_file(path, reading) for path in paths}
    for wanted in ("cuts", "supervisions", "recordings"):
        if chosen := [path for path, kind in kinds.items() if kind == wanted]:
            splits = {split_of_file(path.name) for path in chosen}
            others = [path for path in paths if split_of_file(path.name) not in splits]
            return [found(path)._replace(passed_over=others) for path in chosen]
    return []


def found(path: Path) -> Found:
    return Found("lhotse", str(path), str(path.parent), functools.partial(_read, path), split_of_file(path.name))


def _kind_of_file(path: Path, reading: Reading) -> str | None:
    return kind_of(jsonl.first_object(reading.listing(path), reading.corpus.max_json_depth))


def _read(path: Path, reading: Reading) -> Iterator[Row]:
    kind = _kind_of_file(path, reading)
    if kind is None:
        raise CorpusError(f"{path} holds none of Lhotse's cuts, supervisions and recordings")
    with open_spill() as spill:
        recordings = KeyedLines(spill)
        if kind == "supervisions":
            _add_recordings_beside(path, reading, recordings)
        yield from _rows(path, kind, recordings, reading)


def _rows(path: Path, kind: str, recordings: KeyedLines, reading: Reading) -> Iterator[Row]:
    locator, libriheavy = reading.locator(path.parent), _LIBRIHEAVY.match(path.name)
    for source, row in jsonl.objects(reading.listing(path), reading.corpus.max_json_depth):
        if isinstance(row, LeftOut):
            yield row
            continue
        try:
            cut = _as_cut(kind, row, recordings)
        except msgspec.ValidationError as error:
            yield LeftOut(str(row.get("id", "")), source, Reason.of(Kind.MALFORMED_ROW, str(error)))
            continue
        if libriheavy:  # Its four test sets become one split.
            cut.custom = {"subset": libriheavy[1], **(cut.custom or {})}
        whole = _Supervision(cut.id, duration=cut.duration, channel=cut.channel)
        for supervision in cut.supervisions or [whole]:
            try:
                yield _utterance(cut, supervision, source, path.parent, locator, reading)
            except Rejected as rejected:
                yield LeftOut(supervision.id, source, rejected.reason)


def _as_cut(kind: str, row: jsonl.Object, recordings: KeyedLines) -> _Cut:
    if kind == "cuts":
        return msgspec.convert(row, _Cut)
    if kind == "recordings":
        recording = msgspec.convert(row, _Recording)
        return _Cut(recording.id, recording=recording)
    supervision = msgspec.convert(row, _Supervision)
    line = recordings.get(supervision.recording_id)
    return _Cut(supervision.id, recording=_parse_recording(line.text) if line else None, supervisions=[supervision])


def _parse_recording(text: str) -> _Recording:
    return msgspec.convert(json.loads(text), _Recording)


def _add_recordings_beside(supervisions: Path, reading: Reading, recordings: KeyedLines) -> None:
    path = supervisions.with_name(supervisions.name.replace("supervisions", "recordings"))
    if path == supervisions or not path.exists():
        raise CorpusError(
            f"{supervisions} needs its recordings beside it, in a file whose name has 'recordings' where its own has "
            "'supervisions'"
        )
    for source, row in jsonl.objects(reading.listing(path), reading.corpus.max_json_depth):
        if isinstance(row, LeftOut):
            raise CorpusError(f"{source}: {row.reason}")
        try:
            recording = msgspec.convert(row, _Recording)
        except msgspec.ValidationError as error:
            raise CorpusError(f"{source}: malformed row: {error}") from None
        first = recordings.add(recording.id, 0, json.dumps(row))
        if first and _parse_recording(first.text) != recording:
            raise CorpusError(f"{source}: an earlier recording is also called {recording.id}; rename or delete one")


def _utterance(cut: _Cut, part: _Supervision, source: str, folder: Path, locator: Locator, reading: Reading) -> Row:
    if cut.type not in ("MonoCut", "MultiCut", "Cut"):
        raise _unsupported(f"a {cut.type} exists only in Lhotse", _SAVE_IN_LHOTSE)
    if cut.recording is None:
        raise Rejected.because(Kind.MISSING_AUDIO, "it has no recording")
    if changes := [step.get("name") for step in cut.recording.transforms or () if step.get("name") != "Resample"]:
        raise _unsupported(f"its recording is changed by {changes[0]}", _SAVE_IN_LHOTSE)
    channels = [part.channel] if isinstance(part.channel, int) else part.channel or []
    files = [file for file in cut.recording.sources if set(channels) <= set(file.channels)]
    if len(files) != 1 or 1 < len(channels) < len(files[0].channels):
        raise _unsupported("its channels are neither one nor all of one file", "give its supervision one channel")
    (file,) = files
    is_one_of_several = len(channels) == 1 and len(file.channels) > 1
    if file.type == "shar":
        raise _unsupported("its audio is in a Shar folder, which `CutSet.from_shar` opens", _SAVE_IN_LHOTSE)
    if file.type not in ("file", "url", "command"):
        raise _unsupported(f"its audio is of the type {file.type}", _SAVE_IN_LHOTSE)
    labels = {"gender": part.gender, **(cut.custom or {}), **(part.custom or {})}
    values = {"id": part.id, "text": part.text, "speaker": part.speaker, "language": part.language}
    values["normalized_text"] = labels.pop("normalized_text", None)
    if not part.text and isinstance(labels.get("texts"), list) and labels["texts"]:
        values["text"], labels = _as_libriheavy(labels, reading)
    return reading.utterance(
        kaldi.command(file.source, folder, reading) if file.type == "command" else locator.locate(file.source),
        source,
        {role: value for role, value in values.items() if value not in (None, "")},
        {name: as_label(label) for name, label in labels.items() if label is not None},
        start_seconds=round(cut.start + part.start, 9),
        seconds=part.duration,
        channel=file.channels.index(channels[0]) if is_one_of_several else None,
    )


def _unsupported(problem: str, remedy: str) -> Rejected:
    return Rejected.because(Kind.UNSUPPORTED_CUT, f"{problem}; {remedy}")


def _as_libriheavy(custom: dict[str, Any], reading: Reading) -> tuple[Any, dict[str, Any]]:
    """The transcript and the labels. Its `texts` are the book's words, and then what a recogniser heard."""
    from_book, *heard = custom["texts"]
    labels = {name: label for name, label in custom.items() if name not in ("texts", "pre_texts")}
    if "pre_texts" in custom:
        reading.notify("Libriheavy's pre_texts are not kept: they are the book's text before each clip")
    labels["asr_text"] = heard[0] if heard else None
    text = from_book.strip() if isinstance(from_book, str) else from_book
    return text, labels
