"""How a source file becomes the stored audio."""

from dataclasses import asdict, dataclass
from typing import Literal

import msgspec

from shardtts.audio.dsp.steps import Denoise, Loudness, Peak, ShortenSilences, Step, Trim
from shardtts.errors import require
from shardtts.format.hashing import fingerprint

StepName = Literal["trim", "shorten_silences", "peak", "loudness", "denoise"]


@dataclass(frozen=True)
class AudioSettings:
    sample_rate: int = 22050
    format: Literal["wav", "flac", "source"] = "wav"
    channel: int | Literal["mean"] = "mean"
    max_decoded_bytes: int = 2 << 30  # Of one clip, as float32 with all its channels.
    steps: tuple[StepName, ...] = ()
    trim: Trim = Trim()  # noqa: RUF009 - frozen, like the four below
    shorten_silences: ShortenSilences = ShortenSilences()  # noqa: RUF009
    peak: Peak = Peak()  # noqa: RUF009
    loudness: Loudness = Loudness()  # noqa: RUF009
    denoise: Denoise = Denoise()  # noqa: RUF009

    def __post_init__(self) -> None:
        require(1000 <= self.sample_rate <= 384_000, "sample_rate", self.sample_rate, "from 1000 to 384000")
        require(self.max_decoded_bytes > 0, "max_decoded_bytes", self.max_decoded_bytes, "above 0")
        suits_flac = self.format == "wav" or self.sample_rate < 2**16 or self.sample_rate % 10 == 0
        require(suits_flac, "sample_rate", self.sample_rate, "a multiple of 10 for FLAC")
        require(isinstance(self.channel, str) or self.channel >= 0, "channel", self.channel, "mean, or a number from 0")

    @property
    def chain(self) -> list[Step]:
        return [getattr(self, name) for name in self.steps]

    @property
    def steps_fingerprint(self) -> str:
        return fingerprint(self.steps, [asdict(getattr(self, name)) for name in self.steps])

    @property
    def decoding(self) -> str:
        """All of these that decide the samples, as JSON."""
        deciding = ("sample_rate", "channel", "steps", *self.steps)
        return msgspec.json.encode({name: getattr(self, name) for name in deciding}).decode()

    @staticmethod
    def of_decoding(decoding: str) -> "AudioSettings":
        return msgspec.json.decode(decoding, type=AudioSettings)

    def are_met_by(self, sample_rate: int, steps_fingerprint: str) -> bool:
        """Whether packed audio at this rate, which has been through these steps, is taken as it is."""
        return sample_rate == self.sample_rate and (not self.steps or steps_fingerprint == self.steps_fingerprint)
