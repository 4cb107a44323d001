"""The recipe's tables `[limits]` and `[loader]`, which belong to no field."""

from dataclasses import dataclass

from shardtts.errors import Rejected, require
from shardtts.reasons import Kind


@dataclass(frozen=True)
class Limits:
    """The recipe's table `[limits]`: `pack` rejects an utterance that is outside these.

    Args:
        min_seconds: The length of the shortest utterance, in seconds.
        max_seconds: The length of the longest utterance, in seconds. It can be at most 3600.
        frame_per_token: Whether to reject an utterance that has more tokens than frames, which a monotonic aligner
            cannot align.
    """

    min_seconds: float = 0.1
    max_seconds: float = 600.0
    frame_per_token: bool = False

    def __post_init__(self) -> None:
        require(self.min_seconds >= 0, "min_seconds", self.min_seconds, "0 or more")
        # At the highest rate, an hour is as much as a WAV file holds.
        require(
            self.min_seconds < self.max_seconds <= 3600, "max_seconds", self.max_seconds, "from min_seconds to 3600"
        )

    def check_seconds(self, seconds: float) -> None:
        if seconds < self.min_seconds:
            raise Rejected.because(Kind.TOO_SHORT, f"{seconds:.3f} s, and limits.min_seconds is {self.min_seconds:g}")
        if seconds > self.max_seconds:
            raise Rejected.because(Kind.TOO_LONG, f"{seconds:.1f} s, and limits.max_seconds is {self.max_seconds:g}")


@dataclass(frozen=True)
class LoaderDefaults:
    """The recipe's table `[loader]`: what a loader does with this dataset unless it is told otherwise.

    Args:
        min_utterance_seconds: A loader skips utterances that are shorter than this, in seconds. None skips none.
        max_utterance_seconds: A loader skips utterances that are longer than this, in seconds. None skips none.
        balance: What to balance an epoch by. With `["speaker"]`, it has equally many clips of each speaker. It applies
            only to the `train` split, and only when that is shuffled.
        segment_samples: The length of the segments that the `gan` collate cuts, in audio samples. The `piper` collate
            pads audio to at least this length.
    """

    min_utterance_seconds: float | None = None
    max_utterance_seconds: float | None = None
    balance: tuple[str, ...] = ()
    segment_samples: int = 8192

    def __post_init__(self) -> None:
        require(self.segment_samples > 0, "segment_samples", self.segment_samples, "above 0")
        shortest, longest = self.min_utterance_seconds or 0, self.max_utterance_seconds
        require(longest is None or longest > shortest, "max_utterance_seconds", longest, f"above {shortest:g}")
