"""Length-bucketed batches for a training loop."""

import dataclasses
import itertools
import math
import operator
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any, Self

import numpy as np
import torch.distributed

from shardtts.epoch.pairing import NO_PROMPT
from shardtts.epoch.schedule import Position
from shardtts.epoch.state import State, Stretch, as_json_values, differing_settings, parse_state
from shardtts.errors import Error, UsageError, require
from shardtts.format.members import Array
from shardtts.loading import prefetch
from shardtts.loading.balancing import Balance
from shardtts.loading.collate import Collate
from shardtts.loading.device import parse_device, to_device
from shardtts.loading.fitting import versions_with_the_same_rows
from shardtts.loading.maker import BatchMaker, Made, Order, Read, example_prompts
from shardtts.loading.opening import open_data, plan_settings_of
from shardtts.loading.place import Place
from shardtts.loading.plan_settings import BatchSettings
from shardtts.loading.planning import make_schedule
from shardtts.loading.prompts import Prompts
from shardtts.loading.replaying import position_after
from shardtts.loading.stats import Stats
from shardtts.loading.transforms import Transform, checked_transforms
from shardtts.reading.decode import Item
from shardtts.reading.filtering import Filter
from shardtts.reading.mixing import Mix, Versions
from shardtts.storage import Location, StorageOptions

_DEFAULT_MAX_SECONDS = 200


