"""Pieces of Markdown that GitHub and the site show alike."""

import re
import textwrap
from collections.abc import Iterable, Sequence

_WIDTH = 120
_NO_BREAK_SPACE = "\u00a0"

_CODE_SPAN = re.compile(r"(`[^`]+`)")
# A flag. One that sets a recipe key is followed by its value, as in --mel.bands 100.
_FLAG = re.compile(r"(?<![\w-])--\w+(?:(?:\.\w+)+ \S*\w|=\w+)?")
# What Markdown would take for emphasis or for HTML. An underscore inside a word is safe.
_MARKUP = re.compile(r"\*|<(?=[a-zA-Z/])|(?<!\w)_|_(?!\w)")
# At the start of a line, these words would begin a list, a quotation or a heading.
_SPACE_BEFORE_A_MARKER = re.compile(r" (?=(?:\d+[.)]|[-+*=#]+)(?: |$)|>)")


def prose(text: str) -> str:
    """A docstring's text as Markdown. Its code spans stay, flags become code, and all else is taken literally."""
    parts = _CODE_SPAN.split(text)
    parts[::2] = [_FLAG.sub(lambda flag: code(flag[0]), part) for part in parts[::2]]
    parts = _CODE_SPAN.split("".join(parts))
    parts[::2] = [_MARKUP.sub(r"\\\g<0>", part) for part in parts[::2]]
    return "".join(parts)


def code(text: str) -> str:
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def codes(texts: Iterable[str]) -> str:
    return ", ".join(map(code, texts))


def link(text: str, to_heading: str, page: str = "") -> str:
    anchor = re.sub(r"[^\w -]", "", to_heading).lower().replace(" ", "-")
    return f"[{text}]({page}#{anchor})"


def heading(level: int, text: str) -> str:
    return f"{'#' * level} {text}"


def paragraph(text: str) -> str:
    return _wrapped(text, indent="  " if text.startswith("- ") else "")


def paragraphs(docstring_paragraphs: Iterable[str]) -> list[str]:
    return [paragraph(prose(text)) for text in docstring_paragraphs]


def bullets(items: Iterable[str]) -> str:
    return "\n".join(_wrapped(f"- {item}", indent="  ") for item in items)


def entry(name: str, details: Iterable[str], explanation: str) -> str:
    """The item of a list for a flag, parameter, attribute or key. `details` are such as its type and default."""
    shown = "; ".join(filter(None, details))
    return f"**{code(name)}**" + (f" ({shown})" if shown else "") + f": {prose(explanation)}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def code_block(language: str, lines: Iterable[str]) -> str:
    return "\n".join([f"```{language}", *lines, "```"])


def _wrapped(text: str, indent: str) -> str:
    unbreakable = _SPACE_BEFORE_A_MARKER.sub(_NO_BREAK_SPACE, text)
    unbreakable = _CODE_SPAN.sub(lambda span: span[0].replace(" ", _NO_BREAK_SPACE), unbreakable)
    lines = textwrap.fill(unbreakable, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    return lines.replace(_NO_BREAK_SPACE, " ")
