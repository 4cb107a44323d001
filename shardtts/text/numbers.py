"""English numbers and money, spelt out the way Tacotron's text front end does, oddities included."""

import functools
import re
from typing import Any

from shardtts.errors import Rejected
from shardtts.reasons import Kind

_DIGIT = re.compile("[0-9]")


def spell_numbers(text: str) -> str:
    if not _DIGIT.search(text):
        return text
    text = re.sub(r"[0-9][0-9,]+[0-9]", lambda match: match[0].replace(",", ""), text)
    text = re.sub(r"£([0-9,]*[0-9])", r"\1 pounds", text)
    text = re.sub(r"\$([0-9.,]*[0-9])", lambda match: _dollars(match[1].replace(",", "")), text)
    text = re.sub(r"([0-9]+)\.([0-9]+)", r"\1 point \2", text)
    text = re.sub(r"[0-9]+(?:st|nd|rd|th)", lambda match: _words(match[0]), text)
    return re.sub(r"[0-9]+", lambda match: _integer(match[0]), text)


def _dollars(amount: str) -> str:
    """What follows the point is read as a whole number, so $1.5 has five cents."""
    parts = amount.split(".")
    if len(parts) > 2:
        return f"{amount} dollars"
    counts = zip((part.lstrip("0") for part in parts), ("dollar", "cent"), strict=False)
    spelt = [f"1 {unit}" if count == "1" else f"{count} {unit}s" for count, unit in counts if count]
    return ", ".join(spelt) or "zero dollars"


def _integer(digits: str) -> str:
    digits = digits.lstrip("0") or "0"
    if len(digits) != 4 or not 1000 < (year := int(digits)) < 3000:
        return _words(digits, andword="")
    if 2000 <= year < 2010:
        return f"two thousand {_words(digits[3])}" if year > 2000 else "two thousand"
    if year % 100 == 0:
        return f"{_words(digits[:2])} hundred"
    return _words(digits, andword="", zero="oh", group=2).replace(", ", " ")


def _words(digits: str, **style: Any) -> str:
    if len(digits) > 36:
        raise Rejected.because(Kind.UNSPEAKABLE_NUMBER, f"it has {len(digits)} digits")
    return str(_engine().number_to_words(digits, **style))


@functools.cache
def _engine() -> Any:
    import inflect  # That takes seconds, so text without digits never does it.

    return inflect.engine()
