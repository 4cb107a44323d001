"""The smallest model that can learn from a batch, for the examples of training loops."""

import torch


class NextFrame(torch.nn.Module):
    """Predicts each mel frame from the one before, and returns its loss."""

    def __init__(self, bands: int = 80) -> None:
        super().__init__()
        self.predict = torch.nn.Conv1d(bands, bands, 1)

    def forward(self, batch: dict) -> torch.Tensor:
        mel = batch["mel"]
        errors = (self.predict(mel[..., :-1]) - mel[..., 1:]).abs().mean(dim=1)
        is_real = torch.arange(1, mel.shape[-1], device=mel.device) < batch["mel_lengths"][:, None]
        return errors[is_real].mean()
