"""Features become the ids of their nearest centroids."""

import torch
from torch import Tensor

from shardtts.errors import UsageError
from shardtts.format.members import Array
from shardtts.models.running import Model


class Nearest(Model):
    """(dims, frames) -> (frames,)."""

    centroids: Tensor

    def __init__(self, codebook: Array) -> None:
        super().__init__()
        self.register_buffer("centroids", torch.tensor(codebook))

    def forward(self, clips: list[Array]) -> list[Tensor]:
        if (clips[0].ndim, len(clips[0])) != (2, dims := self.centroids.shape[1]):
            raise UsageError(f"the codebook has {dims} dimensions, and ssl has the shape {clips[0].shape}")
        half_norms = self.centroids.square().sum(dim=1) / 2
        return [
            torch.addmm(half_norms, self.moved(clip).T.float(), self.centroids.T, alpha=-1).argmin(1) for clip in clips
        ]
