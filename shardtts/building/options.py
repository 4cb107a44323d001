"""What all builds share: how they are told to run, and what they return."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypedDict, TypeVar

from shardtts.errors import require
from shardtts.models.devices import parse_devices
from shardtts.terminal import printable

DEFAULT_SHARD_HOURS = 4.0

BuildFunction = TypeVar("BuildFunction", bound=Callable[..., Any])


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How a build runs. None of these changes a value.

    Args:
        workers: Processes to use, by default one per core. They share one copy of a model on each GPU. 0 works in
            this process.
        cluster: A Dask scheduler's address, to run on its workers instead.
        part: I/N, from 0/N: build only this share of the shards. A last run without it publishes them all.
        device: Where models run: cpu, cuda for every GPU, or some, such as cuda:0,cuda:1. auto prefers CUDA.
        max_rejected: Fail if more than this share of the utterances is left out.
        retry_rejected: Try rejected utterances again although nothing about them has changed.
        progress: Show progress, and print notices as they come.
    """

    workers: int | None = None
    cluster: Any = None  # From Python, also a Dask client.
    part: str | None = None
    device: str = "auto"
    max_rejected: float = 0.1
    retry_rejected: bool = False
    progress: bool = False

    def __post_init__(self) -> None:
        require(self.workers is None or self.workers >= 0, "workers", self.workers, "0 or more")
        require(0 <= self.max_rejected <= 1, "max_rejected", self.max_rejected, "a share from 0 to 1")
        parse_devices(self.device)
        require(self.cluster is None or self.workers is None, "workers", self.workers, "left out with a cluster")
        if self.part is not None:
            parse_part(self.part)


class RunKeywords(TypedDict, total=False):
    """`RunOptions` as keyword arguments, for type checkers."""

    workers: int | None
    cluster: Any
    part: str | None
    device: str
    max_rejected: float
    retry_rejected: bool
    progress: bool


def takes_options(options: type) -> Callable[[BuildFunction], BuildFunction]:
    """Decorator: `help` and editors show the function's `**` parameter as the options that it stands for."""

    def with_signature(function: BuildFunction) -> BuildFunction:
        signature = inspect.signature(function)
        own = [parameter for parameter in signature.parameters.values() if parameter.kind is not parameter.VAR_KEYWORD]
        added = inspect.signature(options).parameters.values()
        function.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
        return function

    return with_signature


takes_run_options = takes_options(RunOptions)


def parse_part(part: str) -> tuple[int, int]:
    """Its index, and the number of parts."""
    match = re.fullmatch("([0-9]+)/([0-9]+)", str(part))
    index, count = (int(match[1]), int(match[2])) if match else (0, 0)
    require(index < count, "part", part, "I/N, where I counts from 0 to N - 1")
    return index, count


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
    version: int | None = None
    """The dataset's version afterwards. None for work that publishes nothing, such as a part."""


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
                    print(printable(notice), flush=True)
