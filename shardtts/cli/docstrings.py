"""Reads the Google-style docstrings from which the help and the reference are made.

fire has a parser too, but it drops what follows a colon on an entry's later lines, such as the rest of `cuda:0`.
"""

import inspect
import re
import textwrap
from typing import NamedTuple

_SECTION_TITLE = re.compile(r"^([A-Z][a-z]+):\n", re.MULTILINE)
_PARAGRAPH_BREAK = re.compile(r"\n\n|\n(?=- )")  # Each item of a list counts as a paragraph.
_ENTRY_NAME = re.compile(r"^(\*{0,2}\w+): ", re.MULTILINE)
_KNOWN_SECTIONS = {"Args", "Attributes", "Returns", "Raises", "Example"}


class Docstring(NamedTuple):
    paragraphs: list[str]  # Those before the first section, each as one line. The first is the summary.
    args: dict[str, str]  # `*args` and `**keywords` keep their stars.
    attributes: dict[str, str]
    returns: str
    raises: dict[str, str]
    examples: list[str]  # The lines under `Example:`.


def parse_docstring(documented: object) -> Docstring:
    introduction, sections = _split_at(_SECTION_TITLE, inspect.getdoc(documented) or "")
    assert sections.keys() <= _KNOWN_SECTIONS, f"{documented} has a section that would not be shown: {list(sections)}"
    return Docstring(
        paragraphs=[_as_one_line(paragraph) for paragraph in _PARAGRAPH_BREAK.split(introduction.strip())],
        args=_entries(sections.get("Args", "")),
        attributes=_entries(sections.get("Attributes", "")),
        returns=_as_one_line(sections.get("Returns", "")),
        raises=_entries(sections.get("Raises", "")),
        examples=textwrap.dedent(sections.get("Example", "")).strip().splitlines(),
    )


def _entries(section: str) -> dict[str, str]:
    _, entries = _split_at(_ENTRY_NAME, textwrap.dedent(section))
    return {name: _as_one_line(text) for name, text in entries.items()}


def _split_at(heading: re.Pattern[str], text: str) -> tuple[str, dict[str, str]]:
    """What comes before the first heading, and the text under each heading by its name."""
    before, *names_and_texts = heading.split(text)
    return before, dict(zip(names_and_texts[::2], names_and_texts[1::2], strict=True))


def _as_one_line(text: str) -> str:
    return " ".join(text.split())
