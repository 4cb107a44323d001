"""The length of an MP3 that states none.

libsndfile guesses it from the first frame's bit rate and stops there, which can cut off most of a file.
"""

import functools
import struct

from shardtts.storage.files import ReadAt

_KILOBITS_MPEG_1 = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_KILOBITS_MPEG_2 = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_RATES = {3: (44100, 48000, 32000), 2: (22050, 24000, 16000), 0: (11025, 12000, 8000)}  # By version.
_FRAME_COUNT_FLAG = 1
_DECODER_DELAY_SAMPLES = 529
_BLOCK_BYTES = 1 << 16


def missing_header(read_at: ReadAt) -> tuple[bytes, int] | None:
    """A Xing frame that counts the frames, and where they start. None if the file has one, or is no MP3."""
    start = 0
    while tag_bytes := _tag_bytes(first := read_at(start, 64)):
        start += tag_bytes
    if len(first) < 64 or not (first_bytes := _frame_bytes(first[:3])):
        return None
    is_mpeg_1, is_mono = first[1] >> 3 & 3 == 3, first[3] >> 6 == 3
    position = 4 + ((9, 17), (17, 32))[is_mpeg_1][not is_mono]
    if first[position : position + 4] in (b"Xing", b"Info"):
        if first[position + 7] & _FRAME_COUNT_FLAG and any(first[position + 8 : position + 12]):
            return None
        start += first_bytes
    header = bytes([0xFF, first[1] | 1, first[2] & 0x0C | 0x90, first[3]])  # No checksum, and room for the count.
    # Given a count, the decoder drops its delay. It is told to drop a silent frame instead, so every sample stays.
    gaps = ((1152 if is_mpeg_1 else 576) - _DECODER_DELAY_SAMPLES) << 12 | _DECODER_DELAY_SAMPLES
    tag = struct.pack(">4sII20sI", b"Xing", _FRAME_COUNT_FLAG, 1 + _count(read_at, start), b"LAME", gaps)
    size = _frame_bytes(header[:3])
    return (header.ljust(position, b"\0") + tag).ljust(size, b"\0") + header.ljust(size, b"\0"), start


def _count(read_at: ReadAt, offset: int) -> int:
    frames = 0
    while len(block := read_at(offset, _BLOCK_BYTES)) >= 10:
        position = 0
        while position <= len(block) - 10:
            if size := _frame_bytes(block[position : position + 3]):
                frames += 1
            position += size or _tag_bytes(block[position : position + 10]) or 1
        offset += position
    return frames


def _tag_bytes(head: bytes) -> int:
    """Of the ID3v2 tag that starts here, else 0."""
    if len(head) < 10 or not head.startswith(b"ID3"):
        return 0
    return 10 + (10 if head[5] & 0x10 else 0) + sum((byte & 0x7F) << 7 * i for i, byte in enumerate(head[9:5:-1]))


@functools.lru_cache(maxsize=1024)
def _frame_bytes(header: bytes) -> int:
    """Of the layer III frame that starts with these three bytes, else 0."""
    version, rate_index = header[1] >> 3 & 3, header[2] >> 2 & 3
    if header[0] != 0xFF or header[1] & 0xE6 != 0xE2 or version not in _RATES or rate_index == 3:
        return 0
    kilobits = (_KILOBITS_MPEG_1 if version == 3 else _KILOBITS_MPEG_2)[header[2] >> 4]
    padding = header[2] >> 1 & 1
    return kilobits and (144_000 if version == 3 else 72_000) * kilobits // _RATES[version][rate_index] + padding
