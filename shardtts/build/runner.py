"""Runs a job over its shards: workers write parts while threads here assemble the shards that are complete."""

import itertools
import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from shardtts.build.assemble import assemble
from shardtts.build.batches import cut_batches
from shardtts.build.cache import Cache
from shardtts.build.destination import Destination
from shardtts.build.jobs import Job, Part, ShardJob
from shardtts.build.options import RunOptions
from shardtts.build.pool import Submit, available_cores, part_writers
from shardtts.format.index import Index, read_index
from shardtts.models.devices import CPU, choose_devices
from shardtts.progress import Progress

_MIN_PART_UTTERANCES, _MAX_PART_UTTERANCES = 4, 64
_MAX_PART_BATCHES = 16  # For models. A worker's pipeline runs dry at the end of each part.
_PARTS_PER_WORKER = 4  # Queued ahead, and the least that a small job is cut into.
_WORKERS_PER_GPU = 2  # One feeds it while the other copies results back or starts a part.
_WORKERS_PER_ASSEMBLER = 8


class Written(NamedTuple):
    """A shard whose parts are all in scratch files."""

    shard: ShardJob
    ids: list[str]  # In the order of its tasks.
    parts: list[Part]


class Runner:
    def __init__(self, destination: Destination, options: RunOptions) -> None:
        self.destination = destination
        self.options = options
        self.cache = Cache(destination.store, options.retry_rejected)
        self.computed: Counter[str] = Counter()
        self.notices: list[str] = []

    @cached_property
    def _model_devices(self) -> list[str]:
        return choose_devices(self.options.device, self.notices.append)

    def run(self, job: Job, shards: Sequence[ShardJob]) -> Iterator[Index]:
        """Build the shards that are not finished yet. Returns the indexes of all, read one at a time."""
        index_names = {shard.plan: self.cache.finished(shard.plan) for shard in shards}
        if unfinished := [shard for shard in shards if index_names[shard.plan] is None]:
            index_names |= zip((shard.plan for shard in unfinished), self._build(job, unfinished), strict=True)
        return (read_index(self.destination.store, str(index_names[shard.plan])) for shard in shards)

    def _build(self, job: Job, shards: list[ShardJob]) -> list[str]:
        assemblers = 1 + math.ceil(self._count_workers(job) / _WORKERS_PER_ASSEMBLER)
        assembled: list[Future[str]] = []
        with ThreadPoolExecutor(assemblers) as threads, self.writing(job, shards, job.layer or "pack") as written:
            for shard, ids, parts in written:
                if len(assembled) >= assemblers:
                    assembled[-assemblers].result()  # Slow storage holds the workers back, so scratch stays bounded.
                assembled.append(threads.submit(assemble, job, shard, ids, parts, self.destination))
        return [future.result() for future in assembled]

    def _devices(self, job: Job) -> list[str]:
        return self._model_devices if job.batching else [CPU]

    def _count_workers(self, job: Job) -> int:
        if self.options.workers is not None:
            return self.options.workers
        devices = self._devices(job)
        return available_cores() if CPU in devices else _WORKERS_PER_GPU * len(devices)

    @contextmanager
    def writing(self, job: Job, shards: Sequence[ShardJob], label: str) -> Iterator[Iterator[Written]]:
        """Each shard in turn, while the workers go on with the next."""
        total, devices = sum(shard.size for shard in shards), self._devices(job)
        workers = min(self._count_workers(job), math.ceil(total / _MIN_PART_UTTERANCES))
        queue_length = _PARTS_PER_WORKER * workers or 1
        label += f" on {', '.join(devices[: workers or 1])}" if job.batching else ""

        def in_order(submit: Submit, progress: Progress) -> Iterator[Written]:
            started = self._start_parts(submit, job, shards, total // queue_length)
            queue = deque(itertools.islice(started, queue_length))
            while queue:
                written, future, is_last = queue.popleft()
                written.parts.append(part := future.result())
                queue.extend(itertools.islice(started, 1))
                self.computed += part.computed
                seconds = sum(record.num_samples for record in part.records) / job.graph.recipe.audio.sample_rate
                progress.advance(len(part.records) + len(part.rejects), seconds, len(part.rejects))
                if is_last:
                    yield written

        with (
            Progress(label, total, visible=self.options.progress) as progress,
            part_writers(job, workers, devices) as submit,
        ):
            yield in_order(submit, progress)

    def _start_parts(
        self, submit: Submit, job: Job, shards: Sequence[ShardJob], even_share: int
    ) -> Iterator[tuple[Written, Future[Part], bool]]:
        for shard in shards:
            tasks = shard.tasks()
            written, batches = Written(shard, [task.record.id for task in tasks], []), cut_batches(job, tasks)
            batch_size = len(tasks) / len(batches)
            most = _MAX_PART_BATCHES * batch_size if job.batching else _MAX_PART_UTTERANCES
            step = max(1, round(min(max(even_share, _MIN_PART_UTTERANCES), most) / batch_size))
            for start in range(0, len(batches), step):
                future = submit(batches[start : start + step], self.destination.new_scratch_file())
                yield written, future, start + step >= len(batches)
