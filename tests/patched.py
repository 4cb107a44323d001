"""A dataset with patches that a test states itself, so that readers are checked apart from the commands that edit."""

import numpy as np
from msgspec.structs import replace

from shardtts.building.plan.differences import find_differences
from shardtts.corpus.edit_rows import open_edit_rows
from shardtts.format.manifest import Patch
from shardtts.format.patches import HIDDEN, ROW, combined, label_entries, patch_columns
from shardtts.format.table import write_table
from shardtts.reading.packed import Packed


def with_patches(folder, *, removed=(), speakers=None, labels=None):
    """`speakers` go by id, and `labels` by name and id. The patches are written, and no version names them."""
    packed = Packed(folder)

    def patch(ids, entries):
        rows = np.concatenate([packed.rows_of([name]) for name in ids])
        table = write_table(folder / "patch", patch_columns(combined([{ROW: rows, **entries}])), None)
        (folder / "patch").replace(folder / table.path)
        return Patch(table, len(rows))

    patches = {f"label.{name}": patch(new, label_entries(list(new.values()))) for name, new in (labels or {}).items()}
    if removed:
        patches[HIDDEN] = patch(removed, {"is_gone": np.zeros(len(removed), np.uint8)})
    if speakers:
        numbers = [packed.manifest.speakers[name] for name in speakers.values()]
        patches["speaker"] = patch(speakers, {"speaker": np.array(numbers, np.int32)})
    return Packed.of(packed.store, replace(packed.manifest, patches=patches))


def differences(packed, source, *, clear=(), gone=(), encoding=None):
    """The differences, and the notices."""
    notices = []
    with open_edit_rows(source, encoding) as rows:
        return list(find_differences(packed, rows, clear, lambda name: name in gone, notices.append)), notices
