"""The keys of a recipe: those at its top, those of the shared tables, and where to find those of the fields."""

from collections.abc import Iterator

from manual.markdown import bullets, code, codes, entry, heading, link, paragraph, table
from manual.pages.fields import built_in_fields
from manual.tables import ABOUT_DEFAULTS, table_blocks
from shardtts.fields.settings import dotted_keys
from shardtts.recipes.recipe import DEFAULT_RECIPE, SHARED_TABLES, load_recipe

# No class holds these: they are used up while a recipe's files are read.
_TOP_LEVEL_ENTRIES = (
    entry(
        "base",
        ["text"],
        'The recipe that this one changes: a built-in name, a TOML file, a trainer\'s config, or "none" to start from '
        f"the defaults. Without it, that is `{DEFAULT_RECIPE}`, or the recipe of the dataset that the command changes.",
    ),
    entry("fields", ["list of texts"], "The fields to pack. Without it, they are those of `base`."),
    entry(
        "imports",
        ["list of texts"],
        "Python modules to import first, which register your own fields. They may be beside the recipe's file.",
    ),
)


def blocks() -> Iterator[str]:
    yield heading(1, "Recipe keys")
    yield paragraph(
        "A recipe is a TOML file that says which fields a dataset has, and how each is computed. This page writes the "
        "key `sample_rate` of the table `[audio]` as `audio.sample_rate`. That is also its name as a flag, as in "
        '`--audio.sample_rate 16000`, and in Python, as in `overrides={"audio.sample_rate": 16000}`. The guide '
        "[Recipes](../recipes.md) lists the built-in recipes, and shows how to write one."
    )
    yield paragraph(ABOUT_DEFAULTS)

    yield heading(2, "Keys before the first table")
    yield bullets(_TOP_LEVEL_ENTRIES)

    default_recipe = load_recipe()
    for name, cls in SHARED_TABLES.items():
        yield heading(2, code(f"[{name}]"))
        yield from table_blocks(cls, name, getattr(default_recipe, name))

    yield heading(2, "The tables of fields")
    yield paragraph(
        "Each field has a table of its own name. [Built-in fields](fields.md) explains these keys, and those that make "
        "a field in another way, such as `tokens.tokenizer`, `codes.clusters` and `factory`."
    )
    yield table(["Table", "Keys"], _field_rows())


def _field_rows() -> Iterator[list[str]]:
    for name, cls in built_in_fields().items():
        keys = sorted(key.removeprefix(f"{name}.") for key in dotted_keys(cls, name))
        if keys:
            yield [link(code(f"[{name}]"), name, "fields.md"), codes(keys)]
