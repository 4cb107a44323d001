"""F0 on the spectrogram's frame grid, from Praat's autocorrelation method."""

import numpy as np

from shardtts.audio.dsp.stft import Stft
from shardtts.audio.pcm import Samples
from shardtts.extras import optional_import

_PERIODS_PER_WINDOW = 3


def track_pitch(audio: Samples, sample_rate: int, stft: Stft, fmin: float, fmax: float) -> Samples:
    """(frames,) in Hz, and 0 where unvoiced."""
    hop_seconds, num_frames = stft.hop_samples / sample_rate, stft.num_frames(len(audio))
    # Praat centres its frames in the signal and leaves out the ends. With a margin of silence around exactly the
    # span of our frames' centres, its frames are ours.
    margin = int(np.ceil(_PERIODS_PER_WINDOW * sample_rate / fmin / 2)) + stft.hop_samples // 4
    first_centre = stft.n_fft // 2 - stft.pad_samples
    span = (num_frames - 1) * stft.hop_samples + 2 * margin
    padded = np.pad(audio, (margin, margin + stft.hop_samples))[first_centre : first_centre + span]
    sound = optional_import("parselmouth").Sound(padded.astype(np.float64), sample_rate)
    pitch = sound.to_pitch_ac(time_step=hop_seconds, pitch_floor=fmin, pitch_ceiling=fmax)
    nearest = np.rint((margin / sample_rate - pitch.x1) / hop_seconds + np.arange(num_frames)).astype(np.int64)
    return np.asarray(pitch.selected_array["frequency"].take(nearest, mode="clip"), np.float32)
