"""A field that needs transcripts is refused at once where there are none, before any model is loaded."""

from shardtts.building.plan.rows import RowSet
from shardtts.building.transaction import Build
from shardtts.errors import CorpusError, UsageError
from shardtts.fields.base import BASIC_INPUTS, FIELDS, SETTINGS_SUFFIX, Field, is_built_in
from shardtts.format.members import TEXT
from shardtts.reading.packed import Packed
from shardtts.recipes.graph import FieldGraph
from shardtts.recipes.recipe import Recipe
from shardtts.terminal import command_line


def require_listed_transcripts(graph: FieldGraph, rows: RowSet) -> None:
    needing = [name for name, code in graph.code.items() if _needs_transcript(code)]
    if needing and rows and not any(utterance.text.strip() for utterance in rows):
        raise CorpusError(
            f"{needing[0]} needs transcripts, and the corpus has none; if a column holds them, name it with "
            "--columns text=NAME, or else pack without that field"
        )


def has_transcripts(packed: Packed) -> bool:
    return bool(packed.column(f"{TEXT}.size")[packed.kept].any())


def require_transcripts(build: Build, recipe: Recipe, field: str) -> None:
    computed = map(recipe.field, _fields_to_compute(build, recipe, field))
    if not any(map(_needs_transcript, computed)) or has_transcripts(build.packed):
        return
    dataset = build.store.url()
    steps = [
        'write a changes.csv with the columns id and text, where the text is item["heard"].tobytes().decode() for '
        "each item of shardtts.Dataset",
        f"run `{command_line('edit', dataset, 'changes.csv')}`",
    ]
    if "heard" not in build.draft.fields:
        steps.insert(0, f"run `{command_line('extract_heard', dataset, '--heard.model', 'openai/whisper-small')}`")
    raise UsageError(
        f"{field} needs transcripts, and no utterance of {dataset} has one. "
        f"To make them from what is heard: {'; then '.join(steps)}"
    )


def _needs_transcript(code: Field) -> bool:
    """Only built-in fields are asked, as a user's class may have another use for the method's name."""
    return is_built_in(type(code)) and code.needs_transcript()


def _fields_to_compute(build: Build, recipe: Recipe, field: str) -> set[str]:
    """The field, and all that it rests on and the dataset does not store.

    Resolving the graph would tell the same, but that fetches and hashes the models' weights.
    """
    known = {*FIELDS, *recipe.configured} - BASIC_INPUTS.keys()  # Resolving reports any other name.
    unstored = known.difference(build.draft.stored_fields)
    found: set[str] = set()
    waiting = known & {field}
    while waiting:
        name = waiting.pop()
        found.add(name)
        inputs = {needed.removesuffix(SETTINGS_SUFFIX) for needed in recipe.field(name).inputs()}
        waiting |= (inputs & unstored) - found
    return found
