"""Checks a WAV header against its file, which libsndfile does not report on."""

import io
import os
import struct
from typing import BinaryIO

from shardtts.errors import Rejected

# Encoders that write to a pipe cannot know the size, and put in one of about 2 or 4 GiB.
_PLACEHOLDER_SIZES = 0x7FFF0000
# Some writers count the header into the data size.
_SLACK_BYTES = 64
_MAX_CHUNKS = 100


def whole_wav(file: BinaryIO) -> BinaryIO:
    """`file`, or a mended copy if it is a streamed WAV that claims to be empty. Rejects one that was cut short."""
    found = _find_data(file.fileno())
    if found is None:
        return file
    start, declared = found
    present = os.fstat(file.fileno()).st_size - start
    if declared == 0 and present > 0 and not _is_whole_chunk(file.fileno(), start, present):
        content = bytearray(file.read())
        content[4:8] = content[start - 4 : start] = b"\xff" * 4
        return io.BytesIO(content)
    if present + _SLACK_BYTES < declared < _PLACEHOLDER_SIZES:
        raise Rejected(f"truncated audio: the header promises {declared:,} bytes of samples, the file has {present:,}")
    return file


def _is_whole_chunk(descriptor: int, position: int, bytes_left: int) -> bool:
    """Whether tags, not samples, follow an empty data chunk."""
    chunk = os.pread(descriptor, 8, position)
    return chunk[:4] in (b"LIST", b"id3 ", b"ID3 ") and int.from_bytes(chunk[4:], "little") <= bytes_left


def _find_data(descriptor: int) -> tuple[int, int] | None:
    """Where the samples start and their declared size in bytes, or None if this is no WAV file."""
    head = os.pread(descriptor, 36, 0)
    if len(head) < 36 or head[:4] not in (b"RIFF", b"RIFX", b"RF64") or head[8:12] != b"WAVE":
        return None
    position = 12
    for _ in range(_MAX_CHUNKS):
        chunk = os.pread(descriptor, 8, position)
        if len(chunk) < 8:
            break
        name, size = struct.unpack(">4sI" if head[:4] == b"RIFX" else "<4sI", chunk)
        position += 8
        if name == b"data":
            return position, struct.unpack_from("<Q", head, 28)[0] if head[12:16] == b"ds64" else size
        position += size + size % 2
    return None
