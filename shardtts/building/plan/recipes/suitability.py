"""Whether the recipe can spell the corpus. One message before the work is better than thousands of rejects after it."""

import dataclasses
import heapq
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from shardtts.building.plan.rows import RowSet
from shardtts.corpus.utterance import UNKNOWN_LANGUAGE, Utterance, source_of
from shardtts.errors import CorpusError, Rejected
from shardtts.fields.builtin.tokens import Tokens
from shardtts.fields.symbolic import FROM_CORPUS
from shardtts.format.hashing import hash_text
from shardtts.reasons import Kind, Reason
from shardtts.recipes.graph import FieldGraph, resolve_fields
from shardtts.recipes.recipe import DEFAULT_RECIPE, RecipeSource
from shardtts.text.coverage import CHARACTERS
from shardtts.text.ipa import looks_like_ipa
from shardtts.text.languages import ENGLISH, base_language

_UTTERANCES_TO_JUDGE_BY = 100
_LATIN = re.compile("[A-Za-z\u00c0-\u02ff\u1e00-\u1eff]")  # With IPA.
_ACCENTED = re.compile("[\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0300-\u036f\u1e00-\u1eff]")
_ACCENTED_SHARE_IN_ENGLISH = 0.1  # At most, of transcripts.
_CANNOT_SPELL = (Kind.UNKNOWN_SYMBOL, Kind.UNKNOWN_LANGUAGE, Kind.NO_TOKENS)

Notify = Callable[[str], None]


def asks_for_tokens(recipe: RecipeSource, fields: Sequence[str] | None, overrides: Mapping[str, object] | None) -> bool:
    """Whether any tokens are the user's choice, and not just the default."""
    return recipe != DEFAULT_RECIPE or fields is not None or any(key.startswith("tokens") for key in overrides or ())


def suit_text(
    graph: FieldGraph, utterances: RowSet, max_rejected: float, notify: Notify, *, insist: bool = True
) -> FieldGraph:
    """`graph`, if its tokens suit the transcripts. If not, it fails with `insist`, and otherwise leaves them out."""
    tokens = graph.code.get("tokens")
    if not isinstance(tokens, Tokens) or not utterances:
        return graph
    problem = _absence(tokens, utterances) or _spelling_problem(tokens, utterances, max_rejected, notify)
    if problem is None:
        return graph
    others = tuple(name for name in graph.recipe.fields if "text" not in graph.specs[name].utterance_inputs)
    if insist:
        raise CorpusError(f"{problem}. To go without tokens, pack with --fields {','.join(others) or 'audio'}")
    notify(f"tokens are left out, as {problem}")
    return resolve_fields(dataclasses.replace(graph.recipe, fields=others), others)


def _absence(tokens: Tokens, utterances: RowSet) -> str | None:
    if any(tokens.text_of(utterance.text, utterance.labels).strip() for utterance in utterances):
        return None
    if tokens.label:
        return f"the corpus has no column {tokens.label}"
    return "the corpus has no transcripts; if a column holds them, name it with --columns text=NAME"


@dataclasses.dataclass
class _Survey:
    """What one pass over the transcripts counts."""

    total: int = 0
    accented: int = 0  # Of those that name no language.
    foreign: int = 0
    other_voice: int = 0  # In another language than that of a Piper config.
    misread: int = 0  # Their tokens, if they get any, would not be what was said.
    first_misread: str = ""
    languages: set[str] = dataclasses.field(default_factory=set)  # Of the foreign ones.

    def pick_foreign(self, tokens: Tokens, utterances: Iterable[Utterance]) -> Iterator[Utterance]:
        for utterance in utterances:
            self.total += 1
            if utterance.language == UNKNOWN_LANGUAGE and _has_accents(utterance.text):
                self.accented += 1
            if tokens.phonemizer == "piper" and not tokens.is_own_language(utterance.language):
                self.other_voice += 1
            if _is_foreign(utterance):
                self.foreign += 1
                self.languages.add(utterance.language)
                if how := _misreading(tokens, utterance):
                    self.misread += 1
                    self.first_misread = self.first_misread or f"such as {source_of(utterance)}, {how}"
                yield utterance


