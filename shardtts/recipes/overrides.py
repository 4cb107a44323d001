"""Recipe keys from a command line. It imports this before it knows the command, so this imports nothing heavy."""

import tomllib
from collections.abc import Mapping
from typing import Any


class TypedOverrides(dict[str, Any]):
    """Overrides that remember how they were typed.

    Whether `2024` is a number or a folder depends on the setting, and a user's own settings are known only once the
    recipe has imported them. So pass this on to `load_recipe` as it is: a plain copy forgets the texts.
    """

    def __init__(self, texts: Mapping[str, str]) -> None:
        super().__init__({key: _toml_value(text) for key, text in texts.items()})
        self.texts = dict(texts)


def _toml_value(text: str) -> Any:
    """A number, boolean or list as a recipe file spells it; anything else is a string."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return {"True": True, "False": False}.get(text, text)
