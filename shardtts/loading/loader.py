"""Length-bucketed batches for a training loop."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch.distributed

from shardtts.errors import UsageError, require
from shardtts.format.hashing import fingerprint, hex_checksum
from shardtts.format.members import TEXT, Array
from shardtts.loading import prefetch
from shardtts.loading.collate import pad_batch
from shardtts.loading.dataset import field_list
from shardtts.loading.decode import Item, decode_items, for_users
from shardtts.loading.fetch import fetch_members
from shardtts.loading.packed import Packed, Request
from shardtts.loading.plan import Batches, Batching, deal, plan_batches
from shardtts.loading.state import Position, State, parse_state
from shardtts.storage import Location, open_store


@dataclass(frozen=True)
class _BatchMaker:
    packed: Packed
    request: Request
    collate: Callable[[list[Item]], Any] | None

    def __call__(self, rows: Array) -> Any:
        items = decode_items(self.packed, rows, self.request, fetch_members(self.packed, rows, self.request.members))
        if self.collate is not None:
            return self.collate([for_users(item) for item in items])
        return pad_batch(items, {name: found.pad_id for name, found in self.packed.manifest.vocabularies.items()})


class Loader:
    """Each pass is one epoch: every utterance once, and the same number of steps on every rank.

    Args:
        url: The dataset's folder or URL.
        split: One split, or None for all.
        fields: What a batch holds besides `id`, `speaker` and `language`. None: the text and every packed field.
        max_seconds: A hard cap on the batch size times its longest utterance.
        seed: With the epoch, it decides the batches. Give every rank the same.
        rank, world_size: By default those of `torch.distributed`, else 0 and 1.
        num_workers: Processes that make batches; 0 uses threads. The batches are the same.
        run_seconds: How much neighbouring audio is read together. None: an eighth of a batch. 0: a full shuffle.
        collate: Makes a batch from a list of utterances as `Dataset` gives them. None pads them into tensors.
    """

    def __init__(
        self,
        url: Location,
        split: str | None = "train",
        fields: Sequence[str] | None = None,
        *,
        max_seconds: float = 200,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        num_workers: int = 0,
        run_seconds: float | None = None,
        collate: Callable[[list[Item]], Any] | None = None,
    ) -> None:
        require(0 < max_seconds < math.inf, "max_seconds", max_seconds, "above 0")
        require(run_seconds is None or run_seconds >= 0, "run_seconds", run_seconds, "0 or more")
        require(seed >= 0, "seed", seed, "0 or more")
        require(num_workers >= 0, "num_workers", num_workers, "0 or more")
        self._rank, self._world_size = _place_in_world(rank, world_size)
        self._seed = seed
        self._num_workers = num_workers

        packed = Packed(open_store(url))
        request = packed.request([TEXT, *packed.manifest.fields] if fields is None else field_list(fields))
        self._make_batch = _BatchMaker(packed, request, collate)
        self._rows = np.flatnonzero(packed.in_split(split) & packed.complete(request))
        if len(self._rows) == 0:
            raise UsageError(f"no utterance of {packed.store.url()} has all of {', '.join(request.fields)}")
        self._lengths = packed.table["num_samples"][self._rows]
        self._shard_starts = np.flatnonzero(np.diff(packed.shards_of(self._rows), prepend=-1))

        rate = packed.manifest.sample_rate
        longest = int(self._lengths.argmax())
        if self._lengths[longest] > int(max_seconds * rate):
            raise UsageError(
                f"max_seconds={max_seconds} cannot hold {packed.ids(self._rows[[longest]])[0]!r}, "
                f"which lasts {self._lengths[longest] / rate:.2f} s; raise it"
            )
        run_samples = None if run_seconds is None else int(run_seconds * rate)
        self._batching = Batching(int(max_seconds * rate), run_samples=run_samples)
        self._settings = {
            "dataset": packed.manifest.table.path,
            "split": split,
            "seed": seed,
            "max_seconds": max_seconds,
            "run_seconds": run_seconds,
        }
        self._position = Position()
        self._pass: object | None = None  # Stands for the pass that the position belongs to.
        self._pass_is_running = False
        self._planned: tuple[int, Batches] | None = None
        len(self)  # An impossible world size shows now, on every rank.

    def __len__(self) -> int:
        """Steps on each rank in the whole epoch that is running or comes next."""
        position = self._position if self._pass_is_running else self._next_position()
        return position.steps_done + len(self._steps(position))

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch of the next pass. A state loaded for that same epoch stays in force."""
        require(epoch >= 0, "epoch", epoch, "0 or more")
        if self._pass is not None or epoch != self._position.epoch:
            self._move_to(Position(int(epoch)))

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch handed over. It is the same on every rank, and fits JSON."""
        epoch, history = self._position.epoch, self._position.history
        return State(epoch, history, settings=self._settings, plan=self._plan_fingerprint(epoch)).to_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass the rest of the saved epoch. The world size may differ from the saved one."""
        saved = parse_state(state, self._settings)
        if saved.plan != self._plan_fingerprint(saved.epoch):
            raise UsageError("the saved state does not fit this loader: the same settings now give other batches")
        position = Position(saved.epoch, saved.history)
        self._steps(position)
        self._move_to(position)

    def __iter__(self) -> Iterator[Any]:
        self._move_to(self._next_position())
        this_pass = self._pass = object()
        self._pass_is_running = True
        order = self._batches(self._position.epoch).order
        rows = [self._rows[order[start:end]] for start, end in self._steps(self._position)[:, self._rank]]
        if self._num_workers:
            batches = prefetch.on_processes(self._make_batch, rows, self._num_workers)
        else:
            batches = prefetch.on_threads(self._make_batch, rows)
        try:
            with closing(batches):
                for batch in batches:
                    if self._pass is this_pass:
                        self._position = self._position.after_step(self._world_size)
                    yield batch
            if self._pass is this_pass:
                self._move_to(Position(self._position.epoch + 1))
        finally:
            if self._pass is this_pass:
                self._pass_is_running = False

    def _move_to(self, position: Position) -> None:
        self._position, self._pass, self._pass_is_running = position, None, False

    def _next_position(self) -> Position:
        """A pass that was left early still ends its epoch."""
        return self._position if self._pass is None else Position(self._position.epoch + 1)

    def _batches(self, epoch: int) -> Batches:
        if self._planned is None or self._planned[0] != epoch:
            self._planned = epoch, plan_batches(self._lengths, self._shard_starts, self._batching, self._seed, epoch)
        return self._planned[1]

    def _steps(self, position: Position) -> Array:
        return deal(
            self._batches(position.epoch).bounds, position.history, self._world_size, self._seed, position.epoch
        )

    def _plan_fingerprint(self, epoch: int) -> str:
        batches = self._batches(epoch)
        return fingerprint(hex_checksum(self._rows[batches.order].data), hex_checksum(batches.bounds.data))


def _place_in_world(rank: int | None, world_size: int | None) -> tuple[int, int]:
    joined = torch.distributed.is_available() and torch.distributed.is_initialized()
    if world_size is None:
        world_size = torch.distributed.get_world_size() if joined else 1
    if rank is None:
        require(joined or world_size == 1, "rank", rank, "given along with world_size")
        rank = torch.distributed.get_rank() if joined and world_size > 1 else 0
    require(0 <= rank < world_size, "rank", rank, f"from 0 to below world_size, {world_size}")
    return rank, world_size
