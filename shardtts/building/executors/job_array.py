"""One task of any scheduler's job array: it builds every Nth shard, and leaves the commit to a last run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from shardtts.building.jobs import Counts, Slot
from shardtts.building.options import parse_part
from shardtts.building.output.rejects import RejectCounter
from shardtts.format.index import Index
from shardtts.format.manifest import total_of
from shardtts.format.rejects import LeftOut
from shardtts.terminal import counted


@dataclass
class ShareBuilt(Exception):
    """Ends a command's steps, as the next one would need the other parts' shards."""

    counts: Counts


def share_of(part: str, slots: Sequence[Slot]) -> list[Slot]:
    """The slots that this part builds. The shards of one bucket go to one part, as they may share a row group."""
    index, count = parse_part(part)
    return [slot for slot in slots if (slot.number if slot.bucket is None else slot.bucket) % count == index]


def report_share(part: str, indexes: Iterable[Index], notify: Callable[[str], None]) -> ShareBuilt:
    """Say what the part has built. It is the last run that records the rejects and holds them to the limit."""
    shards, kept = 0, 0
    rejected = RejectCounter()
    for index in indexes:
        shards += 1
        kept += len(index.records)
        for reject in index.rejects:
            rejected.add(LeftOut(reject.id, index.tar, reject.reason))
    total = kept + total_of(rejected.tallies)
    notify(
        f"part {part} is built: {kept:,} of {counted(total, 'utterance')} in {counted(shards, 'shard')}. "
        "When all parts are, run this once without --part to publish them"
    )
    return ShareBuilt(Counts(kept, rejected.tallies))
