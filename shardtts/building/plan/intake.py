"""A corpus becomes shard jobs: its rows are checked, assigned, and matched with earlier work."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from shardtts.audio.io.decode import DECODER_VERSION
from shardtts.building.executors.runner import Runner
from shardtts.building.jobs import Job, ShardJob, Task
from shardtts.building.plan.assign import Assignment, clip_of
from shardtts.building.plan.cache import Cache
from shardtts.corpus.combine import read_rows
from shardtts.corpus.source import CorpusSource
from shardtts.corpus.utterance import Utterance, find_fault, source_of, with_plain_types
from shardtts.errors import CorpusError, UsageError
from shardtts.fields.settings import as_table
from shardtts.fields.symbolic import Transcript
from shardtts.format.hashing import fingerprint
from shardtts.format.index import Record, Reject
from shardtts.format.manifest import FORMAT_VERSION
from shardtts.format.rejects import LeftOut
from shardtts.reasons import Kind, Reason
from shardtts.recipes.graph import decoding_fingerprint
from shardtts.storage.origins import identity_of


@dataclass(frozen=True)
class Intake:
    """Every row of a corpus is in one of the two, or counted as `known`."""

    utterances: dict[str, Utterance]
    left_out: list[LeftOut]
    known: int = 0  # How many the dataset has already.

    @property
    def total(self) -> int:
        return len(self.utterances) + len(self.left_out) + self.known

    def rows(self) -> Iterator[Transcript]:
        return (Transcript(u.id, u.text, u.language, u.labels) for u in self.utterances.values())

    def with_rejects(self, rejects: Iterable[Reject]) -> list[LeftOut]:
        """The bad rows, then the utterances that the workers rejected, in listing order."""
        reasons = {reject.id: reject.reason for reject in rejects}
        rejected = (utterance for utterance in self.utterances.values() if utterance.id in reasons)
        return self.left_out + [LeftOut(u.id, source_of(u), reasons[u.id]) for u in rejected]


def take_in(corpus: CorpusSource, notify: Callable[[str], None], *, has_train: bool = False) -> Intake:
    intake = Intake({}, [])
    for given in read_rows(corpus, notify, has_train=has_train):
        row = with_plain_types(given) if isinstance(given, Utterance) else given
        if isinstance(row, LeftOut):
            intake.left_out.append(row)
        elif not isinstance(row, Utterance):
            raise UsageError(f"a corpus must yield shardtts.Utterance objects, not {row!r:.80}")
        elif fault := find_fault(row) or _repeats(row, intake.utterances):
            intake.left_out.append(LeftOut(str(row.id), source_of(row), fault))
        else:
            intake.utterances[row.id] = row
    if not intake.utterances and not intake.left_out:
        raise CorpusError("the corpus lists no utterances")
    _name_stray_text(intake.utterances.values(), notify)
    return intake


def _name_stray_text(utterances: Iterable[Utterance], notify: Callable[[str], None]) -> None:
    """One n/a among numbers makes a label text, which no range can filter."""
    lead_of_numbers: Counter[str] = Counter()
    first_text: dict[str, Utterance] = {}
    for utterance in utterances:
        for name, label in utterance.labels.items():
            lead_of_numbers[name] += -1 if isinstance(label, str) else 1
            if isinstance(label, str):
                first_text.setdefault(name, utterance)
    for name, stray in first_text.items():
        if lead_of_numbers[name] > 0:
            notify(f"the label {name} is kept as text, as {source_of(stray)} has {stray.labels[name]!r:.40}")


def _repeats(utterance: Utterance, earlier: dict[str, Utterance]) -> Reason | None:
    first = earlier.get(utterance.id)
    return None if first is None else Reason.of(Kind.DUPLICATE_ID, f"first listed at {source_of(first)}")


def shard_jobs(job: Job, assignments: Iterable[Assignment], runner: Runner) -> list[ShardJob]:
    spool = str(runner.destination.new_scratch_file())  # Only a name, until a worker has something to put there.
    own = (assignment for assignment in assignments if runner.options.owns(assignment.number))
    return [_shard_job(job, assignment, runner.cache, spool) for assignment in own]


def _shard_job(job: Job, assignment: Assignment, cache: Cache, spool: str) -> ShardJob:
    recipe = job.graph.recipe
    decoding = decoding_fingerprint(recipe.audio)
    sources = [source_fingerprint(utterance, decoding) for utterance in assignment.utterances]
    described = sorted(
        (u.id, source, u.text, u.speaker, u.language, sorted(u.labels.items()))
        for u, source in zip(assignment.utterances, sources, strict=True)
    )
    plan = fingerprint(
        [FORMAT_VERSION, job.layer, job.members, assignment.split, assignment.number],
        sorted((name, spec.fingerprint) for name, spec in job.graph.specs.items()),
        # These decide what is rejected.
        [as_table(recipe.limits), as_table(recipe.stft), recipe.audio.max_decoded_bytes],
        described,
    )
    tasks = functools.partial(_tasks, assignment.utterances, sources, cache, spool)
    return ShardJob(assignment.split, assignment.number, len(sources), plan, tasks)


def source_fingerprint(utterance: Utterance, decoding: str) -> str:
    """A false alarm costs one decoding, as fields go by content."""
    clip = clip_of(utterance)
    return fingerprint(
        DECODER_VERSION, decoding, identity_of(clip.origin), clip.start_seconds, clip.seconds, clip.channel
    )


def _tasks(utterances: list[Utterance], sources: list[str], cache: Cache, spool: str) -> list[Task]:
    earlier = cache.earlier_work(utterance.id for utterance in utterances)
    tasks = []
    for utterance, source in zip(utterances, sources, strict=True):
        labels = dict(sorted(utterance.labels.items()))
        record = Record(utterance.id, utterance.text, utterance.speaker, utterance.language, labels, source)
        work = earlier[utterance.id]
        if known := work.decoded.get(source):
            record.audio, record.num_samples = known.audio, known.num_samples
            record.audio_warnings = known.audio_warnings
        tasks.append(Task(record, clip_of(utterance, spool), work.stored))
    return tasks
