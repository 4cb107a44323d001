"""Tags for what is heard and is no word, such as [laughter], <sad> and <|breath|>."""

import functools
import re

_NAME = r"[^\W\d_][\w-]{0,29}(?: [\w-]{1,29}){0,2}"  # Up to three words. More is an aside, which is spoken.
_BRACKETED = (rf"(?<!\[)\[{_NAME}\]", rf"</?{_NAME}/?>", rf"<\|{_NAME}\|>")


def split_at_tags(text: str, known: tuple[str, ...]) -> list[str]:
    """Text and tags in turn, with text, which may be empty, at both ends. `known` are tags in any other spelling."""
    return _pattern(known).split(text)


def is_tag(symbol: str, known: tuple[str, ...]) -> bool:
    return _pattern(known).fullmatch(symbol) is not None


@functools.cache
def _pattern(known: tuple[str, ...]) -> re.Pattern[str]:
    literal = map(re.escape, sorted(known, key=len, reverse=True))
    return re.compile(f"({'|'.join([*literal, *_BRACKETED])})")
