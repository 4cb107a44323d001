"""On a GPU, the kernels that need a plan see a few shapes, however many lengths the clips have."""

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from shardtts.audio.dsp.stft import Stft
from shardtts.fields.builtin.pretrained import Codec, DVector, Ssl
from shardtts.fields.builtin.spectra import Linear
from shardtts.fields.builtin.voice import DefaultVoice
from shardtts.models.running import Model, place, run_batch
from shardtts.segmenting.recognisers import CtcWords

RATE = 16000


class PlannedShapes(TorchFunctionMode):
    """What cuDNN and cuFFT would keep plans for."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        if function is torch.stft:
            self.seen.add(arguments[0].shape)
        elif function in (torch.conv1d, torch.conv2d) and torch.backends.cudnn.enabled:
            self.seen.add((arguments[0].shape, arguments[1].shape))
        return function(*arguments, **(keywords or {}))


def test_there_are_few_sizes_and_none_adds_more_than_an_eighth():
    model = place(Model, "cpu:0")
    sizes = np.arange(1, 30 * RATE, 7)
    rounded = np.array([model.rounded(int(size)) for size in sizes])
    assert ((sizes <= rounded) & (rounded <= sizes * 9 / 8)).all()
    assert len(set(rounded[sizes >= RATE])) == 40  # From 1 to 30 s.
    assert model.rounded(16001, 320) == 52 * 320
    assert place(Model, "cpu").rounded(16001, 320) == 51 * 320


@pytest.fixture(
    params=[
        *("wav2vec2", "wavlm-stable", "hubert-batch-norm", "xvector", "ctc", "whisper", "spectra"),
        *("encodec", "encodec-group-norm", "mimi", "dac", "snac", "xcodec2", "wavtokenizer"),
    ]
)
def field(request, model, recogniser):
    match kind := request.param:
        case "spectra":
            return Linear()
        case "ctc" | "whisper":
            return (CtcWords if kind == "ctc" else DefaultVoice)(model=str(recogniser(kind)))
        case "xvector":
            return DVector(model=str(model(kind)))
        case "wav2vec2" | "wavlm-stable" | "hubert-batch-norm":
            return Ssl(model=str(model(kind)))
        case _:
            return Codec(model=str(model(kind)))


def test_batches_of_nearby_sizes_and_lengths_need_no_new_plan(field):
    loaded = place(lambda: field.load("cpu:0"), "cpu:0")
    noise = np.random.default_rng(0).normal(0, 0.1, RATE).astype(np.float32)

    def shapes_of(lengths):
        clips = [noise[:length] for length in lengths]
        inputs = [(clip, Stft(), None) for clip in clips] if isinstance(field, Linear) else clips
        with PlannedShapes() as shapes:
            assert len(run_batch(loaded, inputs)) == len(lengths)
        return shapes.seen

    # 17 clips are filled up to 18. The longest is at another frame, but for those of SNAC and Mimi.
    assert shapes_of(range(12400, 12400 - 17 * 7, -7)) == shapes_of(range(12500, 12500 - 18 * 5, -5))
    assert torch.backends.cudnn.enabled
