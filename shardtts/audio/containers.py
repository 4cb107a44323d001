"""Checks a header against its file: libsndfile reads one that was cut short without a word."""

import math
import os
import re
import struct
from collections.abc import Callable
from typing import BinaryIO

import soundfile

from shardtts.audio import mp3
from shardtts.errors import Rejected
from shardtts.storage.files import ReadAt, as_file

# Encoders that write to a pipe cannot know the size, and put in one of about 2 or 4 GiB.
_PLACEHOLDER_SIZES = 0x7FFF0000
# Some writers count the header into the data size.
_SLACK_BYTES = 64
_MAX_CHUNKS = 100
_MAX_COUNTED_FRAMES = 1 << 31
_MAX_OGG_PAGE_BYTES = 27 + 255 + 255 * 255
_OGG_END_OF_STREAM = 4


def whole_audio(file: BinaryIO, warn: Callable[[str], None]) -> BinaryIO:
    """`file`, or a view with its true length if it was streamed and states none. Rejects one that was cut short."""

    def read_at(offset: int, count: int) -> bytes:
        file.seek(offset)
        return file.read(count)

    def with_head(new_head: bytes, rest: int) -> BinaryIO:
        def read_mended(offset: int, count: int) -> bytes:
            return new_head[offset : offset + count] or read_at(offset - len(new_head) + rest, count)

        return as_file(read_mended, len(new_head) + size - rest)

    head, size = read_at(0, 1024).ljust(42, b"\0"), file.seek(0, os.SEEK_END)
    if head.startswith(b"OggS"):
        _check_ogg_end(read_at(max(0, size - _MAX_OGG_PAGE_BYTES), _MAX_OGG_PAGE_BYTES), warn)
        return file
    if head.startswith(b"fLaC") and int.from_bytes(head[21:26], "big") % 2**36 == 0:
        return with_head(head[:22] + _count_frames(as_file(read_at, size)).to_bytes(4, "big"), 26)
    if head.startswith(b"NIST_1A") and b"shorten" in head:
        raise Rejected("undecodable audio: this SPHERE file is compressed with shorten; convert it with sph2pipe")
    if missing := mp3.missing_header(read_at):
        return with_head(*missing)
    is_wav = head[:4] in (b"RIFF", b"RIFX", b"RF64") and head[8:12] == b"WAVE"
    start, declared = _find_wav_data(read_at, head) if is_wav else _declared_span(head)
    if is_wav and declared == 0 < start < size and not _is_whole_chunk(read_at(start, 8), size - start):
        mended = bytearray(read_at(0, start))
        mended[4:8] = mended[-4:] = b"\xff" * 4
        return with_head(bytes(mended), start)
    if size - start + _SLACK_BYTES < declared < _PLACEHOLDER_SIZES:
        raise Rejected(f"truncated audio: the header promises {declared:,} bytes, and the file has {size - start:,}")
    return file


class _Stream(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Or soundfile would seek after each read, which fails at the end of a file of unknown length."""
        return False


def _count_frames(file: BinaryIO) -> int:
    total = 0
    with _Stream(file) as stream:
        while total < _MAX_COUNTED_FRAMES and (count := len(stream.read(1 << 16, dtype="int16"))):
            total += count
    if total == 0:
        raise Rejected("no samples: the FLAC stream is empty")
    return total


def _declared_span(head: bytes) -> tuple[int, int]:
    """Where the part that the header gives a size for starts, and that size; zeros if it gives none."""
    if head.startswith(b"FORM"):  # AIFF
        return 8, int.from_bytes(head[4:8], "big")
    if head.startswith(b".snd"):  # AU
        return int.from_bytes(head[4:8], "big"), int.from_bytes(head[8:12], "big")
    if head.startswith(b"riff"):  # Wave64
        return 0, int.from_bytes(head[16:24], "little")
    if head.startswith(b"NIST_1A"):  # SPHERE
        counts = re.findall(rb"^(?:sample_count|sample_n_bytes|channel_count) -\w+ (\d{1,12})", head, re.MULTILINE)
        return len(head), math.prod(map(int, counts))
    return 0, 0


def _check_ogg_end(tail: bytes, warn: Callable[[str], None]) -> None:
    """Ogg states no length, but its last page must be whole, and should say that it is the last."""
    start = tail.rfind(b"OggS\0")
    page = tail[start:]
    if start < 0 or len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
        raise Rejected("truncated audio: the last Ogg page is incomplete")
    if not page[5] & _OGG_END_OF_STREAM:
        warn("Ogg stream has no end mark, and may be cut short")


def _is_whole_chunk(chunk: bytes, bytes_left: int) -> bool:
    """Whether tags, not samples, follow an empty data chunk."""
    return chunk[:4] in (b"LIST", b"id3 ", b"ID3 ") and int.from_bytes(chunk[4:], "little") <= bytes_left


def _find_wav_data(read_at: ReadAt, head: bytes) -> tuple[int, int]:
    """Where the samples start and their declared size in bytes; zeros if there are none."""
    position = 12
    for _ in range(_MAX_CHUNKS):
        chunk = read_at(position, 8)
        if len(chunk) < 8:
            break
        name, size = struct.unpack(">4sI" if head[:4] == b"RIFX" else "<4sI", chunk)
        position += 8
        if name == b"data":
            return position, struct.unpack_from("<Q", head, 28)[0] if head[12:16] == b"ds64" else size
        position += size + size % 2
    return 0, 0
