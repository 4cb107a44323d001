"""Front ends that release 0.1 gave to a trainer, and that were not quite the trainer's own.

Models were trained on those tokens, so a dataset that has them keeps its front end until a flag says otherwise.
"""

import json
import shlex
from collections.abc import Container, Iterable, Mapping
from typing import Any, NamedTuple

from shardtts.text.front_end import UNAVAILABLE, FrontEnd

RecipeTable = Mapping[str, Any]


class FrontEndCorrection(NamedTuple):
    """A change to one trainer's front end. Each of its tables has keys of `[tokens]`."""

    trainer: str
    telltales: RecipeTable  # The same before and after. They tell this front end from others.
    before: RecipeTable
    after: RecipeTable

    def is_needed_by(self, tokens: RecipeTable) -> bool:
        return _has(tokens, {**self.telltales, **self.before})

    def is_made_in(self, tokens: RecipeTable) -> bool:
        return _has(tokens, {**self.telltales, **self.after})

    def notice(self) -> str:
        kept = f"the tokens keep the dataset's front end, for models trained on it, but differ from {self.trainer}'s"
        if self.after.get("phonemizer") == UNAVAILABLE:
            return f"{kept}, which shardtts cannot make"
        flags = " ".join(f"--tokens.{key} {_spelt(value)}" for key, value in self.after.items())
        return f"{kept}; for those, pack the corpus again with {flags}"


PIPER_FRAMING = {"pad": "_", "bos": "^", "eos": "$"}
_PIPER_ESPEAK = {**PIPER_FRAMING, "punctuation": ";:,.!?"}
KNOWN_CORRECTIONS = (
    FrontEndCorrection("F5-TTS", {"pad": " ", "unk": " "}, {"phonemizer": "none"}, {"phonemizer": "f5"}),
    FrontEndCorrection("Piper", _PIPER_ESPEAK, {"phonemizer": "espeak"}, {"phonemizer": "piper"}),
    FrontEndCorrection("Piper", _PIPER_ESPEAK, {"phonemizer": "espeak"}, {"phonemizer": UNAVAILABLE}),
    FrontEndCorrection(
        "Piper", {**PIPER_FRAMING, "phonemizer": "none"}, {"cleaners": ["lowercase"]}, {"cleaners": ["decompose"]}
    ),
)


def keeping_front_end(
    tables: RecipeTable,
    dataset_tables: RecipeTable,
    overridden: Container[str],
    corrections: Iterable[FrontEndCorrection],
) -> tuple[dict[str, Any], str | None]:
    """A recipe's tables less the correction that the dataset's tokens lack, and a notice if there is one."""
    tokens, stored = tables.get("tokens"), dataset_tables.get("tokens", {})
    if not isinstance(tokens, Mapping):
        return dict(tables), None
    for correction in corrections:
        if not correction.is_needed_by(stored) or any(f"tokens.{key}" in overridden for key in correction.after):
            continue
        if correction.is_needed_by(tokens):
            return dict(tables), correction.notice()
        if correction.is_made_in(tokens) and "tokens" in dataset_tables["fields"]:
            fields = [*tables["fields"], "tokens"] if tokens.get("phonemizer") == UNAVAILABLE else tables["fields"]
            return {**tables, "fields": fields, "tokens": {**tokens, **correction.before}}, correction.notice()
    return dict(tables), None


def keeping_unnormalized(
    tables: RecipeTable, dataset_tables: RecipeTable, overridden: Container[str]
) -> dict[str, Any]:
    """A recipe's tables less the `normalize` of the built-in recipes, if the dataset's front end has none."""
    tokens, stored = tables.get("tokens"), dataset_tables.get("tokens")
    if not isinstance(tokens, Mapping) or stored is None or "normalize" in stored or "tokens.normalize" in overridden:
        return dict(tables)
    is_same_front_end = tokens.get("phonemizer", FrontEnd.phonemizer) == stored.get("phonemizer")
    if is_same_front_end and tokens.get("normalize") == "except_english":
        return {**tables, "tokens": {**tokens, "normalize": "none"}}
    return dict(tables)


def _has(tokens: RecipeTable, settings: RecipeTable) -> bool:
    return all(tokens.get(key) == value for key, value in settings.items())


def _spelt(value: object) -> str:
    return shlex.quote(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
