"""A tar without some of its utterances. The others' bytes are copied, and all that its index knows of them is kept."""

from shardtts.audio.io.decode import decode_member
from shardtts.building.draft import measured_fields
from shardtts.building.jobs import Job, Part, ShardWork, Slot, Task, Written
from shardtts.building.output.destination import Destination
from shardtts.building.plan.recipes.matching import packed_recipe
from shardtts.building.worker.assemble import assemble
from shardtts.building.worker.evaluate import Evaluated
from shardtts.building.worker.part import summarise
from shardtts.errors import DamageError
from shardtts.fields.base import AUDIO
from shardtts.format import names
from shardtts.format.hashing import checksum
from shardtts.format.index import Index, Record
from shardtts.format.manifest import Manifest
from shardtts.maintenance.purging.doomed import Doomed
from shardtts.reading.records import index_of
from shardtts.recipes.graph import FieldGraph
from shardtts.storage import Range
from shardtts.storage.local import explain_os_errors, map_file
from shardtts.storage.store import stream


class TarCutter:
    """Takes the doomed utterances out of tars. Each is cut once, however many versions have it."""

    def __init__(self, destination: Destination, doomed: Doomed) -> None:
        self.count = 0  # Of the tars that held any of the utterances.
        self._destination = destination
        self._doomed = doomed
        self._cut: dict[str, str] = {}

    def cut(self, tar: str, manifest: Manifest) -> str:
        """The name of the index of what is left. It is the tar's own if that holds none of the utterances."""
        if tar not in self._cut:
            index = index_of(self._destination.store, tar)
            if any(map(self._doomed.covers, index.records)):
                self._cut[tar] = self._write_rest(index, manifest)
                self.count += 1
            else:
                self._cut[tar] = names.index_name(tar)
        return self._cut[tar]

    def _write_rest(self, index: Index, manifest: Manifest) -> str:
        store, members = self._destination.store, tuple(index.records[0].members)
        specs = {name: manifest.fields[name] for name in members if name in manifest.fields}
        graph, layer = FieldGraph(packed_recipe(manifest), specs, code={}), names.layer_of(index.tar)
        job = Job(store, graph, members, layer, measured={} if layer else measured_fields(manifest))
        part = Part(
            self._destination.new_scratch_file(),
            records=[record for record in index.records if not self._doomed.covers(record)],
            rejects=[reject for reject in index.rejects if reject.id not in self._doomed.ids],
        )
        with explain_os_errors("write", part.path), open(part.path, "wb") as file:
            file.writelines(stream(store, Range(index.tar, 0, index.tar_bytes)))
        content = map_file(part.path)
        for record in part.records:
            contents = _members_of(record, content, store.url(index.tar))
            pcm = decode_member(job.suffix_of(AUDIO), contents[AUDIO], graph.recipe.audio) if job.measured else None
            summarise(job, Evaluated(record, contents, pcm), part)

        tasks = [Task(record, None, {}) for record in part.records]
        slot = Slot(
            names.split_of(index.tar),
            names.shard_number(index.tar),
            len(tasks),
            tar=index.tar,
            ties_by_hash=index.ties_by_hash,
        )
        return assemble(job, Written(ShardWork(slot, "", tasks), [part]), self._destination)


def _members_of(record: Record, tar: memoryview, url: str) -> dict[str, bytes]:
    contents = {}
    for name, member in record.members.items():
        contents[name] = bytes(tar[member.offset : member.offset + member.size])
        if checksum(contents[name]) != member.checksum:
            raise DamageError(f"{url} is damaged: the {name} of {record.id!r} fails its checksum")
    return contents
