"""Tasks for utterances that are already packed: their inputs are members of the dataset's own tars."""

from collections.abc import Callable, Mapping

import msgspec

from shardtts.audio.io.decode import Clip
from shardtts.building.executors.runner import Runner
from shardtts.building.jobs import Stored, Task
from shardtts.errors import DamageError, MissingFileError
from shardtts.format import names
from shardtts.format.index import Index, member_fingerprint, read_index
from shardtts.format.manifest import Manifest, Shard, TarFile
from shardtts.recipes.graph import FieldGraph

# During `pack`, a shard's source clips by id, for a layer that needs audio which the shards do not hold.
ClipsOf = Callable[[Shard], Mapping[str, Clip | None]]


def read_shard_index(runner: Runner, tar: TarFile) -> Index:
    try:
        return read_index(runner.destination.store, names.index_name(tar.path))
    except MissingFileError as error:
        raise DamageError(f"{error}; run the command that made its tar again") from None


def stored_tasks(
    runner: Runner,
    graph: FieldGraph,
    manifest: Manifest,
    position: int,
    clips_of: ClipsOf | None = None,
    layer: str | None = None,
) -> list[Task]:
    """For the shard at `position`, in its order. `layer` is the field that is being made, if one is."""
    shard = manifest.shards[position]
    records = read_shard_index(runner, shard).records
    earlier = runner.cache.earlier_work(record.id for record in records)

    # Inputs are what the manifest publishes. An index may have the fingerprints of a later run that gave the same
    # bytes and was never published, so they are taken by name.
    inputs = {name: spec for name, spec in graph.specs.items() if name != layer and name in manifest.fields}
    for holder in [None, *(inputs.keys() & manifest.layers.keys())]:
        tar = manifest.tars(holder)[position]
        for record in read_shard_index(runner, tar).records if holder else records:
            for name in inputs.keys() & record.members.keys():
                wanted = member_fingerprint(inputs[name], record)
                earlier[record.id].stored[wanted] = Stored(tar.path, record.members[name])

    clips = clips_of(shard) if clips_of else {}
    tasks = []
    for record in records:
        work, rejected = earlier[record.id], None
        if layer and not graph.code and (wanted := member_fingerprint(graph.specs[layer], record)) not in work.stored:
            rejected = work.rejected.get(wanted)
        tasks.append(Task(msgspec.structs.replace(record, members={}), clips.get(record.id), work.stored, rejected))
    return tasks
