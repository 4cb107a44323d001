"""An open file becomes frames: through libsndfile, or PyAV for the containers that it does not know."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

from shardtts.audio.io.containers import mp3_near, whole_audio
from shardtts.audio.pcm import to_float
from shardtts.errors import Error, Rejected, StorageError
from shardtts.extras import optional_import
from shardtts.format.members import WAV_HEADER_BYTES, wav_header
from shardtts.reasons import Kind, Warn
from shardtts.storage.local import explain_os_errors

# A lossy frame rests on those before it, so decoding starts this much ahead of a segment.
_RUN_UP_SECONDS = 0.5


class Sound(NamedTuple):
    rate: int
    channels: int
    frames: int  # By the header.
    is_pcm_16: bool
    read: Callable[[int, int, str], NDArray[Any]]  # (frames, channels) from a start, a count and a dtype.


def open_sound(file: BinaryIO, name: str, warn: Warn) -> AbstractContextManager[Sound]:
    """The format goes by content."""
    with explain_os_errors("read", name):
        head, size = file.read(WAV_HEADER_BYTES), file.seek(0, os.SEEK_END)
    if head[4:8] == b"ftyp":
        return _open_m4a(file, name)
    rate, count = int.from_bytes(head[24:28], "little"), (size - WAV_HEADER_BYTES) // 2
    if 0 < rate < 1 << 20 and 0 < count < 1 << 30 and head == wav_header(count, rate):
        return nullcontext(_plain_wav(file, name, rate, count))
    return _open_with_libsndfile(file, name, warn)


def _plain_wav(file: BinaryIO, name: str, rate: int, total: int) -> Sound:
    """The commonest file of all needs no decoder, which would take three times as long as the reading."""

    def read(start: int, count: int, dtype: str) -> NDArray[Any]:
        with explain_os_errors("read", name):
            file.seek(WAV_HEADER_BYTES + 2 * start)
            data = file.read(2 * count)
        pcm = np.frombuffer(data, "<i2", len(data) // 2)[:, None]
        return pcm if dtype == "int16" else to_float(pcm)

    return Sound(rate, 1, total, True, read)


@contextmanager
def _open_with_libsndfile(file: BinaryIO, name: str, warn: Warn) -> Iterator[Sound]:
    def read(start: int, count: int, dtype: str) -> NDArray[Any]:
        frames: NDArray[Any]
        if start and sound.format == "MP3":
            near, skipped = mp3_near(file, content, max(0, start - round(_RUN_UP_SECONDS * sound.samplerate)))
            with soundfile.SoundFile(near) as rest:
                frames = rest.read(start - skipped + count, dtype=dtype, always_2d=True)
            return frames[start - skipped :]
        if start:
            sound.seek(start)
        frames = sound.read(count, dtype=dtype, always_2d=True)
        return frames

    try:
        content = whole_audio(file, warn)
        content.seek(0)
        # Given no name, libsndfile goes by content. It gets a descriptor of its own, as it closes it on failure.
        with soundfile.SoundFile(os.dup(content.fileno()) if isinstance(content, io.FileIO) else content) as sound:
            yield Sound(sound.samplerate, sound.channels, sound.frames, sound.subtype == "PCM_16", read)
    except soundfile.LibsndfileError as error:
        raise Rejected.because(Kind.UNDECODABLE_AUDIO, f"{name}: {error.error_string}") from None
    except OSError as error:
        raise StorageError(f"cannot read {name}: {error.strerror}") from error


@contextmanager
def _open_m4a(file: BinaryIO, name: str) -> Iterator[Sound]:
    try:
        av = optional_import("av")
    except Error as error:  # It stops the build: a reject would be kept after the extra is installed.
        raise Error(f"{name} is an m4a file, and {error}") from None

    def read(start: int, count: int, dtype: str) -> NDArray[Any]:
        frames, filled = np.zeros((count, stream.channels), dtype), 0
        first = stream.start_time or 0
        if (seconds := start / stream.rate - _RUN_UP_SECONDS) > 0:
            container.seek(first + int(seconds / stream.time_base), stream=stream)
        to_floats, position = av.AudioResampler("fltp"), None
        for coded in container.decode(stream):
            if position is None:
                position = round((coded.pts - first) * stream.time_base * stream.rate) - start
            if position > filled or (coded.sample_rate, coded.layout.nb_channels) != (stream.rate, stream.channels):
                raise Rejected.because(Kind.UNDECODABLE_AUDIO, f"{name} does not agree with its header")
            for block in to_floats.resample(coded):
                wanted = block.to_ndarray().T[filled - position :][: count - filled]
                frames[filled : filled + len(wanted)] = wanted
                filled, position = filled + len(wanted), position + block.samples
            if filled == count:
                break
        return frames[:filled]

    try:
        file.seek(0)
        with av.open(file, "r", format="mp4") as container:  # Left to probe, FFmpeg would follow playlists.
            stream: Any = next(iter(container.streams.audio), None)
            if stream is None or stream.codec_context is None or not (stream.duration and stream.rate):
                raise Rejected.because(Kind.UNDECODABLE_AUDIO, f"{name} has no audio track of known length")
            stream.thread_count = 1
            yield Sound(
                stream.rate, stream.channels, round(stream.duration * stream.time_base * stream.rate), False, read
            )
    except av.FFmpegError as error:
        raise Rejected.because(Kind.UNDECODABLE_AUDIO, f"{name}: {error.strerror}") from None
