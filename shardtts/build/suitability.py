"""Whether the recipe can spell the corpus. One message before the work is better than thousands of rejects after it."""

import heapq
import re
from collections.abc import Sequence

from shardtts.corpus.utterance import UNKNOWN_LANGUAGE, Utterance, source_of
from shardtts.errors import CorpusError, Rejected
from shardtts.fields.graph import FieldGraph
from shardtts.fields.symbolic import FROM_CORPUS
from shardtts.fields.tokens import Tokens
from shardtts.format.hashing import hash_text

_UTTERANCES_TO_JUDGE_BY = 100
_LATIN = re.compile("[A-Za-z\u00c0-\u02ff\u1e00-\u1eff]")  # With IPA.
_KANJI = re.compile("[\u3400-\u9fff]")
_CHARACTERS = "--tokens.phonemizer none --tokens.cleaners [] --tokens.symbols corpus"


def check_text(graph: FieldGraph, utterances: Sequence[Utterance], max_rejected: float) -> None:
    tokens = graph.code.get("tokens")
    if not isinstance(tokens, Tokens) or not utterances or max_rejected == 1:
        return
    if not any(tokens.text_of(utterance.text, utterance.labels).strip() for utterance in utterances):
        others = ",".join(name for name in graph.recipe.fields if "text" not in graph.specs[name].utterance_inputs)
        raise CorpusError(
            f"the corpus has no {f'column {tokens.label}' if tokens.label else 'transcripts'}, and the recipe makes "
            f"tokens. For a vocoder or a codec, give --fields {others or 'audio'} or --recipe hifigan. If a column "
            "has the text, name it with --columns text=NAME"
        )
    # English is spared the time that starting a phonemizer here would take.
    foreign = [utterance for utterance in utterances if _is_foreign(utterance)]
    if len(foreign) <= max_rejected * len(utterances):
        return
    sample = heapq.nsmallest(_UTTERANCES_TO_JUDGE_BY, foreign, key=lambda utterance: hash_text(utterance.id))
    weight = len(foreign) / len(sample) / len(utterances)
    # These would be packed, with tokens that are not what was said. Half of a corpus is no stray row.
    misread = [(utterance, advice) for utterance in sample if (advice := _misreading(tokens, utterance))]
    if weight * len(misread) > 0.5:
        utterance, advice = misread[0]
        raise CorpusError(f"{source_of(utterance)}: {utterance.text[:30]!r} {advice}")
    refused = [(utterance, reason) for utterance in sample if (reason := _refusal(tokens, utterance))]
    # A sample may overstate the share, and the build counts exactly.
    if weight * len(refused) > max_rejected * (1 if len(sample) == len(foreign) else 2):
        utterance, reason = refused[0]
        raise CorpusError(
            f"the recipe cannot spell about {weight * len(refused):.0%} of the transcripts, such as "
            f"{source_of(utterance)} in the language {utterance.language}: {reason}. {_way_out(utterance, reason)}"
        )


def _is_foreign(utterance: Utterance) -> bool:
    if utterance.language == UNKNOWN_LANGUAGE:
        return not utterance.text.isascii() and _is_other_script(utterance.text)
    return _base(utterance.language) != "en"


def _is_other_script(text: str) -> bool:
    return 2 * len(_LATIN.findall(text)) < sum(map(str.isalpha, text))


def _base(language: str) -> str:
    return re.split("[-_]", language.lower())[0]


def _misreading(tokens: Tokens, utterance: Utterance) -> str | None:
    if tokens.phonemizer != "espeak" or tokens.phonemized is True or tokens.label:
        return None
    language = _base(tokens.language if utterance.language == UNKNOWN_LANGUAGE else utterance.language)
    if language == "en":
        return "would be read as English; give its language, such as --language ru, or for Mandarin --recipe magvits"
    if language == "ja" and _KANJI.search(utterance.text):
        return (
            "has kanji, which eSpeak cannot read; give a phonemizer of your own with --tokens.phonemizer "
            f"package.module:function --tokens.symbols corpus, or use characters with {_CHARACTERS}"
        )
    return None


def _refusal(tokens: Tokens, utterance: Utterance) -> str | None:
    try:
        if tokens.symbols == FROM_CORPUS:
            tokens.spell(tokens.text_of(utterance.text, utterance.labels), utterance.language, lambda message: None)
        else:
            tokens.compute(utterance.text, utterance.language, lambda message: None, utterance.labels)
    except Rejected as reason:
        return str(reason) if str(reason).startswith(("unknown", "no tokens")) else None
    return None


def _way_out(utterance: Utterance, reason: str) -> str:
    if not reason.startswith("unknown symbol"):
        return f"Use its characters with {_CHARACTERS}"
    mandarin = ", or use --recipe magvits" if _base(utterance.language) in ("zh", "cmn") else ""
    return f"Learn the symbols from the corpus with --tokens.symbols corpus{mandarin}"
