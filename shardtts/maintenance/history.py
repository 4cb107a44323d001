"""Looking at a dataset's versions, naming one, and going back to one."""

from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from shardtts.building.commands.provenance import describe_command
from shardtts.building.options import BuildResult, Notices, RunOptions
from shardtts.building.output.commit import refresh
from shardtts.building.output.destination import open_destination
from shardtts.building.output.upgrade import UPGRADE_NOTICE, upgraded
from shardtts.building.transaction import Build, transact
from shardtts.errors import UsageError, require, unknown_name
from shardtts.format import names
from shardtts.format.manifest import FORMAT_VERSION, Manifest
from shardtts.format.versions import (
    VersionName,
    encode_tags,
    is_tag,
    kept_versions,
    read_head,
    read_tags,
    read_version,
)
from shardtts.storage import Location, StorageOptions, open_store
from shardtts.storage.lock import locked
from shardtts.storage.options import puts_storage_in_force


@dataclass(frozen=True, kw_only=True)
class Version:
    """One version of a dataset, as `shardtts log` shows it."""

    number: int
    time: datetime | None
    """When it was committed. None for a dataset that was packed before there were versions."""
    command: str
    utterances: int
    hours: float
    changes: tuple[str, ...]
    """How it differs from the version before it."""
    tags: tuple[str, ...]


@puts_storage_in_force
def versions(dataset: Location, *, storage: StorageOptions | None = None) -> list[Version]:
    """The versions of a dataset that are kept, from the oldest to the current one."""
    store = open_store(dataset, storage)
    tags = read_tags(store)
    return [_describe(manifest, tags) for manifest in kept_versions(store)][::-1]


def _describe(manifest: Manifest, tags: dict[str, int]) -> Version:
    record = manifest.version
    return Version(
        number=record.number,
        time=datetime.fromisoformat(record.time) if record.time else None,
        command=record.command,
        utterances=manifest.utterances,
        hours=sum(split.samples for split in manifest.splits.values()) / manifest.sample_rate / 3600,
        changes=record.changes,
        tags=tuple(name for name, number in tags.items() if number == record.number),
    )


@puts_storage_in_force
def restore(
    dataset: Location, version: VersionName, *, storage: StorageOptions | None = None, progress: bool = False
) -> BuildResult:
    """Commit a new version that is equal to an earlier one, given by number or tag.

    It needs no corpus and writes no tar. The versions in between are kept, so a restore can be undone too.
    """
    require(version is not None, "version", version, "a version's number or a tag")

    def steps(build: Build) -> None:
        restored = read_version(build.store, version)
        draft = replace(upgraded(restored, build.store, build.destination, build.notify), version=build.draft.version)
        if draft == build.draft:
            build.outcome.append(f"the dataset is equal to version {restored.version.number} already")
        else:
            build.outcome.append(f"restored version {restored.version.number} as version {draft.version.number + 1}")
        build.draft = draft

    return transact(
        open_store(dataset, storage), steps, describe_command("restore", version), RunOptions(progress=progress)
    )


@puts_storage_in_force
def tag(
    dataset: Location,
    name: str,
    version: VersionName | None = None,
    *,
    delete: bool = False,
    storage: StorageOptions | None = None,
    progress: bool = False,
) -> int:
    """Name a version, by default the current one, so that `clean` spares it. Returns its number.

    A tag never moves in passing: `delete` it first. Deleting a tag leaves its version to the next `clean`.
    """
    require(
        is_tag(name), "the tag", name, "up to 64 letters, digits, dots, - and _, but not a number, latest or current"
    )
    store, notify = open_store(dataset, storage), Notices(RunOptions(progress=progress))
    read_version(store, version)  # First, as a mistake must not upgrade the dataset.
    if delete:
        _remove_tag(read_tags(store), name)
    with open_destination(store, notify) as destination:
        # In format 1 there is no copy of the version, and a shardtts that wrote it would take no notice of a tag.
        while (seen := read_head(store)).format_version != FORMAT_VERSION:
            if refresh(destination, seen, upgraded(seen, store, destination, notify)):
                notify(UPGRADE_NOTICE)
        number = read_version(store, version).version.number
        while True:
            with locked(store, names.LOCK) as lock:
                tags = read_tags(store)
                tagged = _remove_tag(tags, name) if delete else _add_tag(tags, name, number)
                if lock.is_held():  # Or another command may have changed the tags since they were read.
                    destination.write(names.TAGS, [encode_tags(tags)])
                    return tagged


def _add_tag(tags: dict[str, int], name: str, number: int) -> int:
    if tags.setdefault(name, number) != number:
        raise UsageError(f"the tag {name} names version {tags[name]}; to move it, remove it first with --delete")
    return number


def _remove_tag(tags: dict[str, int], name: str) -> int:
    if name not in tags:
        raise unknown_name("tag", name, tags)
    return tags.pop(name)
