import numpy as np
import pytest

from shardtts.extras import optional_import
from shardtts.fields.builtin.scores import PredictedMos
from shardtts.models.running import place, run_batch
from tests.corpora import voice


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [1.4, 18.5])  # One is repeated, and one has a window that Microsoft's code skips.
def test_the_mos_is_that_of_microsofts_code(device, seconds):
    optional_import("onnxruntime")
    from speechmos import dnsmos

    tone = voice(seconds, rate=16000) / 32768
    clip = np.float32(tone * np.sin(np.arange(len(tone)) / 1100) ** 8)
    (output,) = run_batch(place(lambda: PredictedMos().load(device), device), [clip])
    assert output.value == pytest.approx([dnsmos.run(clip, 16000)["ovrl_mos"]], abs=1e-4)
