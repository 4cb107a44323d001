"""Writes the demo corpus: WAV files and a JSON Lines listing."""

import itertools
import json
from pathlib import Path

from shardtts.demo.sentences import sentences
from shardtts.demo.speech import synthesiser
from shardtts.errors import StorageError, require
from shardtts.format.members import encode_audio
from shardtts.storage.local import explain_os_errors

_VOICES = {"alto": "en-us+f2", "bass": "en-us+m1", "mezzo": "en-us+f3", "soprano": "en-us+f4", "tenor": "en-us+m3"}


def write_demo_corpus(folder: Path, count: int) -> list[float]:
    """Returns the seconds of each utterance."""
    require(0 < count <= 100_000, "utterances", count, "from 1 to 100000")
    lines, seconds = [], []
    with explain_os_errors("write in", folder), synthesiser() as (speak, sample_rate):
        if folder.exists() and any(folder.iterdir()):
            raise StorageError(f"{folder} is not empty; choose a new folder")
        (folder / "wavs").mkdir(parents=True)
        for number, text, speaker in zip(range(count), sentences(), itertools.cycle(_VOICES), strict=False):
            pcm = speak(text, _VOICES[speaker])
            name = f"wavs/{speaker}-{number:04d}.wav"
            (folder / name).write_bytes(encode_audio("wav", pcm, sample_rate))
            lines.append(json.dumps({"audio": name, "text": text, "speaker": speaker, "language": "en-us"}) + "\n")
            seconds.append(len(pcm) / sample_rate)
        (folder / "metadata.jsonl").write_text("".join(lines))  # Last: its presence means "finished".
    return seconds
