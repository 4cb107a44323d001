"""The commands that look at a dataset's versions, name one, go back to one, and delete the old ones."""

import sys


def log(dataset: str, *, version: str | None = None) -> None:
    """List a dataset's versions, and what each one changed.

    Every command that changes a dataset makes a new version. The newest comes first, with its time and its command.

    Args:
        dataset: The folder or URL of a packed dataset.
        version: List only this version, given as its number or a tag.

    Example:
        shardtts log shards
    """
    from shardtts.cli.summary import describe_version
    from shardtts.format.versions import read_version
    from shardtts.maintenance.history import versions
    from shardtts.storage import open_store

    chosen = None if version is None else read_version(open_store(dataset), version).version.number
    for each in reversed(versions(dataset)):
        if chosen in (None, each.number):
            print(describe_version(each))


def restore(dataset: str, version: str) -> None:
    """Go back to an earlier version, by making a new one that is equal to it.

    It needs no corpus and writes no tar. The versions in between are kept, so a restore can be undone too.

    Args:
        dataset: The folder or URL of a packed dataset.
        version: The version to go back to, as the number that log shows, or a tag.

    Example:
        shardtts restore shards 2
    """
    from shardtts.maintenance import history

    history.restore(dataset, version, progress=True)


def tag(dataset: str, name: str, *, version: str | None = None, delete: bool = False) -> None:
    """Name a version, so that clean spares it and --version finds it.

    Args:
        dataset: The folder or URL of a packed dataset.
        name: The tag, such as paper or v1.2. It may have letters, digits, dots, - and _.
        version: The version to name, as its number or another tag. By default the current one.
        delete: Remove the tag instead. Its version stays until the next clean.

    Example:
        shardtts tag shards paper --version 2
        shardtts tag shards paper --delete
    """
    from shardtts.maintenance import history

    number = history.tag(dataset, name, version, delete=delete, progress=True)
    print(f"version {number} is {'no longer ' if delete else ''}tagged {name}")


def clean(dataset: str, *, delete: bool = False) -> None:
    """List or delete the files that only old versions need.

    It spares the current version and those with a tag. Once the files are deleted, the other versions cannot be
    restored, and training jobs that read one of them will fail.

    Args:
        dataset: The folder or URL of a packed dataset.
        delete: Delete the files instead of only listing them.

    Example:
        shardtts clean shards    # only lists the files
        shardtts clean shards --delete
    """
    from shardtts.maintenance.clean import Cleaning, clean_up, plan_cleaning
    from shardtts.progress import format_bytes
    from shardtts.storage import open_store
    from shardtts.terminal import command_line, counted, printable

    store = open_store(dataset)

    def announce(cleaning: Cleaning) -> None:
        for name in cleaning.files:
            print(printable(store.url(name)), flush=True)
        for loss in cleaning.losses:
            print(f"{'going' if delete else 'would go'} for good: {loss}", file=sys.stderr, flush=True)

    if delete:
        cleaning = clean_up(store, announce)
    else:
        cleaning = plan_cleaning(store)
        announce(cleaning)
    amount = f"{counted(len(cleaning.files), 'file')} ({format_bytes(sum(cleaning.files.values()))})"
    if not cleaning.files:
        print("nothing to delete", file=sys.stderr)
    elif delete:
        print(f"deleted {amount}", file=sys.stderr)
    else:
        print(f"to delete these {amount}: {command_line('clean', store.url(), '--delete')}", file=sys.stderr)
