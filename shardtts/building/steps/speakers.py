"""The step that renames speakers, or makes one of several."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from shardtts.building.output.edit_log import rewritten_log
from shardtts.building.plan.recipes.matching import Given
from shardtts.building.steps.corrections import Refuse
from shardtts.building.steps.revise import Revisions, revise_rows
from shardtts.building.transaction import Build
from shardtts.errors import UsageError, unknown_name
from shardtts.format.edit_log import with_speakers
from shardtts.format.manifest import Edits
from shardtts.format.patches import SPEAKER


def rename_speakers(build: Build, new_names: Mapping[str, str], given: Given, refuse: Refuse) -> None:
    """A new name takes over the id, so a trained model keeps its voice. It holds for what corpora list later, too."""
    draft, packed = build.draft, build.packed
    new_names = _still_to_do(build, new_names)
    if not new_names:
        return
    revisions, numbers = Revisions(), packed.column(SPEAKER)
    speakers = dict(draft.speakers)
    for old, new in new_names.items():
        for row in np.flatnonzero(numbers == draft.speakers[old]).tolist():
            revisions.add(row, {SPEAKER: new})
        if new not in speakers:
            speakers = {new if name == old else name: number for name, number in speakers.items()}

    def renamed(name: str) -> str:
        return new_names.get(name, name)

    in_corpora = new_names | {listed: renamed(name) for listed, name in draft.edits.renamed_speakers.items()}
    edits = Edits(
        log=rewritten_log(build.destination, draft.edits.log, lambda edit: with_speakers(edit, renamed)),
        renamed_speakers={listed: name for listed, name in sorted(in_corpora.items()) if listed != name},
    )
    build.draft = replace(draft, speakers=speakers, edits=edits)
    revise_rows(build, revisions, given, refuse)


def _still_to_do(build: Build, new_names: Mapping[str, str]) -> dict[str, str]:
    """The renamings that have not been done yet, so that the same command can be run again."""
    draft = build.draft
    changing = {old: new for old, new in new_names.items() if old != new}
    if both := sorted(changing.keys() & changing.values()):
        raise UsageError(f"the speaker {both[0]!r} is both renamed and a new name; do that in two commands")
    for old, new in new_names.items():
        if old not in draft.speakers and draft.edits.renamed_speakers.get(old) != new:
            raise unknown_name("speaker", old, draft.speakers)
    return {old: new for old, new in changing.items() if old in draft.speakers}
