"""A recording that stays open gives the same stretches in any order."""

import numpy as np
import pytest
import soundfile

from shardtts.audio.io.stretches import open_recording


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
def test_the_start_can_be_read_after_a_later_stretch(tmp_path, suffix):
    path = tmp_path / f"noise.{suffix}"
    soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, (48000, 2)), 16000)
    with open_recording(str(path)) as sound:
        whole = sound.read(0, sound.frames, "float32")
        for start in (0, 30000, 0, 0, 100):
            assert sound.read(start, 5000, "float32") == pytest.approx(whole[start : start + 5000], abs=1e-6)
