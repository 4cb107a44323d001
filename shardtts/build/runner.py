"""Runs a job over its shards: workers write parts while threads here assemble the shards that are complete."""

import itertools
import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from shardtts.build.assemble import assemble
from shardtts.build.cache import Cache
from shardtts.build.destination import Destination
from shardtts.build.jobs import Job, Part, ShardJob
from shardtts.build.options import RunOptions
from shardtts.build.pool import Submit, available_cores, part_writers
from shardtts.format.index import Index, read_index
from shardtts.progress import Progress

_MIN_PART_UTTERANCES, _MAX_PART_UTTERANCES = 4, 64
_PARTS_PER_WORKER = 4  # Queued ahead, and the least that a small job is cut into.
_WORKERS_PER_ASSEMBLER = 8


class Runner:
    def __init__(self, destination: Destination, options: RunOptions) -> None:
        self.destination = destination
        self.cache = Cache(destination.store, options.retry_rejected)
        self.computed: Counter[str] = Counter()
        self.options = options

    def run(self, job: Job, shards: Sequence[ShardJob]) -> Iterator[Index]:
        """Build the shards that are not finished yet. Returns the indexes of all, read one at a time."""
        index_names = {shard.plan: self.cache.finished(shard.plan) for shard in shards}
        if unfinished := [shard for shard in shards if index_names[shard.plan] is None]:
            index_names |= zip((shard.plan for shard in unfinished), self._build(job, unfinished), strict=True)
        return (read_index(self.destination.store, str(index_names[shard.plan])) for shard in shards)

    def _build(self, job: Job, shards: list[ShardJob]) -> list[str]:
        total = sum(shard.size for shard in shards)
        workers = available_cores() if self.options.workers is None else self.options.workers
        workers = min(workers, math.ceil(total / _MIN_PART_UTTERANCES))
        queue_length = _PARTS_PER_WORKER * workers or 1
        part_size = min(max(total // queue_length, _MIN_PART_UTTERANCES), _MAX_PART_UTTERANCES)
        assemblers = 1 + math.ceil(workers / _WORKERS_PER_ASSEMBLER)
        assembled: list[Future[str]] = []
        with (
            Progress(job.layer or "pack", total, visible=self.options.progress) as progress,
            ThreadPoolExecutor(assemblers) as threads,
            part_writers(job, workers) as submit,
        ):
            finished_parts = _in_order(self._start_parts(submit, shards, part_size), queue_length)
            for shard in shards:
                parts = []
                for part in itertools.islice(finished_parts, math.ceil(shard.size / part_size)):
                    parts.append(part)
                    self.computed += part.computed
                    seconds = sum(record.num_samples for record in part.records) / job.graph.recipe.audio.sample_rate
                    progress.advance(len(part.records) + len(part.rejects), seconds, len(part.rejects))
                if len(assembled) >= assemblers:
                    assembled[-assemblers].result()  # Slow storage holds the workers back, so scratch stays bounded.
                assembled.append(threads.submit(assemble, job, shard, parts, self.destination))
        return [future.result() for future in assembled]

    def _start_parts(self, submit: Submit, shards: list[ShardJob], part_size: int) -> Iterator[Future[Part]]:
        for shard in shards:
            tasks = shard.tasks()
            for start in range(0, len(tasks), part_size):
                yield submit(tasks[start : start + part_size], self.destination.new_scratch_file())


def _in_order(futures: Iterator[Future[Part]], queue_length: int) -> Iterator[Part]:
    queue = deque(itertools.islice(futures, queue_length))
    while queue:
        part = queue.popleft().result()
        queue.extend(itertools.islice(futures, 1))
        yield part
