"""Text cleaners. A recipe chains them by name."""

import re
from collections.abc import Callable, Iterable

from unidecode import unidecode

# "misess" is how Tacotron and VITS spell it, so it is what their checkpoints learnt.
_ABBREVIATIONS = {
    "mrs": "misess", "mr": "mister", "dr": "doctor", "st": "saint", "co": "company", "jr": "junior",
    "maj": "major", "gen": "general", "drs": "doctors", "rev": "reverend", "lt": "lieutenant", "hon": "honorable",
    "sgt": "sergeant", "capt": "captain", "esq": "esquire", "ltd": "limited", "col": "colonel", "ft": "fort",
}  # fmt: skip
_ABBREVIATION = re.compile(rf"\b({'|'.join(_ABBREVIATIONS)})\.", re.IGNORECASE)
_WHITESPACE = re.compile(r"\s+")
_SIMPLER_PUNCTUATION = str.maketrans(";:-", ",, ")
_NO_BRACKETS = str.maketrans("", "", '<>()[]"')


def collapse_whitespace(text: str) -> str:
    return _WHITESPACE.sub(" ", text)


def _expand_abbreviations(text: str) -> str:
    return _ABBREVIATION.sub(lambda match: _ABBREVIATIONS.get(match[1].lower(), match[0]), text)


CLEANERS: dict[str, Callable[[str], str]] = {
    "ascii": unidecode,
    "lowercase": str.lower,
    "english_abbreviations": _expand_abbreviations,
    "simplify_punctuation": lambda text: text.translate(_SIMPLER_PUNCTUATION),
    "remove_brackets_and_quotes": lambda text: text.translate(_NO_BRACKETS),
    "collapse_whitespace": collapse_whitespace,
    "strip": str.strip,
}
# Before eSpeak, these would turn "schön" into "schon" and a German "Dr." into "doctor".
ENGLISH_ONLY = frozenset({"ascii", "english_abbreviations"})


def clean(text: str, cleaners: Iterable[str]) -> str:
    for name in cleaners:
        text = CLEANERS[name](text)
    return text
