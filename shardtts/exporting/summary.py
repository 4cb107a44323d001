"""What an export tells the user about its clips and files."""

from collections.abc import Iterable, Mapping, Sequence

from shardtts.exporting.clips import Clip, seconds_of
from shardtts.exporting.folder import ExportFolder
from shardtts.exporting.writers.base import Writer
from shardtts.format.names import REJECTED
from shardtts.progress import format_duration
from shardtts.reasons import Reason


def summary(clips: Sequence[Clip], left_out: Mapping[str, Reason], writer: Writer, folder: ExportFolder) -> list[str]:
    root, stored_rate, rate = writer.settings.root, writer.settings.packed.manifest.sample_rate, writer.sample_rate
    lines = [
        f"{root} has {len(clips):,} utterances, {format_duration(seconds_of(clips, rate))} at {rate} Hz; "
        f"wrote {folder.written:,} files and deleted {folder.deleted:,}"
    ]
    if stored_rate < rate:
        lines.append(f"the dataset is at {stored_rate} Hz; if its corpus has more, a pack at {rate} Hz would keep that")
    lines += [f"{root / name} had been changed, and was written again" for name in folder.overwritten]
    if writer.names_each_left_out:
        lines += [f"left out {name!r}: {reason}" for name, reason in left_out.items()]
    elif left_out:
        lines.append(f"left out {len(left_out):,} utterances, which are listed in {root / REJECTED}:")
        lines += [f"  {line}" for line in counted(left_out.items())]
    warnings = ((clip.id, reason) for clip in clips for reason in clip.warnings)
    return lines + [f"warning: {line}" for line in counted(warnings)]


def counted(reasons: Iterable[tuple[str, Reason]]) -> list[str]:
    """A line for each kind of reason: how many ids have it, and one of them."""
    by_kind: dict[str, dict[str, Reason]] = {}
    for utterance_id, reason in reasons:
        by_kind.setdefault(reason.kind, {}).setdefault(utterance_id, reason)
    return [
        f"{len(found):,} x {kind}, such as {min(found)!r} ({found[min(found)].message.removeprefix(f'{kind}: ')})"
        for kind, found in sorted(by_kind.items())
    ]
