"""A transcript set among other text, as in "{speaker}: {text}"."""

import string
from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from shardtts.errors import UsageError, require

TEXT = "text"


class TextOrigin(Enum):
    TEMPLATE = auto()
    TRANSCRIPT = auto()
    VALUE = auto()  # Such as the speaker's name.


class TextStretch(NamedTuple):
    text: str
    origin: TextOrigin


class TextTemplate:
    """A name in braces is only ever looked up, and what it stands for is never read as a template."""

    def __init__(self, template: str) -> None:
        try:
            parts = list(string.Formatter().parse(template))
        except ValueError:
            raise UsageError(
                f"tokens.template is {template!r}; a brace that is meant as text is written twice"
            ) from None
        for _, name, form, conversion in parts:
            is_plain = name is None or (name != "" and not form and not conversion and set(name).isdisjoint(".["))
            require(is_plain, "tokens.template", template, "text with plain names in braces, such as {speaker}")
        self._parts = [(literal, name) for literal, name, _, _ in parts]
        self.names = tuple(dict.fromkeys(name for _, name in self._parts if name))
        require(TEXT in self.names, "tokens.template", template, "text that has {text} in it")

    def fill(self, values: Mapping[str, object]) -> list[TextStretch]:
        stretches = []
        for literal, name in self._parts:
            if literal:
                stretches.append(TextStretch(literal, TextOrigin.TEMPLATE))
            if name:
                origin = TextOrigin.TRANSCRIPT if name == TEXT else TextOrigin.VALUE
                stretches.append(TextStretch(str(values[name]), origin))
        return stretches
