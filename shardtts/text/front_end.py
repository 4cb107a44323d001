"""From a transcript to symbols: cleaners, then a phonemizer."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from shardtts.errors import Rejected, UsageError, require, unknown_name
from shardtts.reasons import Kind, Reason, Warn
from shardtts.text import espeak, piper
from shardtts.text.arpabet import english_words
from shardtts.text.cleaners import ENGLISH_ONLY, check_cleaners, clean
from shardtts.text.f5 import f5_symbols
from shardtts.text.imported import import_function, is_import_path
from shardtts.text.mandarin import mandarin_words
from shardtts.text.spoken import UNDETERMINED, base_language
from shardtts.text.words import Word, with_gaps

UNAVAILABLE = "unavailable"  # As a phonemizer: the trainer has a front end that shardtts lacks.

_BY_WORD = ("cmudict", "pinyin")
_PHONEMIZERS = ("none", "split", "espeak", "piper", "f5", *_BY_WORD)
_BRACES = re.compile(r"\{(.+?)\}")
_STRESS_MARK, _IPA_CHARACTER = re.compile("[ˈˌ]"), re.compile("[\u0250-\u02afˈˌː]")
_MIN_IPA_SHARE = 0.1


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
    vowel_clusters: tuple[str, ...] = ()  # For Piper: runs of phonemes that are one symbol.

    @property
    def knows_words(self) -> bool:
        return self.phonemizer in _BY_WORD

    @property
    def speaks_ipa(self) -> bool:
        return self.phonemizer in ("espeak", "piper")

    @property
    def depends_on_language(self) -> bool:
        return self.speaks_ipa or is_import_path(self.phonemizer) or "replace_symbols" in self.cleaners

    def is_own_language(self, language: str) -> bool:
        """Whether an utterance's is the recipe's, in whatever accent."""
        return base_language(language) in (UNDETERMINED, base_language(self.language))

    def import_paths(self) -> list[str]:
        return list(filter(is_import_path, (*self.cleaners, self.phonemizer)))

    def check_front_end(self) -> None:
        if self.phonemizer == UNAVAILABLE:
            raise UsageError(
                "this recipe makes no tokens, as shardtts lacks its trainer's front end; give the trainer the text, "
                "or choose tokens.phonemizer, tokens.cleaners and tokens.symbols yourself"
            )
        check_cleaners(self.cleaners)
        if self.phonemizer not in _PHONEMIZERS and not is_import_path(self.phonemizer):
            raise unknown_name("phonemizer", self.phonemizer, _PHONEMIZERS)
        if self.phonemizer == "espeak" and self.language != "en-us" and not espeak.find_voice(_code(self.language)):
            raise unknown_name("eSpeak language", self.language, espeak.espeak_languages())
        if self.phonemizer == "piper":
            require(not self.braces, "tokens.braces", self.braces, "false with the phonemizer piper")
            rule = "a voice of Piper's eSpeak, such as en-us or de"
            require(piper.has_voice(self.language), "tokens.language", self.language, rule)

    def sentences(self, text: str, language: str, warn: Warn) -> list[list[str]]:
        """The symbols of each stretch that gets its own beginning and end. Only Piper makes more than one."""
        if self.phonemizer != "piper":
            return [self.spell(text, language, warn)]
        language = self._language(language)
        if self.phonemized is True or self._detects_phonemes(text, language, warn):
            return [list(unicodedata.normalize("NFD", text))]
        voice = self.language if self.is_own_language(language) else _found(piper.find_voice(language), language, warn)
        return piper.sentences(self._clean_for_espeak(text, language, warn), voice, self.vowel_clusters)

    def spell(self, text: str, language: str, warn: Warn) -> list[str]:
        if self.phonemizer == "piper":
            return [symbol for sentence in self.sentences(text, language, warn) for symbol in sentence]
        if not self.braces:
            return self._spell_plain(text, language, warn)
        symbols = []
        for position, stretch in enumerate(_BRACES.split(text)):
            if position % 2:  # Every other stretch is inside braces.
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
            return list(text) if self.phonemizer in ("none", "espeak", "f5") else text.split()
        if self.knows_words:
            return [phone for word in self.words(text, language, warn) for phone in word.phones]
        if self.phonemizer == "espeak":
            return list(self._speak(text, self._language(language), warn))
        cleaned = self._clean(text, language, self.cleaners, warn)
        if is_import_path(self.phonemizer):
            return list(import_function(self.phonemizer)(cleaned, self._language(language)))
        if self.phonemizer == "f5":
            return f5_symbols(cleaned)
        return cleaned.split() if self.phonemizer == "split" else list(cleaned)

    def _speak(self, text: str, language: str, warn: Warn) -> str:
        if self._detects_phonemes(text, language, warn):
            return text
        voice = _found(espeak.find_voice(language), language, warn)
        cleaned = self._clean_for_espeak(text, language, warn)
        return espeak.phonemize(cleaned, voice, stress=self.stress, punctuation=self.punctuation)

    def _detects_phonemes(self, text: str, language: str, warn: Warn) -> bool:
        if self.phonemized != "detect" or not looks_like_ipa(text, is_english=_base(language) == "en"):
            return False
        warn(Reason(Kind.ALREADY_PHONEMES, "the transcript is already phonemes, and was taken as it is"))
        return True

    def _clean_for_espeak(self, text: str, language: str, warn: Warn) -> str:
        cleaners = tuple(name for name in self.cleaners if _base(language) == "en" or name not in ENGLISH_ONLY)
        return self._clean(text, language, cleaners, warn)

    def _clean(self, text: str, language: str, cleaners: tuple[str, ...], warn: Warn) -> str:
        if "ascii" in cleaners and not text.isascii() and any(c.isalpha() and not c.isascii() for c in text):
            warn(Reason(Kind.CHANGED_TO_ASCII, "letters were changed to ASCII, which suits English only"))
        return clean(text, cleaners, self._language(language))

    def _language(self, language: str) -> str:
        """The utterance's, unless it names none. A bare `en` takes the recipe's accent."""
        code, own = _code(language), _code(self.language)
        return own if code in ("und", _base(own)) else code


def _found(voice: str | None, language: str, warn: Warn) -> str:
    if voice is None:
        raise Rejected.because(Kind.UNKNOWN_LANGUAGE, f"eSpeak has no voice {language!r}")
    if "-" in language and voice != language:
        warn(Reason(Kind.OTHER_VOICE, f"eSpeak has no voice {language}, and used {voice}"))
    return voice


def _base(language: str) -> str:
    return _code(language).partition("-")[0]


def _code(language: str) -> str:
    return language.lower().replace("_", "-")


def looks_like_ipa(text: str, is_english: bool) -> bool:
    """Stress marks are in no orthography, but other languages write some IPA letters, and prose may quote one."""
    if text.isascii() or not (is_english or _STRESS_MARK.search(text)):
        return False
    return len(_IPA_CHARACTER.findall(text)) >= max(1, _MIN_IPA_SHARE * sum(map(str.isalpha, text)))
