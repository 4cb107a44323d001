"""Utterances are evaluated in batches, so that a model sees several at once and a server gets their reads together."""

import threading
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import Any

from shardtts.audio.io.decode import declared_seconds
from shardtts.building.jobs import Job, Task
from shardtts.building.worker.evaluate import Evaluated, Evaluation, Waiting
from shardtts.errors import Rejected
from shardtts.fields.batched import Batched, batches_by_length
from shardtts.models.hosting import Output
from shardtts.models.sharing import Address, open_host
from shardtts.storage.options import hand_to_threads

TaskBatch = list[Task]
Outcome = Evaluated | Rejected

_REMOTE_BATCH_UTTERANCES = 16
_BATCHES_IN_FLIGHT = 3  # One is read, one is decoded or encoded, and one is in the model.


def cut_batches(job: Job, tasks: list[Task]) -> list[TaskBatch]:
    """For models, by length under their cap. It depends on the shard alone, as neighbours can change a last bit."""
    if not tasks:
        return [[]]  # A shard whose utterances are all removed still has a tar in each layer.
    if not job.batching:
        size = _REMOTE_BATCH_UTTERANCES if any(map(job.reads_from_afar, tasks)) else 1
        return [tasks[start : start + size] for start in range(0, len(tasks), size)]
    cap = min(batching.seconds for batching in job.batching.values())
    by_id = sorted(tasks, key=lambda task: task.record.id)
    return batches_by_length(((task, _expected_seconds(job, task)) for task in by_id), cap)


def _expected_seconds(job: Job, task: Task) -> float:
    if task.clip is None:
        return task.record.num_samples / job.graph.recipe.audio.sample_rate
    with suppress(Rejected):  # Decoding will say why.
        if seconds := declared_seconds(task.clip):
            return seconds
    return job.graph.recipe.limits.max_seconds


class Evaluator:
    """Lives as long as its worker, and so do its models, unless another process has them at `address`."""

    def __init__(self, job: Job, device: str, address: Address | None = None) -> None:
        self.job = job
        self._host = open_host(device, address)
        self._cpu_turn = threading.Lock()  # Fields and decoders need not be thread-safe.

    def outcomes(self, batches: Sequence[TaskBatch], computed: Counter[str]) -> Iterator[tuple[Task, Outcome]]:
        """In order. With models, the next batches are under way while the caller writes this one."""
        if not self.job.batching:
            for batch in batches:
                yield from self._evaluate(batch, computed)
            return
        with ThreadPoolExecutor(_BATCHES_IN_FLIGHT, initializer=hand_to_threads()) as threads:
            started = (threads.submit(self._evaluate, batch, computed) for batch in batches)
            queue = deque(islice(started, _BATCHES_IN_FLIGHT))
            while queue:
                done = queue.popleft().result()
                queue.extend(islice(started, 1))
                yield from done

    def _evaluate(self, batch: TaskBatch, computed: Counter[str]) -> list[tuple[Task, Outcome]]:
        pending = evaluations = [Evaluation(self.job, task, computed) for task in batch]
        Evaluation.read_ahead(self.job, evaluations)
        outcomes: dict[Evaluation, Outcome] = {}
        while pending:
            waiting: dict[str, dict[Evaluation, Any]] = {}
            with self._cpu_turn:
                for evaluation in pending:
                    try:
                        outcomes[evaluation] = evaluation.run()
                    except Rejected as rejected:
                        outcomes[evaluation] = rejected.detached()
                    except Waiting as wait:
                        waiting.setdefault(wait.field, {})[evaluation] = wait.model_input
            for name, inputs in waiting.items():
                for evaluation, output in zip(inputs, self._run_model(name, list(inputs.values())), strict=True):
                    evaluation.outputs[name] = output
            pending = [evaluation for evaluation in pending if evaluation not in outcomes]
        return [(task, outcomes[evaluation]) for task, evaluation in zip(batch, evaluations, strict=True)]

    def _run_model(self, name: str, inputs: list[Any]) -> list[Output | Rejected]:
        field = self.job.graph.code[name]
        assert isinstance(field, Batched)
        return self._host.run(name, field.load, inputs, self.job.batching[name].precision)
