"""What all builds share: how they are told to run, and what they return."""

import re
from dataclasses import dataclass
from typing import Any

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
    cluster: Any = None  # A Dask scheduler's address, or a client.
    part: str | None = None

    def __post_init__(self) -> None:
        require(self.workers is None or self.workers >= 0, "workers", self.workers, "0 or more")
        require(0 <= self.max_rejected <= 1, "max_rejected", self.max_rejected, "a share from 0 to 1")
        parse_devices(self.device)
        require(self.cluster is None or self.workers is None, "workers", self.workers, "left out with a cluster")
        index, count = self._share
        require(index < count, "part", self.part, "I/N, where I counts from 0 to N - 1")

    @property
    def _share(self) -> tuple[int, int]:
        match = re.fullmatch("([0-9]+)/([0-9]+)", "0/1" if self.part is None else str(self.part))
        return (int(match[1]), int(match[2])) if match else (0, 0)

    def owns(self, shard_number: int) -> bool:
        index, count = self._share
        return shard_number % count == index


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


class Notices:
    """What the user should know, each thing once. With progress they are printed at once, as a build may take days."""

    def __init__(self, options: RunOptions) -> None:
        self.told: list[str] = []
        self._visible = options.progress

    def __call__(self, *notices: str) -> None:
        for notice in notices:
            if notice not in self.told:
                self.told.append(notice)
                if self._visible:
                    print(notice, flush=True)
