"""Length-bucketed batches for a training loop."""

import dataclasses
import math
import operator
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import torch.distributed

from shardtts.epoch.plan import Batching
from shardtts.epoch.schedule import Schedule
from shardtts.epoch.selection import Selection
from shardtts.epoch.state import Position, State, describe_setting, differing_settings, parse_state
from shardtts.errors import Error, UsageError, require
from shardtts.format.members import Array
from shardtts.loading import prefetch
from shardtts.loading.balancing import Balance
from shardtts.loading.collate import Collate, bind_collate, built_in_collate
from shardtts.loading.device import parse_device, to_device
from shardtts.loading.fitting import versions_with_the_same_rows
from shardtts.loading.maker import BatchMaker, Made, Order
from shardtts.loading.selecting import select
from shardtts.loading.stats import Stats
from shardtts.reading.dataset import field_list
from shardtts.reading.decode import Item
from shardtts.reading.filtering import Filter
from shardtts.reading.mixing import Mix, Sources, Versions
from shardtts.storage import Location, StorageOptions

_DEFAULT_MAX_SECONDS = 200


class Loader:
    """Each pass is one epoch: every utterance once, and the same number of steps on every rank.

    Args:
        url: A dataset's folder or URL, or a `Mix` of several.
        split: One split, or None for all.
        fields: What a batch holds besides `id`, `speaker` and `language`. None: what the collate needs, else all.
        max_seconds: A hard cap on the batch size times its longest utterance. 200 unless `batch_size` is given.
        batch_size: Alone, a fixed size; with `max_seconds`, a cap on the count.
        quadratic_seconds: Count an utterance of s seconds as `s + s * s / quadratic_seconds` against `max_seconds`.
        seed: With the epoch, it decides the batches. Give every rank the same.
        shuffle: False gives the same batches in every epoch, from longest to shortest, for evaluation.
        longest_first: Start each epoch with its longest utterance, so that a lack of memory shows at once.
        run_seconds: How much neighbouring audio is read together. None: an eighth of a batch. 0: a full shuffle.
        noise_batches: How far utterances stray from length order. More gives fresher batches and more padding.
        filters: Which utterances to keep. None: the dataset's default, usually all.
        weights: How to balance them, so that they come more or less often than once. None: the dataset's default.
        collate: A built-in's name or `Collate`, or a function of a list of utterances as `Dataset` gives them.
        rank, world_size: By default those of `torch.distributed`, else 0 and 1.
        num_workers: Processes that make batches; 0 uses threads. The batches are the same.
        pin_memory: Pin batches, if there is a GPU.
        device: Copy batches there.
        skip_damaged: Leave a damaged utterance out of its batch, with a warning, instead of raising.
        storage: Time-outs, retries, read-ahead and the cache.
        version: A version's number or a tag; for a mix, also a list with one for each dataset. None: the current one.
    """

    def __init__(
        self,
        url: Location | Mix,
        split: str | None = "train",
        fields: Sequence[str] | None = None,
        *,
        max_seconds: float | None = None,
        batch_size: int | None = None,
        quadratic_seconds: float | None = None,
        seed: int = 0,
        shuffle: bool = True,
        longest_first: bool = False,
        run_seconds: float | None = None,
        noise_batches: float = 6,
        filters: Filter | None = None,
        weights: Balance | Sequence[Balance] | None = None,
        collate: str | Collate | Callable[[list[Item]], Any] = "pad",
        rank: int | None = None,
        world_size: int | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        device: str | torch.device | None = None,
        skip_damaged: bool = False,
        storage: StorageOptions | None = None,
        version: Versions = None,
    ) -> None:
        self._arguments = {name: value for name, value in locals().items() if name != "self"}
        if max_seconds is None and batch_size is None:
            max_seconds = _DEFAULT_MAX_SECONDS
        sizes = {"max_seconds": max_seconds, "batch_size": batch_size, "quadratic_seconds": quadratic_seconds}
        for name, size in sizes.items():
            require(size is None or (isinstance(size, Real) and 0 < size < math.inf), name, size, "above 0")
        for name, amount in {"run_seconds": run_seconds or 0, "noise_batches": noise_batches}.items():
            require(isinstance(amount, Real) and 0 <= amount < math.inf, name, amount, "0 or more")
        for name, count in {"seed": seed, "num_workers": num_workers, "batch_size": batch_size or 0}.items():
            require(isinstance(count, Integral) and count >= 0, name, count, "a whole number, 0 or more")
        require(quadratic_seconds is None or max_seconds is not None, "max_seconds", None, "set with quadratic_seconds")
        require(filters is None or isinstance(filters, Filter), "filters", filters, "a shardtts.Filter")

        mix = url if isinstance(url, Mix) else Mix(url if isinstance(url, list | tuple | dict) else [url])
        self._storage = storage or StorageOptions()
        built_in = None if callable(collate) else built_in_collate(collate or "pad")
        if fields is None and built_in and built_in.needed_fields():
            fields = built_in.needed_fields()
        sources = Sources(mix, None if fields is None else field_list(fields), self._storage, version)
        defaults = sources.packs[0].loader_defaults
        if filters is None:
            filters = Filter(min_seconds=defaults.min_utterance_seconds, max_seconds=defaults.max_utterance_seconds)
        if weights is None:
            weights = [Balance(by, unit="utterances") for by in defaults.balance if shuffle and split == "train"]
        balances = [weights] if isinstance(weights, Balance) else list(weights)
        require(all(isinstance(balance, Balance) for balance in balances), "weights", weights, "a shardtts.Balance")
        selection = select(sources, mix, split, filters, balances)
        if fields is None:
            _warn_of_partial_layers(sources, split)
        rate = sources.sample_rate
        batching = Batching(
            max_samples=None if max_seconds is None else int(max_seconds * rate),
            max_rows=None if batch_size is None else operator.index(batch_size),
            quadratic_samples=None if quadratic_seconds is None else quadratic_seconds * rate,
            run_samples=None if run_seconds is None else int(run_seconds * rate),
            noise_batches=noise_batches,
            shuffle=shuffle,
        )
        _require_room_for_longest(sources, selection, batching)
        self._schedule = Schedule(selection, batching, operator.index(seed), longest_first)
        function = (
            bind_collate(built_in, sources.packs[0], sources.fields, len(sources.speakers)) if built_in else collate
        )
        assert callable(function)
        self._maker = BatchMaker(sources, function, built_in is None, skip_damaged)
        self._given_place = rank, world_size
        self._num_workers = num_workers
        self._pin_memory = pin_memory and torch.cuda.is_available()
        self._device = None if device is None else parse_device(device)
        settings: dict[str, object] = {
            "dataset": [packed.manifest.table.path for packed in sources.packs],
            "split": split,
            **sizes,
            "seed": seed,
            "shuffle": shuffle,
            "longest_first": longest_first,
            "run_seconds": run_seconds,
            "noise_batches": noise_batches,
            "mix": [mix.weights, mix.unit, mix.shared_speakers] if len(sources.packs) > 1 else None,
            "filters": filters,
            "weights": balances,
        }
        self._settings = {name: describe_setting(value) for name, value in settings.items()}
        self.stats = Stats()
        self._told_length: int | None = None
        self._position = self._start = Position()  # Now, and where the latest pass began or the next will.
        self._pass: object | None = None  # Stands for the pass that moves the position, once there is one.
        self._steps_left(self._place()[1])  # An impossible world size shows now, on every rank.

    @property
    def version(self) -> int | list[int]:
        """The number of the version that is read, or one for each dataset of a mix. Keep it with your checkpoints."""
        numbers = [packed.manifest.version.number for packed in self._maker.sources.packs]
        return numbers[0] if len(numbers) == 1 else numbers

    @property
    def speakers(self) -> dict[str, int]:
        """The ids that `batch["speaker"]` holds, by name."""
        return dict(self._maker.sources.speakers)

    @property
    def languages(self) -> dict[str, int]:
        return dict(self._maker.sources.languages)

    @property
    def sample_rate(self) -> int:
        return self._maker.sources.sample_rate

    @property
    def vocabularies(self) -> dict[str, list[str]]:
        return self._maker.sources.packs[0].vocabularies

    @property
    def epoch(self) -> int:
        """The epoch of the pass that is running or was left early, else of the next."""
        return self._position.epoch

    @property
    def sampler(self) -> Self:
        """Lightning, and loops written for `DistributedSampler`, call `loader.sampler.set_epoch`."""
        return self

    batch_sampler = None  # Lightning's evaluation loops read it wherever there is a `sampler`.

    def __len__(self) -> int:
        """Steps on each rank in an epoch. Only one that was resumed on another world size differs from the rest."""
        self._told_length = self._length()
        return self._told_length

    def _length(self) -> int:
        world_size = self._place()[1]
        changed_size = any(size != world_size for size, _ in self._position.history)
        if changed_size and (steps_left := len(self._steps_left(world_size))):
            return self._position.steps_done + steps_left
        return self._schedule.num_steps(world_size)

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch of the next pass. A state loaded for that same epoch stays in force."""
        require(epoch >= 0, "epoch", epoch, "0 or more")
        self._move_to(self._start if epoch == self._start.epoch else Position(operator.index(epoch)))

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch handed over. It is the same on every rank, and fits JSON."""
        epoch, history = self._position.epoch, self._position.history
        return State(epoch, history, settings=self._settings, plan=self._schedule.plan(epoch).fingerprint).to_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass the rest of the saved epoch. The world size may differ from the saved one."""
        saved = parse_state(state)
        if misfit := self._misfit(saved):
            version = self._version_that_fits(saved)
            way_back = f"It fits version {version}: give the loader version={version}. " if version else ""
            raise UsageError(
                f"the saved state does not fit this loader: {misfit}. {way_back}"
                f"To go on from a fresh epoch instead, call set_epoch({saved.epoch + 1})"
            )
        self._move_to(Position(saved.epoch, saved.history))
        if self._told_length is not None and self._told_length < self._length():
            warnings.warn(
                f"len(loader) was {self._told_length}, and the resumed epoch has {self._length()} steps; a trainer "
                "that kept the old length will cut it short, so load the state before the trainer asks",
                stacklevel=2,
            )

    def _misfit(self, saved: State) -> str | None:
        if differences := differing_settings(saved, self._settings):
            return "; ".join(differences)
        if saved.plan != self._schedule.plan(saved.epoch).fingerprint:
            return "the utterances that it selects differ, through an edit, a removal, an id file or a layer"
        return None

    def _version_that_fits(self, saved: State) -> int | list[int] | None:
        with warnings.catch_warnings(action="ignore"):  # This loader has given them.
            for numbers in versions_with_the_same_rows(self._maker.sources.packs, saved):
                version = numbers[0] if len(numbers) == 1 else numbers
                arguments: dict[str, Any] = {**self._arguments, "version": version}
                with suppress(Error):  # That version may lack a field or a label.
                    if version != self.version and Loader(**arguments)._misfit(saved) is None:
                        return version
        return None

    def __iter__(self) -> Iterator[Any]:
        if self._pass is not None:  # A pass that was left early still ends its epoch.
            if self._start.history and (steps_left := len(self._steps_left(self._place()[1]))):
                message = f"{steps_left} steps of the resumed epoch are skipped, because its pass was left early"
                warnings.warn(f"{message}; set_epoch({self.epoch}) would go back to the loaded state", stacklevel=2)
            self._move_to(Position(self._position.epoch + 1))
        asked = time.perf_counter()
        rank, world_size = self._place()
        batches = self._start_making(rank, world_size)
        this_pass = self._pass = object()
        try:
            for made in batches:
                batch = made.batch if self._device is None else to_device(made.batch, self._device)
                self._count(made, time.perf_counter() - asked)
                if self._pass is this_pass:
                    self._position = self._position.after_step(world_size)
                yield batch
                asked = time.perf_counter()
        except Exception:
            if self._pass is this_pass:  # The loop did not choose to leave, so its next pass goes on from here.
                self._move_to(self._position)
            raise
        finally:
            batches.close()
        if self._pass is this_pass:
            self._move_to(Position(self._position.epoch + 1))

    def _move_to(self, position: Position) -> None:
        self._position, self._start, self._pass = position, position, None

    def _steps_left(self, world_size: int) -> Array:
        try:
            return self._schedule.steps(self._position, world_size)
        except UsageError as error:
            way_out = f". That is what is left of the epoch; set_epoch({self.epoch + 1}) skips it"
            raise UsageError(f"{error}{way_out if self._position.history else ''}") from None

    def _start_making(self, rank: int, world_size: int) -> Generator[Made, None, None]:
        epoch = self._position.epoch
        rows, key = self._schedule.plan(epoch).rows, self._schedule.utterance_key(epoch)
        spans = self._steps_left(world_size)[:, rank].copy()
        orders = (Order(rows[start:end].astype(np.int64), key, int(start)) for start, end in spans)
        if self._num_workers:
            return prefetch.on_processes(self._maker, orders, self._num_workers, self._pin_memory)
        return prefetch.on_threads(self._maker, orders, self._storage.read_ahead_bytes, self._pin_memory)

    def _count(self, made: Made, waited_seconds: float) -> None:
        added = {**made.counts, "batches": 1, "wait_seconds": waited_seconds, "skipped": len(made.skipped)}
        self.stats = dataclasses.replace(self.stats, **{key: getattr(self.stats, key) + added[key] for key in added})
        for reason in made.skipped:
            warnings.warn(f"skipped an utterance: {reason}", stacklevel=3)

    def _place(self) -> tuple[int, int]:
        """Looked up at each use, since a loader may be made before the process group."""
        rank, world_size = self._given_place
        joined = torch.distributed.is_available() and torch.distributed.is_initialized()
        if world_size is None:
            world_size = torch.distributed.get_world_size() if joined else 1
        if rank is None:
            require(joined or world_size == 1, "rank", rank, "given along with world_size")
            rank = torch.distributed.get_rank() if joined and world_size > 1 else 0
        require(0 <= rank < world_size, "rank", rank, f"from 0 to below world_size, {world_size}")
        return operator.index(rank), operator.index(world_size)


def _warn_of_partial_layers(sources: Sources, split: str | None) -> None:
    """Or adding a layer would shrink the training of someone who never asked for it."""
    for packed in sources.packs:
        for layer in filter(packed.may_lack, sources.fields):
            if lacking := int((packed.in_split(split) & ~packed.has(layer)).sum()):
                warnings.warn(
                    f"{lacking:,} utterances of {packed.store.url()} are left out, since they have no {layer} and "
                    "every field is read by default; name the ones that you need in fields=",
                    stacklevel=3,
                )


def _require_room_for_longest(sources: Sources, selection: Selection, batching: Batching) -> None:
    if batching.capacity(selection.lengths.max(keepdims=True))[0] == 0:
        longest = [int(selection.lengths.argmax())]
        ((number, _, rows),) = sources.by_dataset(selection.rows[longest])
        too_long = batching.capacity(selection.lengths) == 0
        fits = np.floor(selection.lengths[too_long].min() / sources.sample_rate * 100 - 1e-6) / 100
        raise UsageError(
            f"max_seconds cannot hold {sources.packs[number].ids(rows)[0]!r}, which lasts "
            f"{selection.lengths[longest][0] / sources.sample_rate:.2f} s; raise it, or drop the {too_long.sum():,} "
            f"that are too long with filters=shardtts.Filter(max_seconds={fits:g})"
        )
