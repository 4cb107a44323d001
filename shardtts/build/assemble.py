"""A shard's parts become its tar and its index."""

import errno
import os
from collections.abc import Sequence

from shardtts.build.destination import Destination
from shardtts.build.jobs import Job, Part, ShardJob
from shardtts.format import names, tar
from shardtts.format.hashing import hash_text
from shardtts.format.index import Index, Record, by_length, content_hash
from shardtts.format.manifest import FORMAT_VERSION
from shardtts.storage.local import explain_os_errors

# Long enough that a loader's runs seldom cross an end, short enough that a shuffle buffer holds many.
_STRETCH_SECONDS = 400


def assemble(job: Job, shard: ShardJob, parts: Sequence[Part], destination: Destination) -> str:
    """Publish the tar, then its index, whose name is returned."""
    part_of = {record.id: part for part in parts for record in part.records}
    records = [record for part in parts for record in part.records]
    if not shard.keep_order:
        records = _in_shuffled_stretches(records, _STRETCH_SECONDS * job.graph.recipe.audio.sample_rate)
    name = names.tar_name(job.layer, shard.split, shard.number, content_hash(records))
    path, size = destination.new_scratch_file(), 0
    with explain_os_errors("write", destination.store.url(name)):
        with open(path, "wb", buffering=0) as target:
            for record in records:
                with open(part_of[record.id].path, "rb", buffering=0) as source:
                    size += _move_record(record, source.fileno(), target.fileno(), size)
            target.truncate(size := size + len(tar.END_OF_ARCHIVE))
        for part in parts:
            part.path.unlink()
    if records or job.layer:
        destination.store.publish(path, name)
    else:
        size = 0  # Stock readers stumble over an empty shard.
    rejects = sorted((reject for part in parts for reject in part.rejects), key=lambda reject: reject.id)
    index = Index(FORMAT_VERSION, name, size, shard.plan, records, rejects)
    destination.write(names.index_name(name), index.to_bytes())  # Last: its presence means "finished".
    return names.index_name(name)


def _in_shuffled_stretches(records: list[Record], stretch_samples: int) -> list[Record]:
    """Similar lengths are neighbours, yet a reader that goes front to back soon meets all lengths."""
    stretches: dict[int, list[Record]] = {}
    samples_before = 0
    for record in by_length(records):
        stretches.setdefault(samples_before // stretch_samples, []).append(record)
        samples_before += record.num_samples
    shuffled = sorted(stretches.values(), key=lambda stretch: hash_text(stretch[0].id))
    return [record for stretch in shuffled for record in stretch]


def _move_record(record: Record, source: int, target: int, position: int) -> int:
    """Copy a record's tar entries to `position`, the end of `target`, and update its offsets. Returns their size."""
    members = list(record.members.values())
    start = members[0].offset - tar.BLOCK_BYTES
    end = members[-1].offset + members[-1].size + len(tar.padding(members[-1].size))
    for member in members:
        member.offset += position - start
    done = start
    while done < end:
        copied = _copy_some(source, target, done, end - done)
        if copied == 0:
            raise OSError(errno.EIO, "a scratch file was cut short")
        done += copied
    return end - start


def _copy_some(source: int, target: int, offset: int, count: int) -> int:
    """Inside the kernel where it can, which saves a copy."""
    if hasattr(os, "copy_file_range"):
        try:
            return os.copy_file_range(source, target, count, offset)
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.EXDEV, errno.EINVAL, errno.EOPNOTSUPP, errno.EPERM):
                raise
    return os.write(target, os.pread(source, count, offset))
