"""An audio file becomes mono 16-bit samples at a chosen rate, or is rejected with its reason."""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import soundfile

from shardtts.audio.containers import whole_audio
from shardtts.audio.pcm import Pcm, Samples, to_pcm
from shardtts.audio.settings import AudioSettings
from shardtts.audio.steps import resample
from shardtts.errors import Rejected, StorageError

# Raise this when the samples that come out of a given file change.
DECODER_VERSION = 1

# Listings round their times, and MP3 headers overstate the length a little.
_SLACK_SECONDS = 0.1
# Decoders and resamplers overshoot a little. Far beyond that, a file holds integers stored as floats.
_MAX_PEAK = 4.0


@dataclass(frozen=True)
class Clip:
    """A file, or the stretch of it that starts at `start_seconds` and lasts `seconds`."""

    path: str
    start_seconds: float = 0.0
    seconds: float | None = None


def declared_seconds(clip: Clip) -> float:
    """The length by the header, which decoding may not confirm."""
    with _open(clip.path, lambda message: None) as sound:
        return float(_frame_span(sound, clip)[1] / sound.samplerate)


def decode(clip: Clip, settings: AudioSettings, max_seconds: float, warn: Callable[[str], None]) -> Pcm:
    """Mono 16-bit input at the settings' rate comes back bit for bit, unless they have steps."""
    with _open(clip.path, warn) as sound:
        start, count = _frame_span(sound, clip)
        if count > max_seconds * sound.samplerate:  # Before decoding, to spare the memory.
            raise Rejected(f"too long: {count / sound.samplerate:.1f} s, and limits.max_seconds is {max_seconds:g}")
        exact = (sound.subtype, sound.channels, sound.samplerate) == (
            "PCM_16",
            1,
            settings.sample_rate,
        ) and not settings.steps
        if start:
            sound.seek(start)
        frames = sound.read(count, dtype="int16" if exact else "float32", always_2d=True)
        if len(frames) == 0:
            raise Rejected(f"no samples: {clip.path}")
        if count - len(frames) > _SLACK_SECONDS * sound.samplerate:
            if sound.format != "MP3":
                raise Rejected(f"truncated audio: {len(frames):,} of {count:,} samples could be decoded")
            warn("MP3 is shorter than its header says")  # Without a Xing header that length is only a guess.
        pcm: Pcm = frames[:, 0] if exact else _convert(frames, sound.samplerate, settings, warn)
    if len(pcm) and not pcm.any():
        raise Rejected("silent audio: every sample is zero")
    return pcm


def _convert(frames: Samples, source_rate: int, settings: AudioSettings, warn: Callable[[str], None]) -> Pcm:
    peak = float(np.abs(frames).max())
    if not np.isfinite(peak):
        raise Rejected("non-finite audio: some samples are NaN or infinite")
    if peak > _MAX_PEAK:
        raise Rejected(f"audio out of range: the peak is {peak:g}, where full scale is 1")
    channels = frames.shape[1]
    if channels == 1:
        samples = frames[:, 0]
    elif settings.channel == "mean":
        samples = frames.T.copy().sum(axis=0) / np.float32(channels)
    elif settings.channel < channels:
        samples = frames[:, settings.channel].copy()
    else:
        raise Rejected(
            f"no such channel: the file has {channels}, counted from 0, and audio.channel is {settings.channel}"
        )
    samples = resample(samples, source_rate, settings.sample_rate)
    for step in settings.chain:
        samples = step(samples, settings.sample_rate) if samples.any() else samples
    if np.abs(samples).max(initial=0) > 1:
        warn("samples beyond full scale were clipped")
    return to_pcm(samples)


def _frame_span(sound: soundfile.SoundFile, clip: Clip) -> tuple[int, int]:
    start = round(clip.start_seconds * sound.samplerate)
    available = sound.frames - start
    count = available if clip.seconds is None else round(clip.seconds * sound.samplerate)
    if available < 0 or count - available > _SLACK_SECONDS * sound.samplerate:
        raise Rejected(f"segment outside its file: {clip.path} lasts {sound.frames / sound.samplerate:.3f} s")
    return start, min(count, available)


@contextmanager
def _open(path: str, warn: Callable[[str], None]) -> Iterator[soundfile.SoundFile]:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):  # Opening a pipe would wait for ever.
            raise Rejected(f"unreadable audio: {path} is not a regular file")
        with open(path, "rb", buffering=0) as file:
            content = whole_audio(file, warn)
            # Given no name, libsndfile goes by content. It gets a descriptor of its own, as it closes it on failure.
            with soundfile.SoundFile(os.dup(file.fileno()) if content is file else content) as sound:
                yield sound
    except (FileNotFoundError, NotADirectoryError):
        raise Rejected(f"missing audio: {path}") from None
    except PermissionError as error:
        raise Rejected(f"unreadable audio: {path}: {error.strerror}") from None
    except OSError as error:
        if error.errno in (errno.ENAMETOOLONG, errno.ELOOP):
            raise Rejected(f"missing audio: {path}") from None
        raise StorageError(f"cannot read {path}: {error.strerror}") from error  # The disk's fault, not the clip's.
    except soundfile.LibsndfileError as error:
        raise Rejected(f"undecodable audio: {path}: {error.error_string}") from None