def _spelling_problem(tokens: Tokens, utterances: RowSet, max_rejected: float, notify: Notify) -> str | None:
    survey = _Survey()
    # English is spared the time that starting a phonemizer here would take.
    foreign = survey.pick_foreign(tokens, utterances)
    sample = heapq.nsmallest(_UTTERANCES_TO_JUDGE_BY, foreign, key=lambda utterance: hash_text(utterance.id))
    for language in sorted(survey.languages):
        tokens.require_libraries(language)
    _tell_of_doubtful_readings(tokens, survey, notify)
    if survey.misread:
        problem = f"{survey.misread:,} of {survey.total:,} transcripts, {survey.first_misread}"
        if survey.misread > max_rejected * survey.total:
            return problem
        notify(problem)
    if survey.foreign <= max_rejected * survey.total:
        return None
    refused = [(utterance, reason) for utterance in sample if (reason := _refusal(tokens, utterance))]
    share = len(refused) / len(sample) * survey.foreign / survey.total
    margin = 1 if len(sample) == survey.foreign else 2  # A sample may overstate the share.
    if share <= max_rejected * margin:
        return None
    first, reason = refused[0]
    return (
        f"the recipe cannot spell about {share:.0%} of the transcripts, such as {source_of(first)} "
        f"in the language {first.language} ({reason}); {_way_out(first, reason)}"
    )


def _tell_of_doubtful_readings(tokens: Tokens, survey: _Survey, notify: Notify) -> None:
    if _unnamed_is_english(tokens) and survey.accented > _ACCENTED_SHARE_IN_ENGLISH * survey.total:
        notify(
            f"{survey.accented:,} transcripts have accented letters; they are read as English unless given --language"
        )
    if survey.other_voice:
        notify(
            f"{survey.other_voice:,} transcripts are read with the voice of their own language, but Piper reads every "
            f"text with its config's, {tokens.language}; train with their voice, and name it as --tokens.language"
        )
    if survey.foreign and tokens.phonemizer == "espeak" and tokens.normalize == "none":
        notify(
            f"{survey.foreign:,} transcripts are not in English, and keep the tokens of a trainer or of an earlier "
            "release; to read their numbers, marks and stress as a speaker would, pack with --tokens.normalize "
            "except_english"
        )


def _has_accents(text: str) -> bool:
    return not text.isascii() and _ACCENTED.search(text) is not None and not looks_like_ipa(text, is_english=True)


def _is_foreign(utterance: Utterance) -> bool:
    if utterance.language == UNKNOWN_LANGUAGE:
        return not utterance.text.isascii() and _is_other_script(utterance.text)
    return base_language(utterance.language) != ENGLISH


def _is_other_script(text: str) -> bool:
    return 2 * len(_LATIN.findall(text)) < sum(map(str.isalpha, text))


def _unnamed_is_english(tokens: Tokens) -> bool:
    """Whether eSpeak will read a transcript that names no language, and in English."""
    is_spoken = tokens.speaks_ipa and tokens.phonemized is not True and not tokens.label
    return is_spoken and base_language(tokens.language) == ENGLISH


def _misreading(tokens: Tokens, utterance: Utterance) -> str | None:
    if utterance.language == UNKNOWN_LANGUAGE and _unnamed_is_english(tokens):
        return "name no language and would be read as English; give --language, or for Mandarin --recipe magvits"
    # Without `normalize`, the tokens are a trainer's or an older dataset's, and each utterance gets a warning.
    # Only kanji before eSpeak is refused even then, as it is never read as Japanese at all.
    is_japanese_for_espeak = tokens.speaks_ipa and base_language(utterance.language) == "ja"
    if tokens.normalize == "none" and not is_japanese_for_espeak:
        return None
    refusal = tokens.refusal(tokens.text_of(utterance.text, utterance.labels), utterance.language)
    return f"are in a language that the recipe lacks: {refusal}" if refusal else None


def _refusal(tokens: Tokens, utterance: Utterance) -> Reason | None:
    try:
        if tokens.symbols == FROM_CORPUS:
            tokens.spell(tokens.text_of(utterance.text, utterance.labels), utterance.language, lambda message: None)
        else:
            tokens.compute(utterance.text, utterance.language, lambda message: None, utterance.labels)
    except Rejected as rejected:
        return rejected.reason if rejected.reason.kind in _CANNOT_SPELL else None
    return None


def _way_out(utterance: Utterance, reason: Reason) -> str:
    if reason.kind != Kind.UNKNOWN_SYMBOL:
        return f"use its characters with {CHARACTERS}"
    mandarin = ", or use --recipe magvits" if base_language(utterance.language) == "zh" else ""
    return f"learn the symbols from the corpus with --tokens.symbols corpus{mandarin}"
