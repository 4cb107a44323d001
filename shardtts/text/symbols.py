"""Symbols to ids, by a frozen table."""

import unicodedata
from collections.abc import Iterable, Sequence


class SymbolTable:
    """A symbol's id is its position. One that occurs twice has its last, as in VITS and Coqui."""

    def __init__(self, symbols: Sequence[str]) -> None:
        self.ids = {symbol: position for position, symbol in enumerate(symbols)}

    def encode(self, symbols: Iterable[str]) -> tuple[list[int], list[str]]:
        """The ids of the known symbols, and each unknown symbol once."""
        ids: list[int] = []
        unknown: dict[str, None] = {}
        for symbol in symbols:
            if symbol in self.ids:
                ids.append(self.ids[symbol])
            else:
                unknown[symbol] = None
        return ids, list(unknown)


def between_blanks(ids: Sequence[int], blank_id: int) -> list[int]:
    """2n + 1 ids: a blank before, between and after."""
    result = [blank_id] * (2 * len(ids) + 1)
    result[1::2] = ids
    return result


def describe_character(character: str) -> str:
    """With code point and name, since many cannot be seen or told apart."""
    return f"{character!r} (U+{ord(character):04X} {unicodedata.name(character, 'unnamed')})"
