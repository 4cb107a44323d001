"""Runs a job over the shards that are not finished yet, on this machine or on a cluster."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from shardtts.building.executors.dask import run_on_cluster
from shardtts.building.executors.local import run_on_this_machine
from shardtts.building.jobs import Done, Finish, Job, Result, ShardJob
from shardtts.building.options import BuildResult, Notices, RunOptions
from shardtts.building.output.destination import Destination
from shardtts.building.output.rejects import add_to_tally
from shardtts.building.plan.cache import Cache
from shardtts.building.worker.assemble import assemble
from shardtts.format.index import Index, read_index
from shardtts.format.manifest import Tally
from shardtts.progress import Progress


class Runner:
    def __init__(self, destination: Destination, options: RunOptions, notify: Notices) -> None:
        self.destination = destination
        self.options = options
        self.cache = Cache(destination.store, options.retry_rejected, options.owns)
        self.computed: Counter[str] = Counter()
        self.notify = notify

    def result(self, utterances: int, rejected: Mapping[str, Tally]) -> BuildResult:
        counts = {kind: tally.count for kind, tally in rejected.items()}
        return BuildResult(
            utterances=utterances, rejected=counts, computed=dict(self.computed), notices=self.notify.told
        )

    def run(self, job: Job, shards: Sequence[ShardJob]) -> Iterator[Index]:
        """Returns the indexes of all, read one at a time."""
        index_names = {shard.plan: self.cache.finished(shard.plan) for shard in shards}
        if unfinished := [shard for shard in shards if index_names[shard.plan] is None]:
            built = self.map(job, unfinished, assemble, job.layer or "pack")
            index_names |= zip((shard.plan for shard in unfinished), built, strict=True)
        return (read_index(self.destination.store, str(index_names[shard.plan])) for shard in shards)

    def run_part(self, job: Job, shards: Sequence[ShardJob]) -> BuildResult:
        """All that `--part` does. The run that commits records the rejects, and holds them against the limit."""
        kept = 0
        rejected: dict[str, Tally] = {}
        for index in self.run(job, shards):
            kept += len(index.records)
            for reject in index.rejects:
                add_to_tally(rejected, reject.reason.kind, reject.id)
        self.notify(
            f"part {self.options.part} is built: {kept:,} of {sum(shard.size for shard in shards):,} utterances in "
            f"{len(shards):,} shards. When all parts are, run this once without --part to publish them"
        )
        return self.result(kept, rejected)

    def map(self, job: Job, shards: Sequence[ShardJob], finish: Finish[Result], label: str) -> list[Result]:
        """Write each shard's parts, and call `finish` on the machine that has them."""
        run = run_on_this_machine if self.options.cluster is None else run_on_cluster
        with Progress(label, sum(shard.size for shard in shards), visible=self.options.progress) as progress:

            def count(done: Done) -> None:
                self.computed += done.computed
                progress.advance(done.utterances, done.samples / job.graph.recipe.audio.sample_rate, done.rejected)

            return run(job, shards, finish, self.destination, self.options, count, self.notify)
