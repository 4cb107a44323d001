"""The words of a text or of a recogniser, each with its place."""

import functools
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import regex

from shardtts.format.members import Array
from shardtts.segmenting.activity import FRAMES_PER_SECOND, Span
from shardtts.text.mandarin import toneless_syllables

# Scripts without spaces count a character as a word.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
_WORD = regex.compile(
    rf"(?=\p{{L}}){_UNSPACED}\p{{M}}*|&c?"
    rf"|\p{{Sc}}?(?:(?!{_UNSPACED})[\p{{L}}\p{{M}}\p{{N}}]|(?<=\p{{L}})['’](?=\p{{L}})|(?<=\d)[.,:](?=\d))+%?"
)
# Between two words, these belong to the first: all up to a space, and the marks that French sets apart.
_AFTER_A_WORD = regex.compile(r"(?:[^\s\p{Ps}\p{Pi}¿¡]|[“‘«](?=\s)| +[?!;:]| +[»”](?=\s))*")
_SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}|…|\n\n")
_CLAUSE_END = regex.compile(r"[\p{Terminal_Punctuation}—–()]|--")
_ABBREVIATION = regex.compile(r"\p{Lu}|Mrs?|Ms|Dr|St|Prof|Capt|Gen|Col|Rev|No|Nr|Mme|Mlle|vs")

SENTENCE, CLAUSE, LINE, NO_MARK = range(4)  # What follows a word.


class Text:
    """A text, and where its words are."""

    def __init__(self, content: str) -> None:
        self.content = content
        self.spans: Array = np.fromiter((word.span() for word in _WORD.finditer(content)), np.dtype((np.int64, 2)))

    def __len__(self) -> int:
        return len(self.spans)

    def word(self, position: int) -> str:
        return self.content[slice(*self.spans[position])]

    def keys(self, language: str) -> list[str]:
        return [word_key(self.word(position), language) for position in range(len(self))]

    def marks_after(self, position: int) -> str:
        end = self.spans[position + 1, 0] if position + 1 < len(self) else None
        return self.content[self.spans[position, 1] : end]

    def ending(self, position: int) -> int:
        """`SENTENCE`, `CLAUSE`, `LINE` or `NO_MARK`."""
        marks = self.marks_after(position)
        if position + 1 == len(self) or "\n\n" in marks:
            return SENTENCE
        if marks.rstrip() == "." and _ABBREVIATION.fullmatch(self.word(position)):
            return NO_MARK
        if _SENTENCE_END.search(marks):
            return CLAUSE if self.word(position + 1)[0].islower() and not self.content.islower() else SENTENCE
        if _CLAUSE_END.search(marks):
            return CLAUSE
        return LINE if "\n" in marks else NO_MARK

    def passage(self, first: int, end: int) -> str:
        """The words up to `end`, with their own marks before and after, on one line."""
        start = self._end_of(first - 1) if first else 0
        before = self.content[start : self.spans[first, 0]].rpartition("\n")[2]  # Not a row of stars above it.
        return " ".join((before + self.content[self.spans[first, 0] : self._end_of(end - 1)]).split())

    def _end_of(self, position: int) -> int:
        marks = _AFTER_A_WORD.match(self.marks_after(position))
        assert marks is not None
        return int(self.spans[position, 1] + marks.end())


@functools.lru_cache(maxsize=1 << 16)
def word_key(word: str, language: str) -> str:
    """Equal for spellings that cannot be heard apart, as far as that is quick to tell."""
    if language == "zh":  # Whisper writes simplified or traditional characters as it pleases.
        word = "".join(toneless_syllables(word))
    key = regex.sub("['’]", "", unicodedata.normalize("NFKC", word).casefold())
    return regex.sub(r"\p{Mn}", "", unicodedata.normalize("NFD", key)) if language == "en" else key


class Heard(NamedTuple):
    """What a recogniser wrote. The arrays have an entry for each word of the text."""

    text: Text
    starts: Array  # In frames.
    ends: Array
    confidences: Array  # That of its least likely letter or token.


def heard_in(windows: Sequence[Span], outputs: Iterable[Array]) -> Heard:
    """From the (4, bytes) that a timed recogniser gave for each window."""
    texts, columns = [], [np.zeros((0, 3))]
    for (first_frame, _), (utf8, starts, ends, probabilities) in zip(windows, outputs, strict=True):
        content = utf8.astype(np.uint8).tobytes().decode(errors="surrogateescape")
        sizes = [len(character.encode(errors="surrogateescape")) for character in content]
        text = Text(regex.sub("[\udc80-\udcff\n]", " ", content))
        byte_spans = np.cumsum([0, *sizes])[text.spans]
        words = np.array([(starts[a], ends[b - 1], probabilities[a:b].min()) for a, b in byte_spans]).reshape(-1, 3)
        words[:, :2] = np.rint(words[:, :2] * FRAMES_PER_SECOND) + first_frame
        texts.append(text.content)
        columns.append(words)
    starts, ends, confidences = np.concatenate(columns).T
    return Heard(Text(" ".join(texts)), starts.astype(int), ends.astype(int), confidences)
