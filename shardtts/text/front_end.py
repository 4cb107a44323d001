"""From a transcript to symbols: cleaners, then a phonemizer."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from shardtts.errors import Rejected, UsageError, unknown_name
from shardtts.text import espeak
from shardtts.text.arpabet import english_words
from shardtts.text.cleaners import CLEANERS, ENGLISH_ONLY, clean
from shardtts.text.imported import import_function, is_import_path
from shardtts.text.mandarin import mandarin_words
from shardtts.text.words import Word, with_gaps

Warn = Callable[[str], None]

_BY_WORD = ("cmudict", "pinyin")
_PHONEMIZERS = ("none", "split", "espeak", *_BY_WORD)
_BRACES = re.compile(r"\{(.+?)\}")
# Stress marks are in no orthography. Other languages do write some IPA letters, such as ə and ɔ.
_IPA_MARK, _IPA_LETTER = re.compile("[ˈˌ]"), re.compile("[\u0250-\u02afː]")


@dataclass(frozen=True, kw_only=True)
class FrontEnd:
    cleaners: tuple[str, ...] = ()
    phonemizer: str = "none"
    phonemized: bool | Literal["detect"] = "detect"  # Whether a transcript is already eSpeak's output.
    language: str = "en-us"  # For utterances that name none.
    stress: bool = True
    punctuation: str = ';:,.!?¡¿—…"«»“”'
    word_gaps: bool = False
    braces: bool = False  # Whether {HH AY1} is a list of symbols.
    brace_prefix: str = ""

    @property
    def knows_words(self) -> bool:
        return self.phonemizer in _BY_WORD

    def import_paths(self) -> list[str]:
        return list(filter(is_import_path, (*self.cleaners, self.phonemizer)))

    def check_front_end(self) -> None:
        for name in self.cleaners:
            if name not in CLEANERS and not is_import_path(name):
                raise unknown_name("cleaner", name, CLEANERS)
        if self.phonemizer not in _PHONEMIZERS and not is_import_path(self.phonemizer):
            raise unknown_name("phonemizer", self.phonemizer, _PHONEMIZERS)
        if self.phonemizer == "espeak" and self.language != "en-us" and not espeak.find_voice(self.language):
            raise unknown_name("eSpeak language", self.language, espeak.espeak_languages())

    def spell(self, text: str, language: str, warn: Warn) -> list[str]:
        if not self.braces:
            return self._spell_plain(text, language, warn)
        symbols = []
        for is_inside, stretch in enumerate(_BRACES.split(text)):
            if is_inside % 2:
                symbols += [self.brace_prefix + symbol for symbol in stretch.split()]
            elif stretch:
                symbols += self._spell_plain(stretch, language, warn)
        return symbols

    def words(self, text: str, language: str, warn: Warn) -> list[Word]:
        if not self.knows_words:
            raise UsageError(f"words need tokens.phonemizer to be {' or '.join(_BY_WORD)}, not {self.phonemizer}")
        cleaned = self._clean(text, language, self.cleaners, warn)
        words = english_words(cleaned, warn) if self.phonemizer == "cmudict" else mandarin_words(cleaned)
        return with_gaps(words) if self.word_gaps else words

    def _spell_plain(self, text: str, language: str, warn: Warn) -> list[str]:
        if self.phonemized is True:
            return list(text) if self.phonemizer in ("none", "espeak") else text.split()
        if self.knows_words:
            return [phone for word in self.words(text, language, warn) for phone in word.phones]
        if self.phonemizer == "espeak":
            return list(self._speak(text, self._language(language), warn))
        cleaned = self._clean(text, language, self.cleaners, warn)
        if is_import_path(self.phonemizer):
            return list(import_function(self.phonemizer)(cleaned, self._language(language)))
        return cleaned.split() if self.phonemizer == "split" else list(cleaned)

    def _speak(self, text: str, language: str, warn: Warn) -> str:
        is_english = language.partition("-")[0] == "en"
        if self.phonemized == "detect" and (_IPA_MARK.search(text) or (is_english and _IPA_LETTER.search(text))):
            warn("the transcript is already phonemes, and was taken as it is")
            return text
        voice = espeak.find_voice(language)
        if voice is None:
            raise Rejected(f"unknown language: eSpeak has no voice {language!r}")
        cleaners = tuple(name for name in self.cleaners if is_english or name not in ENGLISH_ONLY)
        cleaned = self._clean(text, language, cleaners, warn)
        return espeak.phonemize(cleaned, voice, stress=self.stress, punctuation=self.punctuation)

    def _clean(self, text: str, language: str, cleaners: tuple[str, ...], warn: Warn) -> str:
        if "ascii" in cleaners and not text.isascii() and any(c.isalpha() and not c.isascii() for c in text):
            warn("letters were changed to ASCII, which suits English only")
        return clean(text, cleaners, self._language(language))

    def _language(self, language: str) -> str:
        """The utterance's, unless it names none. A bare `en` takes the recipe's accent."""
        code = language.lower().replace("_", "-")
        return self.language if code in ("und", self.language.partition("-")[0]) else code
