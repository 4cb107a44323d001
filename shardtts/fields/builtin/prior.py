"""The `prior` field."""

import math

from shardtts.audio.dsp.prior import PriorVariant, alignment_prior
from shardtts.errors import require
from shardtts.fields.base import Derivable, register_field
from shardtts.format.members import Array


@register_field("prior")
class Prior(Derivable):
    """Beta-binomial alignment prior, in its trainer's shape: (frames, tokens), or (tokens, frames) for `innnky`."""

    variant: PriorVariant = "nemo"
    scale: float = 1.0
    store: bool = False  # It is larger than the mel.

    def __post_init__(self) -> None:
        require(0 < self.scale < math.inf, "scale", self.scale, "above 0")

    def compute(self, tokens: Array, num_frames: int) -> Array:
        return alignment_prior(num_frames, len(tokens), self.variant, self.scale)
