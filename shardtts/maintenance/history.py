"""Looking at a dataset's versions, naming one, and going back to one."""

from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from shardtts.building.commands.describing import describe_command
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
    """One version of a dataset, as `shardtts log` shows it.

    Attributes:
        number: Its number. The first version is 1.
        time: When it was committed, in UTC. None for a dataset that was packed before there were versions.
        command: The command that made it, for people to read.
        utterances: How many utterances it has, without the removed ones.
        hours: How long they last together, in hours.
        changes: How it differs from the version before it, in a phrase for each change.
        tags: The tags that name it.
    """

    number: int
    time: datetime | None
    command: str
    utterances: int
    hours: float
    changes: tuple[str, ...]
    tags: tuple[str, ...]


@puts_storage_in_force
def versions(dataset: Location, *, storage: StorageOptions | None = None) -> list[Version]:
    """List the versions of a dataset that are kept and can be opened.

    Args:
        dataset: The folder or URL of a packed dataset.
        storage: How URLs are read. None means the usual `StorageOptions`.

    Returns:
        The versions, from the oldest to the current one.
    """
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
    """Go back to an earlier version of a dataset, by committing a new one that is equal to it.

    It needs no corpus and writes no tar. The versions in between are kept, so a restore can be undone too.

    Args:
        dataset: The folder or URL of a packed dataset.
        version: The number or the tag of the version to go back to.
        storage: How URLs are read and written. None means the usual `StorageOptions`.
        progress: Print notices as they come.

    Returns:
        The new version's number and counts. Its notices tell of anything that the version before it had and this one
        has not.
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
    """Give a version of a dataset a name, by which it can be opened and which protects it from `shardtts clean`.

    A tag never moves by itself. To put it on another version, delete it first.

    Args:
        dataset: The folder or URL of a packed dataset.
        name: Up to 64 letters, digits, dots, hyphens and underscores, such as "paper" or "v1.2". It cannot be a
            number, "latest" or "current".
        version: The number or another tag of the version to name. None means the current one.
        delete: Remove the tag instead. Its version stays until the next `shardtts clean`.
        storage: How URLs are read and written. None means the usual `StorageOptions`.
        progress: Print notices as they come.

    Returns:
        The number of the version that the tag names, or that it named before it was deleted.
    """
    require(
        is_tag(name), "the tag", name, "up to 64 letters, digits, dots, - and _, but not a number, latest or current"
    )
    store, notify = open_store(dataset, storage), Notices(RunOptions(progress=progress))
    read_version(store, version)  # First, as a mistake must not upgrade the dataset.
    if delete:
        _remove_tag(read_tags(store), name)  # Only to refuse an unknown one. Nothing is written yet.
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
