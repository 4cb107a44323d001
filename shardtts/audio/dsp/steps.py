"""Steps that a recipe can chain after resampling. Each is its settings, and a function of samples and rate."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shardtts.audio.pcm import Samples, to_float, to_pcm
from shardtts.errors import Rejected, require
from shardtts.extras import optional_import
from shardtts.reasons import Kind

_VAD_RATE, _VAD_WINDOW_SECONDS, _VAD_SMOOTHING_WINDOWS = 16000, 0.03, 8
_RNNOISE_RATE, _RNNOISE_FRAME, _RNNOISE_DELAY = 48000, 480, 960
_LOUDNESS_BLOCK_SECONDS, _LOUDNESS_SHELF_HZ, _LOUDNESS_STANDARD_RATE = 0.4, 1500, 48000


def resample(samples: Samples, source_rate: int, sample_rate: int) -> Samples:
    import soxr  # Readers know the steps' settings, and seldom run them.

    return samples if source_rate == sample_rate else np.asarray(soxr.resample(samples, source_rate, sample_rate))


class Step:
    """A change to a clip's samples. `library` is the optional module that it needs, if any."""

    library: ClassVar[str | None] = None

    def __call__(self, samples: Samples, rate: int) -> Samples:
        raise NotImplementedError


@dataclass(frozen=True)
class Trim(Step):
    """The audio step "trim", which cuts the quiet ends off a clip as `librosa.effects.trim` does.

    Args:
        db: A frame is quiet if it is this many decibels below the loudest frame.
        frame_samples: The length of the frames whose loudness is measured, in samples.
        hop_samples: The distance from one frame to the next, in samples.
        margin_seconds: The seconds to cut from each end first, however loud they are.
    """

    db: float = 60.0
    frame_samples: int = 2048
    hop_samples: int = 512
    margin_seconds: float = 0.0

    def __post_init__(self) -> None:
        for name in ("db", "frame_samples", "hop_samples"):
            require(getattr(self, name) > 0, name, getattr(self, name), "above 0")
        require(0 <= self.margin_seconds <= 60, "margin_seconds", self.margin_seconds, "from 0 to 60")

    def __call__(self, samples: Samples, rate: int) -> Samples:
        margin = int(rate * self.margin_seconds)
        samples = samples[margin : max(margin, len(samples) - margin)]
        squares = np.pad(samples.astype(np.float64) ** 2, (self.frame_samples // 2, -(-self.frame_samples // 2)))
        power = np.maximum(sliding_window_view(squares, self.frame_samples)[:: self.hop_samples].mean(axis=1), 1e-10)
        loud = np.flatnonzero(power > power.max() * 10 ** (-self.db / 10))
        return samples[loud[0] * self.hop_samples : (loud[-1] + 1) * self.hop_samples]


@dataclass(frozen=True)
class ShortenSilences(Step):
    """The audio step "shorten_silences", which keeps the speech and a little of each silence.

    WebRTC's voice detector finds the speech, and a clip in which it finds none is rejected. The step needs the extra
    `cleanup`.

    Args:
        max_seconds: The longest pause that is left, in seconds. Half of it is kept on each side of the speech.
        aggressiveness: How readily the detector takes a sound for silence, from 0 to 3.
    """

    library = "webrtcvad"
    max_seconds: float = 0.36
    aggressiveness: int = 3

    def __post_init__(self) -> None:
        require(0 <= self.max_seconds <= 60, "max_seconds", self.max_seconds, "from 0 to 60")
        require(0 <= self.aggressiveness <= 3, "aggressiveness", self.aggressiveness, "from 0 to 3")

    def __call__(self, samples: Samples, rate: int) -> Samples:
        detector = optional_import("webrtcvad").Vad(self.aggressiveness)  # It adapts, so each clip gets a new one.
        window = round(_VAD_RATE * _VAD_WINDOW_SECONDS)
        pcm = to_pcm(resample(samples, rate, _VAD_RATE))
        windows = np.pad(pcm, (0, window - len(pcm) % window)).reshape(-1, window)
        is_speech = np.array([detector.is_speech(part.tobytes(), _VAD_RATE) for part in windows])
        is_speech = _count_around(is_speech, _VAD_SMOOTHING_WINDOWS) > _VAD_SMOOTHING_WINDOWS / 2
        if not is_speech.any():
            raise Rejected.because(Kind.NO_SPEECH, "the voice detector found none")
        kept = _count_around(is_speech, 2 * round(self.max_seconds / 2 / _VAD_WINDOW_SECONDS) + 1) > 0
        window_of_sample = (np.arange(len(samples)) / (rate * _VAD_WINDOW_SECONDS)).astype(np.int64)
        return np.asarray(samples[kept[np.minimum(window_of_sample, len(kept) - 1)]])


def _count_around(flags: np.ndarray, width: int) -> np.ndarray:
    """For each position, how many of the `width` flags around it are set."""
    return np.convolve(flags, np.ones(width))[width // 2 :][: len(flags)]


@dataclass(frozen=True)
class Peak(Step):
    """The audio step "peak", which scales a clip so that its largest sample has a given size.

    Args:
        level: That size, where 1 is full scale.
    """

    level: float = 0.95

    def __post_init__(self) -> None:
        require(0 < self.level <= 1, "level", self.level, "above 0 and at most 1")

    def __call__(self, samples: Samples, rate: int) -> Samples:
        peak = np.abs(samples).max(initial=0)
        return np.asarray(samples / peak * np.float32(self.level)) if peak else samples


@dataclass(frozen=True)
class Loudness(Step):
    """The audio step "loudness", which scales a clip to a given loudness, or as near as it can without clipping.

    A clip that is quieter than -70 LUFS is rejected as silent. The step needs the extra `cleanup`.

    Args:
        lufs: The integrated loudness by ITU-R BS.1770, in LUFS, between -70 and 0.
    """

    library = "pyloudnorm"
    lufs: float = -20.0

    def __post_init__(self) -> None:
        require(-70 < self.lufs < 0, "lufs", self.lufs, "between -70 and 0")

    def __call__(self, samples: Samples, rate: int) -> Samples:
        lufs = _metered_lufs(samples, rate)
        if not np.isfinite(lufs):
            raise Rejected.because(Kind.SILENT_AUDIO, "it is below -70 LUFS")
        wanted_gain, most_gain = 10 ** ((self.lufs - lufs) / 20), 1 / np.abs(samples).max()
        return np.asarray(samples * np.float32(min(wanted_gain, most_gain)))


def _metered_lufs(samples: Samples, rate: int) -> float:
    if rate <= 2 * _LOUDNESS_SHELF_HZ:  # The audio ends below the meter's shelf, whose filter would be unstable.
        samples, rate = resample(samples, rate, _LOUDNESS_STANDARD_RATE), _LOUDNESS_STANDARD_RATE
    # The meter needs a whole block, which a single word may not fill.
    measured = np.resize(samples, max(len(samples), int(_LOUDNESS_BLOCK_SECONDS * rate) + 1))
    lufs: float = optional_import("pyloudnorm").Meter(rate).integrated_loudness(measured.astype(np.float64))
    return lufs


@dataclass(frozen=True)
class Denoise(Step):
    """The audio step "denoise", which removes background noise with RNNoise.

    RNNoise's delay is taken out, so alignments stay valid. The step needs the extra `cleanup`.

    Args:
        strength: The share of the denoised clip in the result, from 0 to 1. The rest is the original.
    """

    library = "pyrnnoise.rnnoise"
    strength: float = 1.0

    def __post_init__(self) -> None:
        require(0 <= self.strength <= 1, "strength", self.strength, "from 0 to 1")

    def __call__(self, samples: Samples, rate: int) -> Samples:
        rnnoise = optional_import("pyrnnoise.rnnoise")
        headroom = np.float32(0.5 / max(0.5, np.abs(samples).max()))  # Its 16-bit output wraps around.
        pcm = to_pcm(resample(samples * headroom, rate, _RNNOISE_RATE))
        padding = -len(pcm) % _RNNOISE_FRAME + _RNNOISE_DELAY + _RNNOISE_FRAME
        frames = np.pad(pcm, (0, padding)).reshape(-1, _RNNOISE_FRAME)
        state = rnnoise.create()
        try:
            output = np.concatenate([rnnoise.process_mono_frame(state, frame)[0] for frame in frames])
        finally:
            rnnoise.destroy(state)
        clean = resample(to_float(output[_RNNOISE_DELAY:]), _RNNOISE_RATE, rate)[: len(samples)] / headroom
        return np.asarray(self.strength * clean + (1 - self.strength) * samples, np.float32)
