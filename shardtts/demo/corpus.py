"""Writes the demo corpus, in each of the layouts that the tutorials start from."""

import io
import itertools
import json
import math
import tarfile
from collections.abc import Callable
from pathlib import Path

import soundfile

from shardtts.demo.clips import SpokenClip, spoken_clips
from shardtts.demo.recordings import write_recordings
from shardtts.demo.speech import Synthesiser, synthesiser
from shardtts.errors import StorageError, require, unknown_name
from shardtts.format.members import encode_audio
from shardtts.storage.local import explain_os_errors

_LANGUAGE = "en-us"
_CLIPS_IN_A_TAR = 10


def write_demo_corpus(folder: Path, count: int, layout: str = "jsonl") -> list[float]:
    """Speak `count` sentences into a new or empty folder, and return the seconds of each audio file."""
    require(0 < count <= 100_000, "utterances", count, "from 1 to 100000")
    if layout not in _WRITERS:
        raise unknown_name("layout", layout, _WRITERS)
    with explain_os_errors("write in", folder), synthesiser() as espeak:
        if folder.exists() and any(folder.iterdir()):
            raise StorageError(f"{folder} is not empty; choose a new folder")
        folder.mkdir(parents=True, exist_ok=True)
        return _WRITERS[layout](folder, espeak, count)


def _write_jsonl(folder: Path, espeak: Synthesiser, count: int) -> list[float]:
    """WAV files of five voices, and a JSON Lines listing."""
    lines, seconds = [], []
    for clip in spoken_clips(espeak, count):
        row = {"audio": _write_wav(folder, clip), "text": clip.text, "speaker": clip.speaker, "language": _LANGUAGE}
        lines.append(json.dumps(row) + "\n")
        seconds.append(clip.seconds)
    (folder / "metadata.jsonl").write_text("".join(lines))  # Last: its presence means "finished".
    return seconds


def _write_ljspeech(folder: Path, espeak: Synthesiser, count: int) -> list[float]:
    """WAV files of one voice, and rows of the id, the text and the normalised text."""
    lines, seconds = [], []
    for clip in spoken_clips(espeak, count, speakers=["alto"]):
        _write_wav(folder, clip)
        lines.append(f"{clip.id}|{clip.text}|{clip.text}\n")
        seconds.append(clip.seconds)
    (folder / "metadata.csv").write_text("".join(lines))
    return seconds


def _write_tars(folder: Path, espeak: Synthesiser, count: int) -> list[float]:
    """Tars with an MP3 file and a JSON file for each clip, as large corpora are published."""
    seconds = []
    clips = spoken_clips(espeak, count)
    for tar_number in range(math.ceil(count / _CLIPS_IN_A_TAR)):
        with tarfile.open(folder / f"{tar_number:04d}.tar", "w") as tar:
            for clip in itertools.islice(clips, _CLIPS_IN_A_TAR):
                description = {"text": clip.text, "speaker": clip.speaker, "language": _LANGUAGE}
                _add_member(tar, f"{clip.id}.json", json.dumps(description).encode())
                _add_member(tar, f"{clip.id}.mp3", _as_mp3(clip))
                seconds.append(clip.seconds)
    return seconds


def _write_wav(folder: Path, clip: SpokenClip) -> str:
    """Return the file's path within the folder."""
    name = f"wavs/{clip.id}.wav"
    (folder / "wavs").mkdir(exist_ok=True)
    (folder / name).write_bytes(encode_audio("wav", clip.pcm, clip.sample_rate))
    return name


def _as_mp3(clip: SpokenClip) -> bytes:
    buffer = io.BytesIO()
    soundfile.write(buffer, clip.pcm, clip.sample_rate, format="MP3")
    return buffer.getvalue()


def _add_member(tar: tarfile.TarFile, name: str, data: bytes) -> None:
    header = tarfile.TarInfo(name)
    header.size = len(data)
    tar.addfile(header, io.BytesIO(data))


_WRITERS: dict[str, Callable[[Path, Synthesiser, int], list[float]]] = {
    "jsonl": _write_jsonl,
    "ljspeech": _write_ljspeech,
    "webdataset": _write_tars,
    "recordings": write_recordings,
}