class Loader:
    """Each pass is one epoch: every utterance once, and the same number of steps on every rank.

    Args:
        url: A dataset's folder or URL, or a `Mix` of several.
        split: One split, or None for all.
        fields: What a batch holds besides `id`, `speaker` and `language`. None: what the collate needs, else all.
        max_seconds: A hard cap on the batch size times its longest utterance. 200 if no other cap is given.
        max_tokens: In its place, a hard cap on the batch size times its longest sequence, as the collate lays it out.
        packing: With `max_tokens`, a batch is one row of whole sequences, and the cap is on their sum.
        batch_size: Alone, a fixed size; with another cap, a cap on the count.
        quadratic_seconds: Count an utterance of s seconds as `s + s * s / quadratic_seconds` against `max_seconds`.
        seed: With the epoch, it decides the batches. Give every rank the same.
        shuffle: False gives the same batches in every epoch, from longest to shortest, for evaluation.
        longest_first: Start each epoch with its longest utterance, so that a lack of memory shows at once.
        run_seconds: How much neighbouring audio is read together. None: an eighth of a batch. 0: a full shuffle.
        noise_batches: How far utterances stray from length order. More gives fresher batches and more padding.
        filters: Which utterances to keep. None: the dataset's default, usually all.
        weights: How to balance them, so that they come more or less often than once. None: the dataset's default.
        prompts: Give each utterance another one of the same voice.
        transforms: Functions from an utterance to an utterance, such as `Augment`, which run before the collate.
        collate: A built-in's name or `Collate`, or a function of a list of utterances as `Dataset` gives them.
        rank, world_size: By default those of `torch.distributed`, else 0 and 1.
        process_group: In their place, the data-parallel group, where the model is divided between processes too.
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
        max_tokens: int | None = None,
        packing: bool = False,
        batch_size: int | None = None,
        quadratic_seconds: float | None = None,
        seed: int = 0,
        shuffle: bool = True,
        longest_first: bool = False,
        run_seconds: float | None = None,
        noise_batches: float = 6,
        filters: Filter | None = None,
        weights: Balance | Sequence[Balance] | None = None,
        prompts: Prompts | None = None,
        transforms: Sequence[Transform] | None = None,
        collate: str | Collate | Callable[[list[Item]], Any] = "pad",
        rank: int | None = None,
        world_size: int | None = None,
        process_group: "torch.distributed.ProcessGroup | None" = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        device: str | torch.device | None = None,
        skip_damaged: bool = False,
        storage: StorageOptions | None = None,
        version: Versions = None,
    ) -> None:
        self._arguments = {name: value for name, value in locals().items() if name != "self"}
        if max_seconds is None and max_tokens is None and batch_size is None:
            max_seconds = _DEFAULT_MAX_SECONDS
        batches = BatchSettings(
            max_seconds=max_seconds,
            batch_size=batch_size,
            quadratic_seconds=quadratic_seconds,
            max_tokens=max_tokens,
            packing=bool(packing),
            seed=seed,
            shuffle=bool(shuffle),
            longest_first=bool(longest_first),
            run_seconds=run_seconds,
            noise_batches=noise_batches,
        )
        is_count = isinstance(num_workers, Integral) and num_workers >= 0
        require(is_count, "num_workers", num_workers, "a whole number, 0 or more")
        self._place = Place(rank, world_size, process_group)
        self._storage = storage or StorageOptions()
        self._num_workers = num_workers
        self._pin_memory = pin_memory and torch.cuda.is_available()
        self._device = None if device is None else parse_device(device)
        transforms = checked_transforms(transforms)

        data = open_data(url, split, fields, collate, prompts, batches, self._storage, version)
        self._sources = data.sources
        self._settings, self._summary = plan_settings_of(data, split, batches, filters, weights)
        self._schedule = make_schedule(data.sources, self._settings)
        pairing = self._schedule.selection.pairing
        examples = example_prompts(pairing) if pairing else ()
        self._maker = BatchMaker(data.sources, data.collate, skip_damaged, transforms, data.prompt_sources, examples)
        self.stats = Stats()
        self._told_length: int | None = None
        self._position = self._start = Position()  # Now, and where the latest pass began or the next will.
        self._pass: prefetch.Workers | None = None  # Stands for the pass that moves the position, once there is one.
        self._steps_left(self._place.find()[1])  # An impossible world size shows now, on every rank.

    @property
    def version(self) -> int | list[int]:
        """The number of the version that is read, or one for each dataset of a mix. Keep it with your checkpoints."""
        numbers = [packed.manifest.version.number for packed in self._sources.packs]
        return numbers[0] if len(numbers) == 1 else numbers

    @property
    def speakers(self) -> dict[str, int]:
        """The ids that `batch["speaker"]` holds, by name."""
        return dict(self._sources.speakers)

    @property
    def languages(self) -> dict[str, int]:
        return dict(self._sources.languages)

    @property
    def sample_rate(self) -> int:
        return self._sources.sample_rate

    @property
    def vocabularies(self) -> dict[str, list[str]]:
        return self._sources.packs[0].vocabularies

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
        """Steps on each rank in an epoch. Only one that was resumed after a change differs from the rest."""
        self._told_length = self._length()
        return self._told_length

    def _length(self) -> int:
        world_size = self._place.find()[1]
        has_changed = self._position.earlier or any(size != world_size for size, _ in self._position.history)
        if has_changed and (steps_left := len(self._steps_left(world_size))):
            return self._position.steps_done + steps_left
        return self._schedule.num_steps(world_size)

    def steps_until(self, epoch: float) -> int:
        """Steps on each rank from here to the start of that epoch, or to a fraction of it: for a learning rate."""
        world_size = self._place.find()[1]
        steps_left = len(self._steps_left(world_size))
        beyond = epoch - self.epoch - 1
        steps_per_epoch = (
            self._schedule.num_steps(world_size) if beyond >= 0 else self._position.steps_done + steps_left
        )
        return max(0, steps_left + math.ceil(beyond * steps_per_epoch))

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch of the next pass. A state loaded for that same epoch stays in force."""
        require(epoch >= 0, "epoch", epoch, "0 or more")
        self._stay_if_a_worker_died()
        self._move_to(self._start if epoch == self._start.epoch else Position(operator.index(epoch)))

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch handed over. It is the same on every rank, and fits JSON."""
        position = self._position
        return State(
            epoch=position.epoch,
            history=position.history,
            settings=self._summary,
            plan=self._schedule.plan_at(position).fingerprint,
            batches=self._schedule.num_batches,
            replay=as_json_values(self._settings),
            earlier=position.earlier,
        ).to_dict()

    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        """Make the next pass the rest of the saved epoch. The world size may differ from the saved one.

        With `strict=False` the settings and the dataset's version may differ too: what the epoch has handed over is
        skipped, and whatever else this loader selects comes once.
        """
        saved = parse_state(state)
        fit = self._fit(saved)
        if isinstance(fit, Position):
            self._move_to(fit)
        elif not strict and (saved.replay or not saved.history):
            latest = [Stretch(saved.history, saved.plan, saved.replay)] if saved.history and saved.replay else []
            self._move_to(self._position_after([*saved.earlier, *latest], saved.epoch))
        else:
            raise UsageError(f"the saved state does not fit this loader: {fit}. {self._ways_out(saved)}")
        if self._told_length is not None and self._told_length < self._length():
            warnings.warn(
                f"len(loader) was {self._told_length}, and the resumed epoch has {self._length()} steps; a trainer "
                "that kept the old length will cut it short, so load the state before the trainer asks",
                stacklevel=2,
            )

    def _fit(self, saved: State) -> Position | str:
        """Its position in this loader's plan, or why it has none."""
        if differences := differing_settings(saved, self._summary):
            return "; ".join(differences)
        position = self._position_after(saved.earlier, saved.epoch)
        has_same_steps = saved.batches in (None, self._schedule.num_batches)
        if saved.plan != self._schedule.plan_at(position).fingerprint or not has_same_steps:
            return "the utterances that it selects differ, through an edit, a removal, an id file or a layer"
        return dataclasses.replace(position, history=saved.history)

    def _position_after(self, stretches: Sequence[Stretch], epoch: int) -> Position:
        try:
            return position_after(stretches, epoch, self._sources, self._schedule)
        except UsageError as error:
            raise UsageError(
                f"cannot tell what the saved state has seen: {error}. "
                f"To go on from a fresh epoch instead, call set_epoch({epoch + 1})"
            ) from None

    def _ways_out(self, saved: State) -> str:
        ways = []
        if version := self._version_that_fits(saved):
            ways.append(f"It fits version {version}: give the loader version={version}.")
        if saved.replay or not saved.history:
            ways.append("To finish its epoch with this loader's utterances and settings, pass strict=False.")
        else:
            ways.append(
                "It is from an earlier shardtts, and holds too little for strict=False: "
                "load it into a loader that it fits, and take that one's state_dict(), which holds enough."
            )
        return " ".join([*ways, f"To go on from a fresh epoch instead, call set_epoch({saved.epoch + 1})"])

    def _version_that_fits(self, saved: State) -> int | list[int] | None:
        with warnings.catch_warnings(action="ignore"):  # This loader has given them.
            for numbers in versions_with_the_same_rows(self._sources.packs, saved):
                version = numbers[0] if len(numbers) == 1 else numbers
                arguments: dict[str, Any] = {**self._arguments, "version": version}
                with suppress(Error):  # That version may lack a field or a label.
                    if version != self.version and isinstance(Loader(**arguments)._fit(saved), Position):
                        return version
        return None

    def __iter__(self) -> Iterator[Any]:
        self._place.warn_if_unaware_of_peers()
        self._stay_if_a_worker_died()
        if self._pass is not None:  # A pass that was left early still ends its epoch.
            if self._start.steps_done and (steps_left := len(self._steps_left(self._place.find()[1]))):
                message = f"{steps_left} steps of the resumed epoch are skipped, because its pass was left early"
                warnings.warn(f"{message}; set_epoch({self.epoch}) would go back to the loaded state", stacklevel=2)
            self._move_to(Position(self._position.epoch + 1))
        asked = time.perf_counter()
        rank, world_size = self._place.find()
        this_pass = prefetch.Workers()
        batches = self._start_making(rank, world_size, this_pass)
        self._pass = this_pass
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

    def _stay_if_a_worker_died(self) -> None:
        if self._pass is not None and self._pass.one_died:
            self._move_to(self._position)

    def _move_to(self, position: Position) -> None:
        self._position, self._start, self._pass = position, position, None

    def _steps_left(self, world_size: int) -> Array:
        try:
            return self._schedule.steps(self._position, world_size)
        except UsageError as error:
            way_out = f". That is what is left of the epoch; set_epoch({self.epoch + 1}) skips it"
            raise UsageError(f"{error}{way_out if self._position.steps_done else ''}") from None

    def _start_making(self, rank: int, world_size: int, workers: prefetch.Workers) -> Generator[Made, None, None]:
        plan, key = self._schedule.plan_at(self._position), self._schedule.utterance_key(self._position)
        selection, counts_tokens = self._schedule.selection, self._settings.sequences is not None

        def order(start: int, end: int) -> Order:
            rows = plan.rows[start:end].astype(np.int64)
            prompts = selection.pairing.prompts(rows, plan.turn) if selection.pairing else None
            reads = [rows] if prompts is None else [rows, prompts[prompts != NO_PROMPT]]
            tokens = selection.total_length(rows, plan.turn) if counts_tokens else 0
            return Order(rows, key, int(start), prompts, tokens, [Read(some, plan.rows_before(some)) for some in reads])

        orders = itertools.starmap(order, self._steps_left(world_size)[:, rank].copy())
        if self._num_workers:
            return prefetch.on_processes(self._maker, orders, self._num_workers, self._pin_memory, workers)
        return prefetch.on_threads(self._maker, orders, self._storage.read_ahead_bytes, self._pin_memory)

    def _count(self, made: Made, waited_seconds: float) -> None:
        added = {**made.counts, "batches": 1, "wait_seconds": waited_seconds}
        self.stats = dataclasses.replace(self.stats, **{key: getattr(self.stats, key) + added[key] for key in added})
        for reason in made.skipped:
            warnings.warn(f"skipped an utterance: {reason}", stacklevel=3)
