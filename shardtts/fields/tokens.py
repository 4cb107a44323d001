"""The `tokens` field."""

from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np

from shardtts.audio.stft import Stft
from shardtts.corpus.utterance import UNKNOWN_LANGUAGE
from shardtts.errors import Rejected, require, unknown_name
from shardtts.fields.base import Field, register_field
from shardtts.format.manifest import Vocabulary
from shardtts.format.members import Array
from shardtts.text import espeak
from shardtts.text.cleaners import CLEANERS, ENGLISH_ONLY, clean
from shardtts.text.symbols import SymbolTable, between_blanks, describe_character


@register_field("tokens")
class Tokens(Field):
    """(tokens,) int32: the transcript cleaned, phonemized if asked, and looked up one character at a time."""

    symbols: tuple[str, ...]
    pad: str
    blank: str = ""
    blanks: Literal["none", "between"] = "none"
    cleaners: tuple[str, ...] = ()
    phonemizer: Literal["none", "espeak"] = "none"
    language: str = "en-us"  # For utterances that name none.
    stress: bool = True
    punctuation: str = ';:,.!?¡¿—…"«»“”'
    unknown: Literal["reject", "drop"] = "reject"

    def check(self, sample_rate: int, stft: Stft) -> None:
        require(self.pad in self.symbols, "tokens.pad", self.pad, "one of tokens.symbols")
        if self.blanks != "none":
            require(self.blank in self.symbols, "tokens.blank", self.blank, "one of tokens.symbols")
        for name in self.cleaners:
            if name not in CLEANERS:
                raise unknown_name("cleaner", name, CLEANERS)
        if self.phonemizer == "espeak" and self.language not in espeak.espeak_languages():
            raise unknown_name("eSpeak language", self.language, espeak.espeak_languages())

    def environment(self) -> str | None:
        return f"eSpeak NG {espeak.espeak_version()}" if self.phonemizer == "espeak" else None

    def vocabulary(self) -> Vocabulary:
        ids = self._table.ids
        return Vocabulary(self.symbols, ids[self.pad], None if self.blanks == "none" else ids[self.blank])

    def compute(self, text: str, language: str, warn: Callable[[str], None]) -> Array:
        if not text.strip():
            raise Rejected("empty transcript")
        voice = self._voice(language) if self.phonemizer == "espeak" else None
        cleaners = [name for name in self.cleaners if not voice or voice.startswith("en") or name not in ENGLISH_ONLY]
        symbols = clean(text, cleaners)
        if "ascii" in cleaners and not text.isascii() and any(c.isalpha() and not c.isascii() for c in text):
            warn("letters were changed to ASCII, which suits English only")
        if voice:
            symbols = espeak.phonemize(symbols, voice, stress=self.stress, punctuation=self.punctuation)
        ids, unknown = self._table.encode(symbols)
        if unknown and self.unknown == "reject":
            raise Rejected(f"unknown symbol: {', '.join(map(describe_character, unknown))}")
        if all(self.symbols[symbol_id].isspace() for symbol_id in ids):
            raise Rejected(f"no tokens: nothing is left of {text[:60]!r}")
        for character in unknown:
            warn(f"unknown symbol {describe_character(character)} was dropped")
        return np.array(ids if self.blanks == "none" else between_blanks(ids, self._table.ids[self.blank]), np.int32)

    @cached_property
    def _table(self) -> SymbolTable:
        return SymbolTable(self.symbols)

    def _voice(self, language: str) -> str:
        """eSpeak's name for a language. A bare `en` takes the recipe's accent."""
        code = language.lower().replace("_", "-")
        if code in (UNKNOWN_LANGUAGE, self.language.partition("-")[0]):
            return self.language
        base = code.partition("-")[0]
        for voice in (code, base, f"{base}-{base}"):
            if voice in espeak.espeak_languages():
                return voice
        raise Rejected(f"unknown language: eSpeak has no voice {language!r}")
