"""An utterance's language, for trainers that must be told one."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from shardtts.corpus.utterance import UNKNOWN_LANGUAGE
from shardtts.errors import Rejected
from shardtts.exporting.clips import Clip
from shardtts.reasons import Kind, Reason
from shardtts.text.languages import base_language

# Kana go first, as Japanese has Han characters too.
_SCRIPTS = {
    "ja": re.compile("[\u3041-\u30fa]"),
    "ko": re.compile("[\uac00-\ud7a3]"),
    "zh": re.compile("[\u4e00-\u9fff]"),
}


def language_of(clip: Clip, default: str) -> str:
    """In lower case, with any region. If it names none: by its script, or else the default."""
    language = clip.language
    if language == UNKNOWN_LANGUAGE:
        language = next((code for code, script in _SCRIPTS.items() if script.search(clip.text)), default)
    base, dash, region = language.lower().replace("_", "-").partition("-")
    return "yue" if region == "yue" else base_language(base) + dash + region


def require_language(clip: Clip, default: str, known: Collection[str]) -> str:
    """Its language without the region, which must be one that the trainer knows."""
    language = base_language(language_of(clip, default))
    if language not in known:
        raise Rejected.because(Kind.OTHER_LANGUAGE, f"{language!r} is none of {', '.join(known)}")
    warn_if_guessed(clip, default)
    return language


def warn_if_guessed(clip: Clip, default: str) -> None:
    if clip.language == UNKNOWN_LANGUAGE:
        guess = f"it names no language, and was taken for {language_of(clip, default)}; --tokens.language gives another"
        clip.warn(Reason(Kind.GUESSED_LANGUAGE, guess))


def main_language(clips: Sequence[Clip], default: str) -> tuple[str, list[str]]:
    """The commonest, for a trainer that reads a whole list in one, and a notice if there are others."""
    counts = Counter(language_of(clip, default) for clip in clips)
    language = counts.most_common(1)[0][0]
    others = sum(count for other, count in counts.items() if base_language(other) != base_language(language))
    notice = (
        f"the trainer reads all in one language, and {others:,} are not in {language}; "
        "name their languages with `edit` if they have none, and export each with --languages"
    )
    return language, [notice] if others else []
