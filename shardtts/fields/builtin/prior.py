"""The `prior` field."""

import math
from collections.abc import Callable
from typing import Any

from shardtts.audio.dsp.prior import PriorVariant, alignment_prior
from shardtts.errors import Rejected, require
from shardtts.fields.base import Derivable, register_field
from shardtts.format.members import Array
from shardtts.reasons import Kind

# 400 MB as float32, and twice that while it is computed. Four minutes of speech with blanks have about as many.
MAX_PRIOR_CELLS = 100_000_000


@register_field("prior")
class Prior(Derivable):
    """Beta-binomial alignment prior, in its trainer's shape: (frames, tokens), or (tokens, frames) for `innnky`."""

    variant: PriorVariant = "nemo"
    scale: float = 1.0
    store: bool = False  # It is larger than the mel.

    def __post_init__(self) -> None:
        require(0 < self.scale < math.inf, "scale", self.scale, "above 0")

    def screen(self, input_of: Callable[[str], Any]) -> None:
        _require_room(input_of("num_frames"), len(input_of("tokens")))

    def compute(self, tokens: Array, num_frames: int) -> Array:
        _require_room(num_frames, len(tokens))
        return alignment_prior(num_frames, len(tokens), self.variant, self.scale)


def _require_room(num_frames: int, num_tokens: int) -> None:
    if num_frames * num_tokens > MAX_PRIOR_CELLS:
        raise Rejected.because(
            Kind.TOO_LARGE,
            f"a prior for {num_frames:,} frames and {num_tokens:,} tokens is over the limit of {MAX_PRIOR_CELLS:,} "
            "values; cut the clip, or check its transcript",
        )
