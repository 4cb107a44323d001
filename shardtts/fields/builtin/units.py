"""`codes` as semantic units, and any `codes` with their repeats collapsed."""

import copy
import dataclasses
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from shardtts.audio.dsp.quantize import class_dtype
from shardtts.audio.dsp.stft import Stft
from shardtts.errors import UsageError, require
from shardtts.fields.base import Derivable, register_field
from shardtts.fields.batched import Latent, Steps
from shardtts.format.hashing import hex_checksum
from shardtts.format.members import Array, encode_array
from shardtts.models.arrays import as_floats, read_arrays
from shardtts.models.files import File

if TYPE_CHECKING:
    from shardtts.models.running import Model


@dataclasses.dataclass(frozen=True, kw_only=True)
class Units(Latent):
    """(frames,): for each frame of `ssl`, its nearest centroid."""

    is_fitted = True

    not_fingerprinted: ClassVar[tuple[str, ...]] = ("batch_seconds", "clusters", "codebook_file", "fit_seconds", "seed")

    clusters: int | None = None
    codebook_file: str = ""  # The user's, instead of fitting one.
    fit_seconds: float = 7200.0
    seed: int = 0

    def check(self, sample_rate: int, stft: Stft) -> None:
        if bool(self.codebook_file) == (self.clusters is not None):
            raise UsageError("the recipe must set one of codes.clusters and codes.codebook_file")
        require(self.clusters is None or self.clusters > 1, "codes.clusters", self.clusters, "at least 2")
        require(self.fit_seconds > 0, "codes.fit_seconds", self.fit_seconds, "above 0")
        require(0 <= self.seed < 2**32, "codes.seed", self.seed, "from 0 to 2**32 - 1")
        require(self.precision == "float32", "codes.precision", self.precision, "float32; set ssl.precision instead")

    @cached_property
    def centroids(self) -> Array | None:
        """(clusters, dims). None until they are fitted."""
        if not self.codebook_file:
            return None
        content = read_arrays(File.at(self.codebook_file).path)
        array = as_floats(next(iter(content.values())) if isinstance(content, dict) and len(content) == 1 else content)
        if array is None or array.ndim != 2:
            raise UsageError(
                f"{self.codebook_file} must hold one array of finite numbers, of the shape (clusters, dims)"
            )
        return array

    def with_centroids(self, centroids: Array) -> Self:
        fitted = copy.copy(self)
        vars(fitted)["centroids"] = centroids
        return fitted

    def environment(self) -> str | None:
        return None if self.centroids is None else hex_checksum(encode_array(self.centroids))

    def num_classes(self) -> int:
        return int(self.clusters or 0) if self.centroids is None else len(self.centroids)

    def load(self, device: str) -> "Model":
        from shardtts.models.units import Nearest

        assert self.centroids is not None
        return Nearest(self.centroids)

    def steps(self, ssl: Array) -> Steps:
        return (yield ssl).astype(class_dtype(self.num_classes()))


@register_field("collapsed_codes")
class CollapsedCodes(Derivable):
    """`codes` less each frame that repeats the one before."""

    store: bool = False

    def compute(self, codes: Array) -> Array:
        return codes[..., _run_starts(codes)]


@register_field("code_durations")
class CodeDurations(Derivable):
    """(runs,) int32: the frames of each of `collapsed_codes`."""

    store: bool = False

    def compute(self, codes: Array) -> Array:
        return np.diff(_run_starts(codes), append=codes.shape[-1]).astype(np.int32)


def _run_starts(codes: Array) -> Array:
    is_start = np.ones(codes.shape[-1], bool)
    is_start[1:] = (codes[..., 1:] != codes[..., :-1]).any(axis=tuple(range(codes.ndim - 1)))
    return np.flatnonzero(is_start)
