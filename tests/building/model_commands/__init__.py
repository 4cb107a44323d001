"""The commands that the model-based test draws. To add one, write a `Command` and list it in `COMMANDS`."""

import tempfile

from tests.building.model import SETTINGS, clip_of
from tests.building.model_commands.editing import Edit, Purge, Remove, RemoveWhere, RenameSpeaker
from tests.building.model_commands.fields import AddField, Drop, Merge
from tests.building.model_commands.packing import Append, Pack, PackPart, Precompute, Update
from tests.building.model_commands.upkeep import Clean, CopyOnto, Mend, Restore, Tag, Untag

COMMANDS = {Pack: 4, PackPart: 1, Append: 4, Update: 5, Precompute: 1, AddField: 4, Merge: 2, Drop: 2}
COMMANDS |= {Edit: 6, RenameSpeaker: 2, Remove: 1, RemoveWhere: 1, Purge: 3}
COMMANDS |= {CopyOnto: 2, Restore: 2, Tag: 2, Untag: 1, Clean: 3, Mend: 2}
"""With how often each is drawn."""


def warm_up():
    """So that what commands import on first use is imported."""
    with tempfile.TemporaryDirectory() as folder:
        Pack({"a00": clip_of("a00")}, {name: values[0] for name, (_, values) in SETTINGS.items()}).run(folder)
