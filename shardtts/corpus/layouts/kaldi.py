"""A Kaldi data directory: wav.scp, and any of segments, text, utt2spk and other files by utterance or speaker."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from shardtts.corpus.listing import Listing
from shardtts.corpus.locate import Locator
from shardtts.corpus.rows import Found, Reading, as_number
from shardtts.corpus.tables.table import typed
from shardtts.corpus.tree import Folder
from shardtts.corpus.utterance import Row
from shardtts.errors import CorpusError, Rejected
from shardtts.format.rejects import LeftOut
from shardtts.reasons import Kind, Reason
from shardtts.storage.origins import Command, Origin

RECORDINGS = "wav.scp"

_ROLES = {"text": "text", "utt2spk": "speaker", "utt2lang": "language"}
_NOT_LABELS = {"utt2dur", "utt2num_frames", "utt2num_samples", "utt2uniq", "spk2utt"}
_CHANNELS = {"A": 0, "B": 1, "0": 0, "1": 1}

_Entries = dict[str, tuple[int, str]]  # By key: the line's number and the rest of it.


def find(folder: Folder, reading: Reading) -> list[Found]:
    if RECORDINGS not in folder.files:
        return []
    return [Found("kaldi", str(folder.path), str(folder.path), lambda reading: _read(folder, reading))]


def _read(folder: Folder, reading: Reading) -> Iterator[Row]:
    names = [name for name in folder.files if name[:4] in ("utt2", "spk2") and "." not in name]
    listings = {name: reading.listing(folder.path / name) for name in ("text", *names) if name in folder.files}
    tables = {name: _entries(listing) for name, listing in listings.items() if name not in _NOT_LABELS}
    unheard = dict(tables.get("text", {}))
    for key, source, clip in _clips(folder, reading):
        unheard.pop(key, None)
        values = {role: tables[name][key][1] for name, role in _ROLES.items() if key in tables.get(name, ())}
        lacking = [name for name in ("text", "utt2spk") if name in tables and key not in tables[name]]
        if isinstance(clip, Reason):
            yield LeftOut(key, source, clip)
        elif lacking:
            reason = Reason.of(f"no {_ROLES[lacking[0]]}", f"it is not in {folder.path / lacking[0]}")
            yield LeftOut(key, source, reason)
        else:
            labels = {
                name[4:]: typed(entry[1])
                for name, table in tables.items()
                if name not in _ROLES and (entry := table.get(key if name[:3] == "utt" else values.get("speaker", "")))
            }
            yield reading.utterance(source=source, values={"id": key, **values}, labels=labels, **clip)
    for key, (number, _) in unheard.items():
        reason = Reason.of(Kind.MISSING_AUDIO, "it has a transcript and no recording")
        yield LeftOut(key, listings["text"].source(number), reason)


def _clips(folder: Folder, reading: Reading) -> Iterator[tuple[str, str, dict[str, Any] | Reason]]:
    """Each utterance's key and source, with its audio and segment, or the reason why it has none."""
    recordings, locator = reading.listing(folder.path / RECORDINGS), reading.locator(folder.path)
    entries = _entries(recordings) if "segments" in folder.files else None
    listing = recordings if entries is None else reading.listing(folder.path / "segments")
    for number, key, rest in _keyed_lines(listing):
        try:
            entry, segment = (rest, {}) if entries is None else _segment(rest.split(), entries)
            yield key, listing.source(number), {"audio": _origin(entry, folder.path, locator, reading), **segment}
        except Rejected as rejected:
            yield key, listing.source(number), rejected.reason


def _segment(cells: list[str], recordings: _Entries) -> tuple[str, dict[str, Any]]:
    times = [as_number(cell) for cell in cells[1:3]]
    if len(cells) not in (3, 4) or not all(isinstance(time, float) for time in times):
        raise Rejected.because(Kind.MALFORMED_ROW, "a segment is an utterance, a recording, a start and an end")
    if cells[0] not in recordings:
        raise Rejected.because(Kind.MISSING_AUDIO, f"{RECORDINGS} has no recording {cells[0]}")
    start, end = times
    channel = _CHANNELS.get(cells[3], cells[3]) if cells[3:] else None
    seconds = None if end == -1 else end - start
    return recordings[cells[0]][1], {"start_seconds": start, "seconds": seconds, "channel": channel}


def _origin(entry: str, folder: Path, locator: Locator, reading: Reading) -> Origin:
    if not entry:
        raise Rejected.because(Kind.MALFORMED_ROW, "it names no audio file")
    return command(entry[:-1], folder, reading) if entry.endswith("|") else locator.locate(entry)


def command(text: str, folder: Path, reading: Reading) -> Command:
    """It runs in the audio root, or else in its listing's folder."""
    place = os.path.abspath(os.path.expanduser(reading.corpus.audio_root or folder))
    return Command(text.strip(), place, reading.corpus.allow_commands)


def _keyed_lines(listing: Listing) -> Iterator[tuple[int, str, str]]:
    for number, line in listing.lines():
        key, *rest = line.split(maxsplit=1)
        yield number, key, "".join(rest)


def _entries(listing: Listing) -> _Entries:
    entries: _Entries = {}
    for number, key, rest in _keyed_lines(listing):
        first_number, first = entries.setdefault(key, (number, rest))
        if first != rest:
            raise CorpusError(f"{listing.source(number)}: {key} is also on line {first_number}, with another value")
    return entries
