"""wav2vec2, HuBERT and WavLM, and x-vector and CTC heads on them.

Their first convolution may normalise over the whole input, padding included, whatever the mask says. So the
convolutions see each clip alone, and only the transformer sees the batch.
"""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from shardtts.audio.pcm import Samples
from shardtts.errors import Rejected
from shardtts.models.files import Pretrained
from shardtts.models.pretrained import load_pretrained
from shardtts.models.running import Model, require_frames
from shardtts.reasons import Kind

warnings.filterwarnings("ignore", "Support for mismatched key_padding_mask")  # Of WavLM, which users cannot mend.


class _ClipByClip(nn.Module):
    def __init__(self, convolutions: nn.Module) -> None:
        super().__init__()
        self.convolutions = convolutions
        self.num_samples: list[int] = []
        self.num_frames: list[int] = []

    def forward(self, audio: Tensor) -> Tensor:
        clips = [self.convolutions(row[None, :count])[0].T for row, count in zip(audio, self.num_samples, strict=True)]
        self.num_frames = list(map(len, clips))
        return nn.utils.rnn.pad_sequence(clips, batch_first=True).transpose(1, 2)


class _SpeechModel(Model):
    def __init__(self, model: Any, source: str, min_frames: int) -> None:
        super().__init__()
        self.source = source
        self.model, config = model, model.config
        self.front = model.base_model.feature_extractor = _ClipByClip(model.base_model.feature_extractor)
        self.min_samples = min_frames
        for kernel, stride in zip(config.conv_kernel[::-1], config.conv_stride[::-1], strict=True):
            self.min_samples = (self.min_samples - 1) * stride + kernel

    def forward(self, clips: list[Samples]) -> list[Tensor]:
        config = self.model.config
        if len(clips) > 1 and any(getattr(config, key, False) for key in ("conv_pos_batch_norm", "add_adapter")):
            return [result for clip in clips for result in self.forward([clip])]  # Both let padding in again.
        lengths = self.front.num_samples = list(map(len, clips))
        if min(lengths) < self.min_samples:
            raise Rejected.because(
                Kind.TOO_SHORT, f"{min(lengths)} samples at the model's rate, and it needs {self.min_samples}"
            )
        audio, mask = self.padded(clips), None
        if min(lengths) < max(lengths):
            mask = torch.arange(max(lengths), device=self.device) < self.moved(np.array(lengths))[:, None]
        output = self.model(audio, attention_mask=mask, return_dict=True)
        for num_samples, num_frames in zip(lengths, self.front.num_frames, strict=True):
            require_frames(self.source, num_frames, self._frames_of(num_samples))
        return self.results(output)

    def _frames_of(self, num_samples: int) -> int:
        """By the config's kernels and strides, from which the aligner also takes its times."""
        length = num_samples
        for kernel, stride in zip(self.model.config.conv_kernel, self.model.config.conv_stride, strict=True):
            length = (length - kernel) // stride + 1
        return length

    def without_padding(self, rows: Tensor) -> list[Tensor]:
        """(batch, longest, dims) -> (frames, dims) for each clip."""
        if getattr(self.model.base_model, "adapter", None) is not None:
            return list(rows)  # An adapter has a frame rate of its own, and runs on one clip at a time.
        require_frames(self.source, rows.shape[1], max(self.front.num_frames))
        return [row[:count] for row, count in zip(rows, self.front.num_frames, strict=True)]

    def results(self, output: Any) -> list[Tensor]:
        raise NotImplementedError


class Features(_SpeechModel):
    """(dims, frames): the output of that many transformer layers, or the model's own. Later ones are never run."""

    def __init__(self, files: Pretrained, layer: int | None) -> None:
        model = load_pretrained(files)
        if layer is not None:
            model.encoder.layers = model.encoder.layers[:layer]
            model.adapter, model.config.add_adapter = None, False
            if model.config.do_stable_layer_norm:  # These normalise after the last layer, not before the first.
                model.encoder.layer_norm = nn.Identity()
        super().__init__(model, files.source, min_frames=1)

    def results(self, output: Any) -> list[Tensor]:
        return [features.T for features in self.without_padding(output.last_hidden_state)]


class XVector(_SpeechModel):
    """(dims,)."""

    def __init__(self, files: Pretrained) -> None:
        model = load_pretrained(files, "AutoModelForAudioXVector")
        config = model.config
        lost_frames = sum(
            (size - 1) * step for size, step in zip(config.tdnn_kernel, config.tdnn_dilation, strict=True)
        )
        # transformers forgets the dilations when it pools under a mask, and would take in some padding.
        model._get_tdnn_output_lengths = lambda num_frames: num_frames - lost_frames
        super().__init__(model, files.source, min_frames=lost_frames + 2)  # A standard deviation needs two.

        def check_pooled_frames(layer: nn.Module, inputs: object, frames: Tensor) -> None:
            if getattr(model.base_model, "adapter", None) is None:
                require_frames(self.source, frames.shape[1], max(self.front.num_frames) - lost_frames)

        model.tdnn[-1].register_forward_hook(check_pooled_frames)

    def results(self, output: Any) -> list[Tensor]:
        return list(output.embeddings)


class Emissions(_SpeechModel):
    """(frames, labels): a CTC head's log probabilities."""

    def __init__(self, files: Pretrained) -> None:
        super().__init__(load_pretrained(files, "AutoModelForCTC"), files.source, min_frames=1)

    def results(self, output: Any) -> list[Tensor]:
        return self.without_padding(output.logits.float().log_softmax(-1))
