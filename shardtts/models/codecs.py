"""EnCodec, DAC and Mimi.

Alone, a clip is padded anew at each convolution. In a batch, the same values are written after its end just before
each convolution, so that its last frame comes out the same.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from shardtts.audio.pcm import Samples
from shardtts.errors import require
from shardtts.format.members import Array
from shardtts.models.files import Pretrained
from shardtts.models.pretrained import load_pretrained
from shardtts.models.running import Model, require_frames


class Encoder(Model):
    """(codebooks, frames)."""

    hides_overflow = True

    def __init__(self, files: Pretrained, codebooks: int | None) -> None:
        super().__init__()
        self.model, self.source = load_pretrained(files), files.source
        self.model.decoder = None
        config = self.model.config
        self.is_dac = config.model_type == "dac"
        available = config.n_codebooks if self.is_dac else config.num_quantizers
        self.codebooks = codebooks or available
        require(self.codebooks <= available, "codes.codebooks", codebooks, f"at most the model's {available}")
        self.hop = _hop_samples(self.model)
        self.lengths: list[int] = []
        self.padded_length = 0

        quantizer, method = self.model.quantizer, "forward" if self.is_dac else "encode"
        setattr(quantizer, method, _in_float32(getattr(quantizer, method)))
        self.min_batched_samples = self._watch_dac_edges() if self.is_dac else self._watch_causal_edges()

    def forward(self, clips: list[Samples]) -> list[Tensor]:
        lengths = list(map(len, clips))
        if len(clips) > 1 and min(lengths) < self.min_batched_samples:
            return [codes for clip in clips for codes in self.forward([clip])]
        is_padded = self.is_dac or len(clips) > 1  # DAC would drop a last frame that is not whole.
        audio = self.padded(clips, multiple=self.hop if is_padded else 1)
        self.lengths = [count + -count % self.hop for count in lengths] if self.is_dac else lengths
        self.padded_length = audio.shape[-1]
        codes = self._encode(audio[:, None].expand(-1, getattr(self.model.config, "audio_channels", 1), -1))
        require_frames(self.source, codes.shape[-1], math.ceil(self.padded_length / self.hop))
        return [row[: self.codebooks, : math.ceil(count / self.hop)] for row, count in zip(codes, lengths, strict=True)]

    def _encode(self, audio: Tensor) -> Any:
        config = self.model.config
        if config.model_type == "encodec":
            count = self.model.quantizer.get_num_quantizers_for_bandwidth
            bandwidth = min(option for option in config.target_bandwidths if count(option) >= self.codebooks)
            return self.model.encode(audio, bandwidth=bandwidth).audio_codes[0]
        if self.is_dac:
            return self.model.encode(audio, n_quantizers=self.codebooks).audio_codes
        return self.model.encode(audio, num_quantizers=max(self.codebooks, config.num_semantic_quantizers)).audio_codes

    def _lengths_in(self, signal: Tensor) -> list[int]:
        return [-(-count * signal.shape[-1] // self.padded_length) for count in self.lengths]

    def _watch_dac_edges(self) -> float:
        def zero_after_ends(layer: nn.Conv1d, inputs: tuple[Tensor]) -> None:
            for row, count in zip(inputs[0], self._lengths_in(inputs[0]), strict=True):
                row[:, count : count + int(layer.padding[0])] = 0

        for layer in self.model.encoder.modules():
            if isinstance(layer, nn.Conv1d) and layer.padding[0]:
                layer.register_forward_pre_hook(zero_after_ends)
        return 0

    def _watch_causal_edges(self) -> float:
        """Returns the length from which a clip may share a batch."""

        def fill_last_strides(layer: Any, inputs: tuple[Tensor]) -> None:
            if len(self.lengths) > 1:
                stride = layer.conv.stride[0]
                for row, count in zip(inputs[0], self._lengths_in(inputs[0]), strict=True):
                    if extra := -count % stride:
                        end = nn.functional.pad(row[:, count - stride : count], (0, extra), layer.pad_mode)
                        row[:, count : count + extra] = end[:, -extra:]

        config = self.model.config
        if (
            not config.use_causal_conv
            or getattr(config, "normalize", False)
            or "group" in getattr(config, "norm_type", "")
        ):
            return math.inf  # These see the whole input.
        layers = [layer for layer in self.model.modules() if hasattr(layer, "pad_mode")]
        for layer in layers:
            if layer.conv.stride[0] > 1:
                layer.register_forward_pre_hook(fill_last_strides)
        # A clip that is shorter than a layer's padding cannot be reflected, and is padded another way.
        reflected = [int(layer.padding_total) for layer in layers if layer.pad_mode == "reflect"]
        return self.hop * (max(reflected, default=1) + 1)


def _hop_samples(codec: nn.Module) -> int:
    """The samples in a frame, from the layers that downsample.

    The config is not asked: that of the published 24 kHz DAC says 512, and its strides give 320.
    """
    return math.prod(layer.stride[0] for layer in codec.modules() if isinstance(layer, nn.Conv1d))


def _in_float32(quantize: Callable[..., Any]) -> Callable[..., Any]:
    """Half precision cannot tell near codes apart."""

    def run(embeddings: Tensor, *args: Any, **kwargs: Any) -> Any:
        with torch.autocast(embeddings.device.type, enabled=False):
            return quantize(embeddings.float(), *args, **kwargs)

    return run


class Decoder(Model):
    """(samples,) at the codec's rate, a whole number of frames long."""

    def __init__(self, files: Pretrained) -> None:
        super().__init__()
        self.model, self.source = load_pretrained(files), files.source
        self.hop = _hop_samples(self.model)

    def forward(self, clips: list[Array]) -> list[Tensor]:
        return [self._decode(self.moved(codes.astype(np.int64))[None]) for codes in clips]

    def _decode(self, codes: Tensor) -> Tensor:
        if self.model.config.model_type == "encodec":
            audio = self.model.decode(codes[None], [None]).audio_values
        else:
            audio = self.model.decode(audio_codes=codes).audio_values
        mono: Tensor = audio.reshape(-1, audio.shape[-1]).mean(dim=0)
        # A DAC with an odd stride leaves its last frame a few samples short.
        require_frames(self.source, math.ceil(len(mono) / self.hop), codes.shape[-1])
        return nn.functional.pad(mono, (0, codes.shape[-1] * self.hop - len(mono)))
