"""A shard's parts become its tar and its index."""

import errno
import itertools
import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

from shardtts.building.jobs import Job, Part, Written
from shardtts.building.output.destination import Destination
from shardtts.format import names, tar
from shardtts.format.code_shape import CodeShape
from shardtts.format.hashing import hash_text
from shardtts.format.index import INDEX_VERSION, Index, Record, by_length, content_hash
from shardtts.format.moments import combine
from shardtts.storage.local import explain_os_errors

# Long enough that a loader's runs seldom cross an end, short enough that a shuffle buffer holds many.
_STRETCH_SECONDS = 400
_FLUSH_BYTES = 32 << 20
_BUFFER_BYTES, _SHORT_SPAN_BYTES = 1 << 20, 32 << 10
_MOST_OPEN_PARTS = 40  # A shard of four hours has about that many.


def assemble(job: Job, written: Written, destination: Destination) -> str:
    """Publish the tar, then its index, whose name is returned."""
    (slot, plan, tasks), parts = written
    records = [record for part in parts for record in part.records]
    if slot.tar:  # A layer follows its shard, so a shard that is written again keeps its order.
        positions = {task.record.id: position for position, task in enumerate(tasks)}
        records.sort(key=lambda record: positions[record.id])
    else:
        rows = by_length(records, ties_by_hash=slot.ties_by_hash)
        records = _in_shuffled_stretches(rows, _STRETCH_SECONDS * job.graph.recipe.audio.sample_rate)
    name = names.tar_name(job.layer, slot.split, slot.number, content_hash(records))
    path = destination.new_scratch_file()
    with explain_os_errors("write", destination.store.url(name)):
        size = _write_tar(path, records, parts, flush=not destination.store.is_remote)
    if records or job.layer:
        destination.store.publish(path, name)
    else:
        size = 0  # Stock readers stumble over an empty shard.
    rejects = sorted((reject for part in parts for reject in part.rejects), key=lambda reject: reject.id)
    by_id = {utterance_id: moments for part in parts for utterance_id, moments in part.moments.items()}
    moments = combine(by_id[record.id] for record in records)  # In tar order, so that sums always round the same.
    index = Index(
        INDEX_VERSION,
        name,
        size,
        plan,
        records,
        rejects,
        moments,
        values=_scalars(job, records, parts),
        code_shapes=_code_shapes(job, records, parts),
        ties_by_hash=job.layer is None and slot.ties_by_hash,
    )
    destination.write(names.index_name(name), [index.to_bytes()])  # Last: its presence means "finished".
    return names.index_name(name)


def _scalars(job: Job, records: list[Record], parts: Sequence[Part]) -> dict[str, list[float]]:
    """For each score, and each field that is one number in every record, those numbers in tar order."""
    scalars = {}
    for name in itertools.chain(job.maybe_scalars, *job.scores.values()):
        by_id = {utterance_id: value for part in parts for utterance_id, value in part.values.get(name, {}).items()}
        if len(by_id) == len(records):
            scalars[name] = [by_id[record.id] for record in records]
    return scalars


def _code_shapes(job: Job, records: list[Record], parts: Sequence[Part]) -> dict[str, list[CodeShape]]:
    by_id = {utterance_id: shapes for part in parts for utterance_id, shapes in part.code_shapes.items()}
    return {name: [by_id[record.id][name] for record in records] for name in job.codes}


def _in_shuffled_stretches(rows: list[Record], stretch_samples: int) -> list[Record]:
    """Similar lengths are neighbours, yet a reader that goes front to back soon meets all lengths."""
    stretches: dict[int, list[Record]] = {}
    samples_before = 0
    for record in rows:
        stretches.setdefault(samples_before // stretch_samples, []).append(record)
        samples_before += record.num_samples
    shuffled = sorted(stretches.values(), key=lambda stretch: hash_text(stretch[0].id))
    return [record for stretch in shuffled for record in stretch]


def _write_tar(path: Path, records: list[Record], parts: Sequence[Part], *, flush: bool) -> int:
    """Move the records out of their parts into this order, and update their offsets. Returns the tar's size.

    With `flush` the disk starts on it meanwhile, so that publishing has less to wait for.
    """
    homes = {record.id: part.path for part in parts for record in part.records}
    size = 0
    flushes: list[Future[None]] = []
    with open(path, "wb", _BUFFER_BYTES) as target, ThreadPoolExecutor(1) as background, _OpenParts() as open_parts:
        for record in records:
            span = _span(record)
            _copy(open_parts.descriptor_of(homes[record.id]), span, target, size)
            for member in record.members.values():
                member.offset += size - span.start
            size += len(span)
            if flush and size > (len(flushes) + 1) * _FLUSH_BYTES and all(each.done() for each in flushes[-1:]):
                flushes.append(background.submit(os.fsync, target.fileno()))
        target.truncate(size := size + len(tar.END_OF_ARCHIVE))
        for part in parts:
            part.path.unlink()
        for each in flushes:
            each.result()  # The system reports a failed write only once.
    return size


class _OpenParts(AbstractContextManager["_OpenParts"]):
    """Opening a part for each of its records would take longer than copying a short one."""

    def __init__(self) -> None:
        self._descriptors: dict[Path, int] = {}

    def descriptor_of(self, path: Path) -> int:
        if path not in self._descriptors:
            if len(self._descriptors) == _MOST_OPEN_PARTS:
                os.close(self._descriptors.popitem()[1])
            self._descriptors[path] = os.open(path, os.O_RDONLY)
        return self._descriptors[path]

    def __exit__(self, *error: object) -> None:
        for descriptor in self._descriptors.values():
            os.close(descriptor)


def _span(record: Record) -> range:
    """The bytes of a record's tar entries."""
    members = list(record.members.values())
    first, last = members[0], members[-1]
    return range(first.offset - tar.BLOCK_BYTES, last.offset + last.size + len(tar.padding(last.size)))


def _copy(source: int, span: range, target: BinaryIO, position: int) -> None:
    """Short spans, as of tokens or codes, are gathered in the target's buffer. A write for each would cost more."""
    done = 0
    if len(span) <= _SHORT_SPAN_BYTES:
        done = target.write(os.pread(source, len(span), span.start))
    while done < len(span):
        copied = _copy_some(source, target.fileno(), len(span) - done, span.start + done, position + done)
        if copied == 0:
            raise OSError(errno.EIO, "a scratch file was cut short")
        done += copied
        target.seek(position + done)


def _copy_some(source: int, target: int, count: int, source_offset: int, target_offset: int) -> int:
    """Inside the kernel where it can, which saves a copy."""
    if hasattr(os, "copy_file_range"):
        try:
            return os.copy_file_range(source, target, count, source_offset, target_offset)
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.EXDEV, errno.EINVAL, errno.EOPNOTSUPP, errno.EPERM):
                raise
    return os.pwrite(target, os.pread(source, count, source_offset), target_offset)
