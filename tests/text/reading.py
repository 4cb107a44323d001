"""Reads a transcript with a recipe's front end, and keeps the warnings."""

import functools
from typing import NamedTuple

from shardtts.recipes.recipe import load_recipe


class Reading(NamedTuple):
    symbols: list[str]
    warnings: list

    @property
    def text(self):
        return "".join(self.symbols)

    def named(self, kind):
        """The characters that warnings of this kind name."""
        return {symbol for warning in self.warnings if warning.kind == kind for symbol in warning.values["symbols"]}

    @property
    def kinds(self):
        return {warning.kind for warning in self.warnings}


@functools.cache
def front_end(recipe, **settings):
    overrides = {f"tokens.{key}": value for key, value in settings.items()}
    return load_recipe(recipe, fields=["tokens"], overrides=overrides).field("tokens")


def read(text, language="und", recipe="vits", **settings):
    warnings = []
    return Reading(front_end(recipe, **settings).spell(text, language, warnings.append), warnings)
