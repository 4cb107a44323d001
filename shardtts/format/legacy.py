"""The migration of format 1, which stored rejects and warnings as bare messages.

This is the only module that knows how a message is worded. The patterns are the wording of release 0.1.0, and stay
as they are when today's messages change.
"""

import ast
import functools
import re

from shardtts.reasons import Kind, Reason

VERSION = 1

# A symbol was written as its `repr`. A single character was followed by its code point and name.
_ESCAPE = r"\\(?:[\\'nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4})"
_PLAIN = r"[^\\\x00-\x1f\ud800-\udfff]"
_REPR = rf"""'(?:(?!'){_PLAIN}|{_ESCAPE})*'|"(?:(?!"){_PLAIN}|{_ESCAPE})*\""""
_SYMBOL = re.compile(rf"({_REPR})(?: \(U\+[0-9A-F]+ [^)]*\))?")
_SYMBOL_LIST = re.compile(rf"{_SYMBOL.pattern}(?:, {_SYMBOL.pattern})*")
_UNKNOWN_SYMBOL_WARNING = re.compile(rf"unknown symbol {_SYMBOL.pattern} was (dropped|mapped to .*)")

_WARNING_PATTERNS = {
    Kind.ALREADY_PHONEMES: "the transcript is already phonemes, and was taken as it is",
    Kind.CER_OF_PHONEMES: "the transcript is phonemes, and a recogniser writes letters, so its cer means little",
    Kind.CHANGED_TO_ASCII: "letters were changed to ASCII, which suits English only",
    Kind.CLIPPED_SAMPLES: "samples beyond full scale were clipped",
    Kind.FLOAT32_USED: ".* gave values that were not finite, so float32 was used",
    Kind.GUESSED_PRONUNCIATION: "a word is not in CMUdict, and has eSpeak's pronunciation",
    Kind.NO_END_MARK: "Ogg stream has no end mark, and may be cut short",
    Kind.NO_PREPROCESSOR_CONFIG: r"the model has no preprocessor_config\.json, so it gets normalised audio at .* Hz",
    Kind.OTHER_VOICE: "eSpeak has no voice .*, and used .*",
    Kind.POOR_ALIGNMENT: "the aligner hardly hears the transcript in the audio, so its times mean little",
    Kind.RARE_SYMBOLS: "symbols beyond the commonest .* were .*",
}
_WARNINGS_REMEMBERED = 4096


def reject_reason(message: str) -> Reason:
    """The reason that today's code gives where format 1 has this message."""
    kind, _, details = message.partition(":")
    details = details.removeprefix(" ")
    if kind == Kind.UNKNOWN_SYMBOL and _SYMBOL_LIST.fullmatch(details):  # A user's field may word it otherwise.
        return Reason(kind, message, {"symbols": [ast.literal_eval(text) for text in _SYMBOL.findall(details)]})
    return Reason(kind, message)


@functools.lru_cache(_WARNINGS_REMEMBERED)  # A dataset repeats a few warnings for many utterances.
def warning_reason(message: str) -> Reason:
    """The warning that today's code gives where format 1 has this message."""
    if match := _UNKNOWN_SYMBOL_WARNING.fullmatch(message):
        values = {"symbols": [ast.literal_eval(match[1])], "fate": match[2]}
        return Reason(Kind.UNKNOWN_SYMBOL, message, values).storable()
    for kind, pattern in _WARNING_PATTERNS.items():
        if re.fullmatch(pattern, message):
            return Reason(kind, message)
    return Reason(Kind.OTHER, message)
