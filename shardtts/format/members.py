"""How values are encoded as tar members. The end of a member's name says how, as stock WebDataset expects."""

import functools
import io
import json
import re
import struct
from collections.abc import Mapping
from typing import Any, Final

import msgpack
import numpy as np
from numpy.typing import NDArray

from shardtts.errors import DamageError
from shardtts.format.hashing import Bytes

Array = NDArray[Any]
Label = str | int | float | bool

# Every utterance of a shard starts with these two members; the values are their suffixes.
META, TEXT = "meta", "text"
COMMON_SUFFIXES = {META: "meta.mp", TEXT: "txt"}

# In place of the audio's suffix: a member is its clip's own file, and has the suffix of that file's format.
SOURCE: Final = "source"
# In the comment of a FLAC member: it is not the clip's own file, and readers take its samples as they are.
_FINISHED = "finished by shardtts"
_FINISHED_WITHIN_BYTES = 256

_WAV_HEADER = struct.Struct("<4sI4s4sIHHIIHH4sI")
WAV_HEADER_BYTES = _WAV_HEADER.size
_NPY_MAGIC = b"\x93NUMPY\x01\x00"
_NPY_HEADER = re.compile(rb"\{'descr': '([<|][biuf]\d)', 'fortran_order': False, 'shape': \(([\d, ]*)\), \} *\n")


def encode_meta(
    utterance_id: str, speaker: str, language: str, sample_rate: int, num_samples: int, labels: Mapping[str, Label]
) -> bytes:
    meta = {
        "id": utterance_id,
        "speaker": speaker,
        "language": language,
        "sample_rate": sample_rate,
        "num_samples": num_samples,
        # As text, since Hugging Face datasets needs one schema and labels may differ between utterances.
        "labels": json.dumps(dict(labels), ensure_ascii=False, sort_keys=True),
    }
    return bytes(msgpack.packb(meta))


def decode_meta(data: Bytes) -> dict[str, Any]:
    meta = msgpack.unpackb(data)
    return {**meta, "labels": json.loads(meta["labels"])}


def wav_header(num_samples: int, sample_rate: int) -> bytes:
    layout = (b"fmt ", 16, 1, 1, sample_rate, 2 * sample_rate, 2, 16)
    return _WAV_HEADER.pack(b"RIFF", 36 + 2 * num_samples, b"WAVE", *layout, b"data", 2 * num_samples)


def encode_audio(suffix: str, pcm: NDArray[np.int16], sample_rate: int) -> bytes:
    """Mono 16-bit samples as a WAV file with the plain 44-byte header, or as FLAC. For `SOURCE`, that is marked."""
    if suffix == "wav":
        return wav_header(len(pcm), sample_rate) + pcm.data
    import soundfile

    buffer = io.BytesIO()
    with soundfile.SoundFile(buffer, "w", sample_rate, channels=1, subtype="PCM_16", format="FLAC") as file:
        if suffix == SOURCE:
            file.comment = _FINISHED
        file.write(pcm)
    return buffer.getvalue()


def is_finished(data: Bytes) -> bool:
    """Whether `encode_audio` wrote this file for `SOURCE`."""
    head = bytes(data[:_FINISHED_WITHIN_BYTES])
    return head.startswith(b"fLaC") and _FINISHED.encode() in head


def suffix_in_tar(suffix: str | None, data: Bytes) -> str:
    """The end of the name of a member with these bytes, whose field has this suffix."""
    assert suffix is not None
    if suffix != SOURCE:
        return suffix
    head = bytes(data[:64])
    if head.startswith(b"OggS"):
        return "opus" if b"OpusHead" in head else "ogg"
    return "flac" if head.startswith(b"fLaC") else "mp3"


def encode_array(array: Array) -> bytes:
    """An array as a version 1.0 .npy file. Written here so that the bytes do not depend on NumPy's version."""
    array = np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("<"))
    text = f"{{'descr': '{array.dtype.str}', 'fortran_order': False, 'shape': {array.shape}, }}".encode()
    text += b" " * (-(len(_NPY_MAGIC) + 2 + len(text) + 1) % 64) + b"\n"
    return b"".join((_NPY_MAGIC, struct.pack("<H", len(text)), text, array.data))


def decode_array(suffix: str, data: Bytes) -> Array:
    """The array in a member: int16 samples for audio. It may be a read-only view of `data`."""
    if suffix == "wav":
        return np.frombuffer(data, "<i2", offset=WAV_HEADER_BYTES)
    if suffix == "flac":
        import soundfile

        return np.asarray(soundfile.read(io.BytesIO(data), dtype="int16")[0])
    start = 10 + data[8] + (data[9] << 8)
    dtype, shape = _parse_npy_header(bytes(data[10:start]))
    return np.ndarray(shape, dtype, data, start)


@functools.lru_cache(maxsize=8192)
def _parse_npy_header(text: bytes) -> tuple[np.dtype[Any], tuple[int, ...]]:
    match = _NPY_HEADER.fullmatch(text)
    if match is None:
        raise DamageError(f"a .npy member has a header that shardtts does not write: {text!r}")
    return np.dtype(match[1].decode()), tuple(int(size) for size in match[2].replace(b",", b" ").split())
