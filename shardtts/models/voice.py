"""The default speaker vectors, from the two convolutions with which Whisper's encoder begins."""

import torch
from torch import Tensor
from torch.nn.functional import gelu

from shardtts.audio.pcm import Samples
from shardtts.errors import Rejected
from shardtts.models.files import Pretrained
from shardtts.models.likeness import NUM_PIECES
from shardtts.models.pretrained import load_companion, load_pretrained
from shardtts.models.running import Model
from shardtts.reasons import Kind


class VoiceStatistics(Model):
    """(NUM_PIECES * dims,): the mean of the frames in each piece of a clip. Each clip runs alone."""

    def __init__(self, files: Pretrained) -> None:
        super().__init__()
        encoder = load_pretrained(files).encoder
        self.first, self.second = encoder.conv1, encoder.conv2
        self.extractor = load_companion(files, "AutoFeatureExtractor")

    def forward(self, clips: list[Samples]) -> list[Tensor]:
        return [self._statistics(clip) for clip in clips]

    def _statistics(self, clip: Samples) -> Tensor:
        min_samples = NUM_PIECES * self.extractor.n_fft
        if len(clip) < min_samples:
            raise Rejected.because(
                Kind.TOO_SHORT, f"{len(clip)} samples at the model's rate, and it needs {min_samples}"
            )
        with torch.autocast("cpu", enabled=False):  # The spectrogram is not the model's to round.
            features = self.extractor(clip, sampling_rate=self.extractor.sampling_rate, padding=False, truncation=False)
        frames = gelu(self.second(gelu(self.first(self.moved(features.input_features[0])))))
        return torch.cat([piece.mean(dim=1) for piece in frames.float().tensor_split(NUM_PIECES, dim=1)])
