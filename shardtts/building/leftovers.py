"""Files that the manifest no longer refers to. A running training job may still read them, so builds leave them."""

from contextlib import suppress

import numpy as np

from shardtts.building.output.destination import content_files
from shardtts.building.output.scratch import scratch_folders
from shardtts.errors import DamageError, Error, MissingFileError
from shardtts.format import names
from shardtts.format.manifest import Manifest, read_manifest
from shardtts.format.table import Table
from shardtts.progress import format_bytes
from shardtts.storage import LocalStore, Store


def find_leftovers(store: Store, manifest: Manifest) -> dict[str, int]:
    """Their sizes by name. Only files whose names shardtts made can be among them."""
    referenced = manifest.file_sizes().keys()
    in_use = {*referenced, *map(names.index_name, referenced)}
    found = sorted(content_files(store).items())
    # A codebook outlives its layer, so that units keep their ids when they are extracted again.
    return {name: size for name, size in found if name not in in_use and not name.endswith(".npy")}


def leftovers_notice(store: Store, manifest: Manifest) -> list[str]:
    sizes = [size for name, size in find_leftovers(store, manifest).items() if name.endswith(".tar")]
    if not sizes:
        return []
    return [
        f"{len(sizes):,} superseded tars ({format_bytes(sum(sizes))}) are left, and a reader that globs would pick "
        "them up; `shardtts clean` removes them, and `shardtts info --urls SPLIT` lists the current ones"
    ]


def count_gone(before: Table, after: Table) -> int:
    """How many utterances of one dataset another lacks."""
    return int(np.count_nonzero(~np.isin(before["id.sorted_hashes"], after["id.sorted_hashes"])))


def losses_notice(store: Store, previous: Manifest, manifest: Manifest) -> list[str]:
    """What the earlier dataset had and this one has not. Dropped layers are named where they are dropped."""
    notices = []
    if fields := previous.fields.keys() - manifest.fields.keys() - previous.layers.keys():
        notices.append(f"the earlier dataset also had {', '.join(sorted(fields))}")
    for name in sorted(previous.vocabularies.keys() & manifest.vocabularies.keys()):
        earlier = previous.vocabularies[name].symbols
        if manifest.vocabularies[name].symbols[: len(earlier)] != earlier:
            notices.append(f"the ids of {name} are not those of the earlier dataset")
    with suppress(DamageError, MissingFileError):
        if previous.table != manifest.table and (
            gone := count_gone(Table(store, previous.table), Table(store, manifest.table))
        ):
            notices.append(f"{gone:,} of the earlier dataset's {previous.utterances:,} utterances are not in this one")
    return notices


def delete_leftovers(store: Store) -> dict[str, int]:
    if isinstance(store, LocalStore) and (folders := scratch_folders(store.root, in_use=True)):
        raise Error(
            f"a build is running in {store.url()}, and its new files would be deleted; wait for it to end, "
            f"or if it was killed on another machine, delete its {folders[0].name}"
        )
    leftovers = find_leftovers(store, read_manifest(store))
    for name in leftovers:  # Sorted, so an index goes before its tar and never vouches for a missing one.
        store.delete(name)
    return leftovers
