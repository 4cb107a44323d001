"""What an export tells the user about its clips and files."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import msgspec

from shardtts.exporting.clips import ExportClip, seconds_of
from shardtts.exporting.folder import ExportFolder
from shardtts.exporting.writers.base import Writer
from shardtts.format.names import REJECTED
from shardtts.progress import format_duration
from shardtts.reasons import Reason
from shardtts.terminal import counted


def summary(
    clips: Sequence[ExportClip], left_out: Mapping[str, Reason], writer: Writer, folder: ExportFolder
) -> list[str]:
    root, rate = writer.settings.root, writer.sample_rate
    stored_rate = writer.settings.packed.manifest.sample_rate
    lines = [
        f"{root} has {counted(len(clips), 'utterance')}, {format_duration(seconds_of(clips, rate))} at {rate} Hz; "
        f"wrote {counted(folder.written, 'file')} and deleted {folder.deleted:,}"
    ]
    if stored_rate < rate:
        lines.append(f"the dataset is at {stored_rate} Hz; if its corpus has more, a pack at {rate} Hz would keep that")
    lines += [f"{root / name} had been changed, and was written again" for name in folder.overwritten]
    if writer.names_each_left_out:
        lines += [f"left out {name!r}: {reason}" for name, reason in left_out.items()]
    elif left_out:
        lines.append(f"left out {counted(len(left_out), 'utterance')}, listed in {root / REJECTED}:")
        lines += [f"  {line}" for line in by_kind(left_out.items())]
    warnings = ((clip.id, reason) for clip in clips for reason in clip.warnings)
    return lines + [f"warning: {line}" for line in by_kind(warnings)]


def about_speakers(
    clips: Sequence[ExportClip], writer: Writer, earlier: bytes | None, now: bytes | None
) -> Iterator[str]:
    """Notices of speakers that a trainer would mix up.

    `earlier` and `now` are the export's map from speakers to numbers, before and after this run, if it has one.
    """
    speakers = sorted({clip.speaker for clip in clips})
    as_listed = Counter(map(writer.as_cell, speakers))
    if alike := [name for name, count in as_listed.items() if count > 1]:
        yield f"a list that names speakers has several as {alike[0]!r}; `edit --rename_speakers` sets them apart"
    with suppress(msgspec.DecodeError):  # A map that somebody has spoilt.
        old = msgspec.json.decode(earlier or b"{}", type=dict[str, int])
        new = msgspec.json.decode(now or b"{}", type=dict[str, int])
        if moved := [name for name in new if name in old and old[name] != new[name]]:
            yield (
                f"the numbers of {counted(len(moved), 'speaker')}, such as {moved[0]!r}, are not those of the earlier "
                "export, so a checkpoint that was trained on that would mix them up"
            )


def by_kind(reasons: Iterable[tuple[str, Reason]]) -> list[str]:
    """A line for each kind of reason: how many ids have it, and one of them."""
    of_kind: dict[str, dict[str, Reason]] = {}
    for utterance_id, reason in reasons:
        of_kind.setdefault(reason.kind, {}).setdefault(utterance_id, reason)
    lines = []
    for kind, by_id in sorted(of_kind.items()):
        example = min(by_id)
        details = by_id[example].message.removeprefix(f"{kind}: ")
        lines.append(f"{len(by_id):,} x {kind}, such as {example!r} ({details})")
    return lines
