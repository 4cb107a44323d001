"""Every built-in field, with the keys of its table, in each way that it can be made."""

from collections.abc import Iterator

from manual.explanations import docstring_of
from manual.markdown import code, codes, heading, link, paragraph, prose, table
from manual.tables import ABOUT_DEFAULTS, table_blocks
from shardtts.fields.base import AUDIO, FIELDS, Field, is_built_in
from shardtts.fields.builtin.own_model import FromFactory
from shardtts.recipes.recipe import load_recipe, other_ways

_ABOUT_AUDIO = "The clip itself, as mono samples at the recipe's sample rate."
_FACTORY_TITLE = "Any field with `factory`"


def built_in_fields() -> dict[str, type[Field]]:
    return {name: cls for name, cls in sorted(FIELDS.items()) if is_built_in(cls)}


def blocks() -> Iterator[str]:
    yield heading(1, "Built-in fields")
    yield paragraph(
        "A field is one array that a dataset has for each utterance. Choose the fields with `--fields`, or with a "
        "recipe's key `fields`. A field's keys go into the recipe's table of the same name, and each is also a flag, "
        "such as `--mel.bands 100`. The guide [Fields](../fields.md) shows how to use them and how to write your own."
    )
    yield paragraph(ABOUT_DEFAULTS)
    summaries = {AUDIO: _ABOUT_AUDIO}
    for name, cls in built_in_fields().items():
        summaries[name] = docstring_of(cls, f"the field {name}").paragraphs[0]
    yield table(["Field", "What it holds"], [[link(code(name), name), prose(text)] for name, text in summaries.items()])

    yield heading(2, code(AUDIO))
    yield _ABOUT_AUDIO
    yield paragraph(
        "The value is (samples,) float32, from -1 to 1. Its keys are under [`[audio]`](recipe_keys.md#audio), as every "
        "other field is computed from its result."
    )
    in_default_recipe = load_recipe().configured
    for name, cls in built_in_fields().items():
        yield from _field_blocks(name, cls, in_default_recipe.get(name))

    yield heading(2, _FACTORY_TITLE)
    yield from table_blocks(FromFactory, "NAME")


def _field_blocks(name: str, cls: type[Field], in_default_recipe: Field | None) -> Iterator[str]:
    yield heading(2, code(name))
    yield from table_blocks(cls, name, in_default_recipe)
    if len(cls.scores) > 1:
        yield paragraph(f"The scores are {codes(cls.scores)}. [Scoring clips](../scores.md) explains each.")
    for key, way in other_ways(name).items():
        if way is not FromFactory:  # It is the same for every field, and has a section of its own.
            yield heading(3, f"{code(name)} with {code(key)}")
            yield from table_blocks(way, name)
