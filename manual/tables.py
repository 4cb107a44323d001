"""The keys of a recipe's table, which the pages on recipes and on fields both list."""

import dataclasses
from collections.abc import Iterator

from manual.explanations import Setting, docstring_of, settings_of
from manual.markdown import bullets, code, entry, heading, paragraphs
from manual.spelling import default_of, toml_type, toml_value
from shardtts.recipes.recipe import DEFAULT_RECIPE

ABOUT_DEFAULTS = (
    f"A default holds where the recipe sets nothing. Your own recipe starts from {code(DEFAULT_RECIPE)} unless it "
    f"names another `base`, so the values that {code(DEFAULT_RECIPE)} sets are given too. A default of `None` means "
    "that the key is not set."
)

_LONGEST_LIST_SHOWN = 10


def table_blocks(cls: type, name: str, in_default_recipe: object = None) -> Iterator[str]:
    """All but the heading of the table `[name]`, and then the tables within it.

    `in_default_recipe` is the instance of `cls` that the default recipe has, if it has one.
    """
    title = f"[{name}] ({cls.__name__})"
    yield from paragraphs(docstring_of(cls, title).paragraphs)
    settings = settings_of(cls, title)
    tables = [setting for setting in settings if dataclasses.is_dataclass(setting.hint)]
    yield bullets(_key_entry(name, setting, in_default_recipe) for setting in settings if setting not in tables)
    for inner in tables:
        yield heading(3, code(f"[{name}.{inner.name}]"))
        yield from table_blocks(inner.hint, f"{name}.{inner.name}", getattr(in_default_recipe, inner.name, None))


def _key_entry(table: str, setting: Setting, in_default_recipe: object) -> str:
    details = [toml_type(setting.hint)]
    if setting.default is dataclasses.MISSING:
        details.append("required")
    else:
        details.append(default_of(setting.name, toml_value(setting.default)))
    value = getattr(in_default_recipe, setting.name, setting.default)
    if value != setting.default:
        is_long = isinstance(value, tuple) and len(value) > _LONGEST_LIST_SHOWN
        shown = f"a list of {len(value)}" if is_long else code(toml_value(value))
        details.append(f"{shown} in {code(DEFAULT_RECIPE)}")
    return entry(f"{table}.{setting.name}", details, setting.explanation)
