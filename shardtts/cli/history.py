"""The commands that look at a dataset's versions, name one, go back to one, and delete the old ones."""

import sys


def log(dataset: str, *, version: str | None = None) -> None:
    """List a dataset's versions, the newest first: when and by what each was made, and what changed.

    Args:
        dataset: A folder or URL.
        version: List only this one, given by number or tag.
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
        dataset: A folder or URL.
        version: Its number, as log shows it, or a tag.
    """
    from shardtts.maintenance import history

    history.restore(dataset, version, progress=True)


def tag(dataset: str, name: str, *, version: str | None = None, delete: bool = False) -> None:
    """Name a version, so that clean spares it and --version finds it.

    Args:
        dataset: A folder or URL.
        name: Letters, digits, dots, - and _, such as paper or v1.2.
        version: The one to name, by default the current one.
        delete: Remove the tag instead. Its version stays until the next clean.
    """
    from shardtts.maintenance import history

    number = history.tag(dataset, name, version, delete=delete, progress=True)
    print(f"version {number} is {'no longer ' if delete else ''}tagged {name}")


def clean(dataset: str, *, delete: bool = False) -> None:
    """List, or delete, the files that neither the current version nor a tagged one needs.

    The other versions then cannot be restored, and training jobs that read one of them will fail.

    Args:
        dataset: A folder or URL.
        delete: Delete them instead of only listing them.
    """
    from shardtts.maintenance.clean import Cleaning, clean_up, plan_cleaning
    from shardtts.progress import format_bytes
    from shardtts.storage import open_store
    from shardtts.terminal import command_line, printable

    store = open_store(dataset)

    def announce(cleaning: Cleaning) -> None:
        for name in cleaning.files:
            print(printable(store.url(name)), flush=True)
        for loss in cleaning.losses:
            print(f"{'going' if delete else 'would go'} for good: {loss}", file=sys.stderr, flush=True)

    if delete:
        cleaning = clean_up(store, announce)
    else:
        announce(cleaning := plan_cleaning(store))
    amount = f"{len(cleaning.files):,} files ({format_bytes(sum(cleaning.files.values()))})"
    if not cleaning.files:
        print("nothing to delete", file=sys.stderr)
    elif delete:
        print(f"deleted {amount}", file=sys.stderr)
    else:
        print(f"to delete these {amount}: {command_line('clean', store.url(), '--delete')}", file=sys.stderr)
