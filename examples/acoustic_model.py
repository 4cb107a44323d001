"""A small FastSpeech that learns its own alignment, as in "One TTS Alignment To Rule Them All" (Badlani et al., 2021).

The train_torchrun, train_lightning and train_accelerate examples train it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

import shardtts

FIELDS = ["tokens", "mel", "prior"]
NEVER = -1e4  # A log probability. Minus infinity would make gradients NaN.


class AcousticModel(nn.Module):
    def __init__(self, url: str, width: int = 64) -> None:
        """The dataset gives the sizes, and the statistics by which mels are normalised."""
        super().__init__()
        data = shardtts.Dataset(url, fields=FIELDS)
        self.register_buffer("mean", torch.tensor(data.statistics["mel"]["mean"], dtype=torch.float32)[:, None])
        self.register_buffer("std", torch.tensor(data.statistics["mel"]["std"], dtype=torch.float32)[:, None])
        bands = len(self.mean)
        self.symbols = nn.Embedding(len(data.vocabularies["tokens"]), width)
        self.speakers = nn.Embedding(len(data.speakers), width)
        self.encoder, self.decoder = Convolutions(width), Convolutions(width)
        self.to_template = nn.Conv1d(width, bands, 1)
        self.to_duration = nn.Conv1d(width, 1, 1)
        self.to_mel = nn.Conv1d(width, bands, 1)

    def forward(self, batch: dict) -> dict[str, Tensor]:
        """The losses, to be summed."""
        num_tokens, num_frames = batch["tokens_lengths"], batch["mel_lengths"]
        is_token, is_frame = mask(num_tokens), mask(num_frames)
        mel = (batch["mel"] - self.mean) / self.std
        embedded = self.symbols(batch["tokens"]) + self.speakers(batch["speaker"])[:, None]
        text = self.encoder(embedded.mT, is_token)

        # (batch, frames, tokens), like the prior, which keeps the alignment near the diagonal early in training.
        distances = torch.cdist(mel.mT, self.to_template(text).mT).square() / 8
        scores = (batch["prior"].clamp(min=1e-30).log() - distances).masked_fill(~is_token[:, None], NEVER)
        alignment = scores.detach().softmax(dim=2) * is_frame[..., None]

        predicted = self.to_mel(self.decoder(text @ alignment.mT, is_frame))
        log_durations = self.to_duration(text.detach())[:, 0]
        return {
            "mel": (predicted - mel).abs().mean(dim=1)[is_frame].mean(),
            "alignment": forward_sum_loss(scores, num_tokens, num_frames),
            "duration": (log_durations - alignment.sum(dim=1).log1p()).square()[is_token].mean(),
        }


class Convolutions(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv1d(width, width, 5, padding="same") for _ in range(2))

    def forward(self, values: Tensor, is_real: Tensor) -> Tensor:
        for layer in self.layers:
            values = values + layer(values * is_real[:, None]).relu()
        return values


def mask(lengths: Tensor) -> Tensor:
    """(batch,) lengths -> (batch, longest) bool, false on padding."""
    return torch.arange(int(lengths.max()), device=lengths.device) < lengths[:, None]


def forward_sum_loss(scores: Tensor, num_tokens: Tensor, num_frames: Tensor) -> Tensor:
    """The cost per frame of all paths that visit each token in order. That is CTC with a blank that never comes."""
    log_probabilities = functional.pad(scores, (1, 0), value=NEVER).log_softmax(dim=2).transpose(0, 1)
    positions = torch.arange(1, scores.shape[2] + 1, device=scores.device).expand(len(scores), -1)
    return functional.ctc_loss(log_probabilities, positions, num_frames, num_tokens, reduction="sum") / num_frames.sum()
