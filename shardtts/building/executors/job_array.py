"""One task of any scheduler's job array: it builds every Nth shard, and leaves the commit to a last run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from shardtts.building.jobs import Slot
from shardtts.building.options import parse_part
from shardtts.building.output.rejects import count_reject
from shardtts.format.index import Index
from shardtts.format.manifest import Tally
from shardtts.format.rejects import LeftOut


@dataclass
class PartBuilt(Exception):
    """Ends a command's steps, as the next one would need the other parts' shards."""

    utterances: int
    rejected: dict[str, Tally]


def share_of(part: str, slots: Sequence[Slot]) -> list[Slot]:
    index, count = parse_part(part)
    return [slot for slot in slots if slot.number % count == index]


def report_part(part: str, indexes: Iterable[Index], notify: Callable[[str], None]) -> PartBuilt:
    """The run that commits records the rejects, and holds them against the limit."""
    built, shards = PartBuilt(0, {}), 0
    for index in indexes:
        shards += 1
        built.utterances += len(index.records)
        for reject in index.rejects:
            count_reject(built.rejected, LeftOut(reject.id, index.tar, reject.reason))
    total = built.utterances + sum(tally.count for tally in built.rejected.values())
    notify(
        f"part {part} is built: {built.utterances:,} of {total:,} utterances in {shards:,} shards. "
        "When all parts are, run this once without --part to publish them"
    )
    return built
