"""What all builds share: how they are told to run, and what they return."""

from dataclasses import dataclass

from shardtts.errors import require
from shardtts.models.devices import parse_devices

DEFAULT_SHARD_HOURS = 4.0
DEFAULT_MAX_REJECTED = 0.1


@dataclass(frozen=True)
class RunOptions:
    """None of these changes a value."""

    workers: int | None = None
    device: str = "auto"
    max_rejected: float = DEFAULT_MAX_REJECTED
    retry_rejected: bool = False
    progress: bool = False

    def __post_init__(self) -> None:
        require(self.workers is None or self.workers >= 0, "workers", self.workers, "0 or more")
        require(0 <= self.max_rejected <= 1, "max_rejected", self.max_rejected, "a share from 0 to 1")
        parse_devices(self.device)


@dataclass(frozen=True, kw_only=True)
class BuildResult:
    utterances: int
    """How many were kept."""
    rejected: dict[str, int]
    """How many were left out, by kind of reason."""
    computed: dict[str, int]
    """How many values of each field were computed rather than reused; for `audio`, how many files were decoded."""
    notices: list[str]
    """What the user should know, such as layers that were dropped."""
