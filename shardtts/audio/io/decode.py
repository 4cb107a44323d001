"""An audio file becomes mono 16-bit samples at a chosen rate, or is rejected with its reason."""

import dataclasses
import math
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import numpy as np

from shardtts.audio.dsp.steps import resample
from shardtts.audio.io.codecs import Sound, open_sound
from shardtts.audio.io.fetch import notes_folder, open_origin
from shardtts.audio.pcm import Pcm, Samples, to_pcm
from shardtts.audio.settings import AudioSettings
from shardtts.errors import Rejected
from shardtts.reasons import Kind, Reason, Warn
from shardtts.storage.origins import Origin, PackedAudio, shown

# Raise this when the samples that come out of a given file change.
DECODER_VERSION = 1

# Listings round their times, and the headers of lossy files overstate the length a little.
SLACK_SECONDS = 0.1
# Decoders and resamplers overshoot a little. Far beyond that, a file holds integers stored as floats.
_MAX_PEAK = 4.0
# The sum of unrelated channels, or of one and silence, has all their energy. Only opposed channels lose any.
_LEAST_ENERGY_KEPT = 0.5
_FIRST_SAMPLES = 4096  # Enough, nearly always, to show that a clip is not silent.


class Clip(msgspec.Struct, frozen=True):  # Much quicker to make and to send to a worker than a dataclass.
    """A file, or the stretch of it that starts at `start_seconds` and lasts `seconds`."""

    origin: Origin | None  # None: there are only `codes`, which last `seconds`.
    start_seconds: float = 0.0
    seconds: float | None = None
    channel: int | None = None  # None: as the settings say.
    spool: str | None = None  # A folder in which workers share what they had to unpack.
    codes: bytes = b""  # Those that came with the corpus, as their member.


def declared_seconds(clip: Clip) -> float:
    """The length by the header, which decoding may not confirm."""
    if clip.origin is None:
        return clip.seconds or 0.0
    if isinstance(clip.origin, PackedAudio):
        return clip.origin.num_samples / clip.origin.sample_rate
    with _open(clip, AudioSettings.max_decoded_bytes, 0, lambda message: None, keep=True) as sound:
        return _frame_span(sound, clip)[1] / sound.rate


def decode(clip: Clip, settings: AudioSettings, max_seconds: float, warn: Warn) -> Pcm:
    """Mono 16-bit input at the settings' rate comes back bit for bit, unless they have steps that it has not had."""
    if isinstance(clip.origin, PackedAudio) and settings.are_met_by(clip.origin.sample_rate, clip.origin.steps):
        settings = dataclasses.replace(settings, steps=())
    is_part = (clip.start_seconds, clip.seconds, clip.channel) != (0, None, None)
    with _open(clip, settings.max_decoded_bytes, max_seconds, warn, keep=is_part) as sound:
        start, count = _frame_span(sound, clip)
        if count > max_seconds * sound.rate:  # Before decoding, to spare the memory.
            raise Rejected.because(
                Kind.TOO_LONG, f"{count / sound.rate:.1f} s, and limits.max_seconds is {max_seconds:g}"
            )
        if (size := 4 * count * sound.channels) > settings.max_decoded_bytes:
            raise Rejected.because(
                Kind.TOO_LARGE, f"{size:,} bytes, and audio.max_decoded_bytes is {settings.max_decoded_bytes:,}"
            )
        exact = sound.is_pcm_16 and (sound.channels, sound.rate) == (1, settings.sample_rate) and not settings.steps
        frames = sound.read(start, count, "int16" if exact else "float32")
    if len(frames) == 0:
        raise Rejected.because(Kind.NO_SAMPLES, shown(clip.origin))
    if count - len(frames) > SLACK_SECONDS * sound.rate:
        raise Rejected.because(Kind.TRUNCATED_AUDIO, f"{len(frames):,} of {count:,} samples could be decoded")
    if clip.channel is not None:
        if clip.channel >= sound.channels:
            raise Rejected.because(
                Kind.NO_SUCH_CHANNEL, f"the file has {sound.channels}, and the listing wants {clip.channel}"
            )
        frames = np.ascontiguousarray(frames[:, clip.channel, None])
    pcm: Pcm = frames[:, 0] if exact else _convert(frames, sound.rate, settings, warn)
    if len(pcm) and not (pcm[:_FIRST_SAMPLES].any() or pcm.any()):
        raise Rejected.because(Kind.SILENT_AUDIO, "every sample is zero")
    return pcm


def _convert(frames: Samples, source_rate: int, settings: AudioSettings, warn: Warn) -> Pcm:
    peak = float(np.abs(frames).max())
    if not np.isfinite(peak):
        raise Rejected.because(Kind.NON_FINITE_AUDIO, "some samples are NaN or infinite")
    if peak > _MAX_PEAK:
        raise Rejected.because(Kind.AUDIO_OUT_OF_RANGE, f"the peak is {peak:g}, where full scale is 1")
    channels = frames.shape[1]
    if channels == 1:
        samples = frames[:, 0]
    elif settings.channel == "mean":
        samples = _mean_of_channels(frames, warn)
    elif settings.channel < channels:
        samples = frames[:, settings.channel].copy()
    else:
        raise Rejected.because(
            Kind.NO_SUCH_CHANNEL, f"the file has {channels}, counted from 0, and audio.channel is {settings.channel}"
        )
    samples = resample(samples, source_rate, settings.sample_rate)
    for step in settings.chain:
        samples = step(samples, settings.sample_rate) if samples.any() else samples
    if np.abs(samples).max(initial=0) > 1:
        warn(Reason(Kind.CLIPPED_SAMPLES, "samples beyond full scale were clipped"))
    return to_pcm(samples)


def _mean_of_channels(frames: Samples, warn: Warn) -> Samples:
    channels = frames.T.copy()
    total: Samples = channels.sum(axis=0)
    if np.square(total).sum() < _LEAST_ENERGY_KEPT * np.square(channels, out=channels).sum():
        advice = "set audio.channel to 0 to keep the first alone"
        if not total.any():
            raise Rejected.because(Kind.SILENT_AUDIO, f"the channels cancel when they are averaged; {advice}")
        warn(
            Reason(Kind.CANCELLING_CHANNELS, f"channels are out of phase, and cancel when they are averaged; {advice}")
        )
    return total / np.float32(len(channels))


def _frame_span(sound: Sound, clip: Clip) -> tuple[int, int]:
    seconds = sound.frames / sound.rate
    if clip.start_seconds > seconds or clip.start_seconds + (clip.seconds or 0) > seconds + SLACK_SECONDS:
        raise Rejected.because(Kind.SEGMENT_OUTSIDE_ITS_FILE, f"{shown(clip.origin)} lasts {seconds:.3f} s")
    start = round(clip.start_seconds * sound.rate)
    available = sound.frames - start
    return start, available if clip.seconds is None else min(round(clip.seconds * sound.rate), available)


@contextmanager
def _open(clip: Clip, max_bytes: int, max_seconds: float, warn: Warn, *, keep: bool) -> Iterator[Sound]:
    if clip.origin is None:
        raise Rejected.because(Kind.MISSING_AUDIO, "only its codes were read")
    notes = None
    if clip.start_seconds or clip.seconds is not None:  # A segment's recording may be of any length, and has others.
        max_seconds = math.inf
        notes = clip.spool and notes_folder(clip.origin, clip.spool)
    with (
        open_origin(clip.origin, clip.spool, max_bytes, keep=keep) as file,
        open_sound(file, shown(clip.origin), warn, max_seconds=max_seconds, notes=notes) as sound,
    ):
        yield sound
