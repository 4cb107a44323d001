"""Where the heard words differ from the written ones, either the recogniser or the reader has erred.

A recogniser that errs writes something that sounds alike, and it is unsure of it, or writes no real word. A reader who
errs says another real word, which the recogniser is sure of.
"""

import re

from shardtts.segmenting.likeness import abbreviates, likeness
from shardtts.segmenting.words import Heard, Text, word_key
from shardtts.text.arpabet import is_in_dictionary
from shardtts.text.languages import ENGLISH

_SURE = 0.9
_LEAST_LIKENESS, _LEAST_OF_A_WORD = 0.55, 0.45
_SPELLING_LIKENESS = 0.85  # Without a dictionary, this much is taken for another spelling of the same word.
_LONGEST_ABBREVIATION = 5
_WITHOUT_VOWEL = re.compile("[b-df-hj-np-tv-xz]+", re.IGNORECASE)
_SAME_WHEN_UNSTRESSED = ({"an", "and", "in"}, {"at", "it"})


class Judge:
    def __init__(self, heard: Heard, text: Text, language: str) -> None:
        self._heard = heard
        self._text = text
        self._language = language

    def agreement(self, heard: range, written: range) -> float | None:
        """How alike the words are, from 0 to 1. None if it seems that other words were spoken."""
        heard, written = self._differing(heard, written)
        if not heard or not written:
            return None if heard or written else 1.0
        said = list(map(self._heard.text.word, heard))
        wrote = [self._in_full(word, said) for word in written]
        alike, of_worst_word = likeness(wrote, said, self._language)
        if alike == 1 or self._sound_alike_unstressed([*said, *wrote]):
            return 1.0
        is_doubtful = self._heard.confidences[heard.start : heard.stop].min() < _SURE
        if self._language == ENGLISH:
            is_doubtful |= not all(is_in_dictionary(word) or _has_digits(word) for word in (*said, *wrote))
        elif alike >= _SPELLING_LIKENESS:
            is_doubtful |= not any(map(_has_digits, (*said, *wrote)))
        return alike if is_doubtful and alike >= _LEAST_LIKENESS and of_worst_word >= _LEAST_OF_A_WORD else None

    def _differing(self, heard: range, written: range) -> tuple[range, range]:
        """Without the equal words at both ends, which would make any difference look small."""
        while heard and written and self._are_equal(heard[0], written[0]):
            heard, written = heard[1:], written[1:]
        while heard and written and self._are_equal(heard[-1], written[-1]):
            heard, written = heard[:-1], written[:-1]
        return heard, written

    def _are_equal(self, heard: int, written: int) -> bool:
        said, wrote = self._heard.text.word(heard), self._text.word(written)
        return word_key(said, self._language) == word_key(wrote, self._language)

    def _in_full(self, written: int, said: list[str]) -> str:
        """The written word, or the heard one that it abbreviates."""
        word = self._text.word(written)
        is_dotted = self._text.marks_after(written).startswith(".") and len(word) <= _LONGEST_ABBREVIATION
        is_no_word = self._language != ENGLISH or word.istitle() or not is_in_dictionary(word)
        if (is_dotted and is_no_word) or _WITHOUT_VOWEL.fullmatch(word):
            return next((own for own in said if abbreviates(word, own)), word)
        return word

    def _sound_alike_unstressed(self, words: list[str]) -> bool:
        spellings = {word.lower() for word in words}
        return (
            self._language == ENGLISH and len(words) == 2 and any(spellings <= same for same in _SAME_WHEN_UNSTRESSED)
        )


def _has_digits(word: str) -> bool:
    return any(map(str.isdigit, word))
