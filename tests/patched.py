"""A dataset with patches, and what an edit would change in one."""

import shutil

from shardtts.building.plan.edits.differences import find_differences
from shardtts.corpus.edits.source import open_edit_rows
from shardtts.reading.packed import Packed
from tests.edited import edit


def edited_copy(dataset, folder, *, removed=(), speakers=None, labels=None):
    """`speakers` go by id, and `labels` by name and id. None clears a label."""
    copy = shutil.copytree(dataset, folder / "edited")
    for name, new in (labels or {}).items():
        rows = [{"id": key, f"label.{name}": label} for key, label in new.items()]
        edit(copy, rows, clear=[name] if name in Packed(copy).label_names else [])
    edit(copy, [{"id": key, "speaker": speaker} for key, speaker in (speakers or {}).items()])
    edit(copy, [{"id": key, "remove": True} for key in removed])
    return Packed(copy)


def differences(packed, source, *, clear=(), gone=(), encoding=None):
    """The differences, and the notices."""
    notices = []
    with open_edit_rows(source, encoding) as rows:
        return list(find_differences(packed, rows, clear, lambda name: name in gone, notices.append)), notices
