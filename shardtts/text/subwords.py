"""Ids from a tokenizer.json, in which only a template can spell a special token.

The library has one switch for a whole text, and even with that T5's model finds `</s>` among its own pieces. So the
special tokens are given random names, which no transcript has, and a template's are written with those names.
"""

import json
import re
import uuid
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

from shardtts.extras import optional_import
from shardtts.reasons import Warn
from shardtts.text.accounting import TextStep, account_for
from shardtts.text.template import TextOrigin, TextStretch


class Encoded(NamedTuple):
    ids: list[int]
    unknown: list[str]  # Each stretch of text that the tokenizer has no id for, once.


class Subwords:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self._secret = uuid.uuid4().hex
        description = json.loads(content)
        # One character has no other spelling, so it stays what it is.
        special = [token for token in description["added_tokens"] if token["special"] and len(token["content"]) > 1]
        self._aliases = {token["content"]: f"{self._secret}x{token['id']}x" for token in special}
        _rename(description, self._aliases)

        # A BPE model without an unknown token skips what it does not know, and would not tell.
        model = description["model"]
        self._skips_unknown = model["type"] == "BPE" and model["unk_token"] is None
        if self._skips_unknown:
            _add_unknown_token(description, self._secret)
        self._tokenizer = _load(description)
        self._unknown_id = model["unk_id"] if model["type"] == "Unigram" else model["vocab"].get(model["unk_token"])

    def __reduce__(self) -> tuple[type[Self], tuple[bytes]]:
        return type(self), (self.content,)

    @property
    def unknown_token(self) -> str | None:
        """What the tokenizer puts for text that it has no id for. None if it leaves that out."""
        if self._skips_unknown or self._unknown_id is None:
            return None
        return str(self._unchanged.id_to_token(self._unknown_id))

    def encode(
        self, stretches: Sequence[TextStretch], *, add_special_tokens: bool, drop_unknown: bool = False
    ) -> Encoded:
        text = self._with_aliases(stretches)
        encoding = self._tokenizer.encode(text, add_special_tokens=add_special_tokens)
        ids = encoding.ids
        unknown = {
            position: text[slice(*encoding.offsets[position])]
            for position, number in enumerate(ids)
            if number == self._unknown_id
        }
        # The template may name the unknown token itself.
        unknown = {position: symbol for position, symbol in unknown.items() if self._secret not in symbol}
        if unknown and self._skips_unknown:  # The pieces on both sides of a gap may merge.
            ids = self._skipping.encode(text, add_special_tokens=add_special_tokens).ids
        elif drop_unknown:
            ids = [number for position, number in enumerate(ids) if position not in unknown]
        return Encoded(ids, list(dict.fromkeys(unknown.values())))

    def account_for(self, text: str, warn: Warn) -> None:
        """Warn of what the tokenizer drops before it looks anything up, as BERT's does accents."""
        if self._tokenizer.normalizer is not None:
            account_for(TextStep("the tokenizer", self._normalized), text, warn)

    def _normalized(self, text: str) -> str:
        return str(self._tokenizer.normalizer.normalize_str(text))

    def decode(self, ids: Sequence[int]) -> str:
        """The text of the ids, without the special tokens."""
        return str(self._unchanged.decode(ids))

    def _with_aliases(self, stretches: Sequence[TextStretch]) -> str:
        """The text, with the secret name of each special token that the template spells and the transcript does not.

        It is enough that the template spells a part of the token.
        """
        text = "".join(stretch.text for stretch in stretches)
        origins = [stretch.origin for stretch in stretches for _ in stretch.text]
        if not self._aliases or TextOrigin.TEMPLATE not in origins:
            return text

        def alias(match: re.Match[str]) -> str:
            spelt_by = origins[match.start() : match.end()]
            counts = TextOrigin.TEMPLATE in spelt_by and TextOrigin.TRANSCRIPT not in spelt_by
            return self._aliases[match[0]] if counts else match[0]

        return self._special_tokens.sub(alias, text)

    @cached_property
    def _special_tokens(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, sorted(self._aliases, key=len, reverse=True))))

    @cached_property
    def _skipping(self) -> Any:
        description = json.loads(self.content)
        _rename(description, self._aliases)
        return _load(description)

    @cached_property
    def _unchanged(self) -> Any:
        return _load(json.loads(self.content))


def _load(description: Mapping[str, Any]) -> Any:
    return optional_import("tokenizers").Tokenizer.from_str(json.dumps(description))


def _rename(description: dict[str, Any], aliases: Mapping[str, str]) -> None:
    """Give tokens their aliases in a tokenizer's description. They keep their ids."""
    for token in description["added_tokens"]:
        token["content"] = aliases.get(token["content"], token["content"])
    model = description["model"]
    if model["type"] == "Unigram":
        model["vocab"] = [(aliases.get(piece, piece), score) for piece, score in model["vocab"]]
        return
    model["vocab"] = {aliases.get(piece, piece): number for piece, number in model["vocab"].items()}
    model["unk_token"] = aliases.get(model["unk_token"], model["unk_token"])
    if model["type"] == "BPE":
        prefix = model["continuing_subword_prefix"] or ""
        model["merges"] = [
            (left, right)
            for left, right in model["merges"]
            if aliases.keys().isdisjoint((left, right, left + right.removeprefix(prefix)))
        ]


def _add_unknown_token(description: dict[str, Any], name: str) -> None:
    """Give a model an unknown token. The added tokens join its own, or the library would number them after that."""
    model = description["model"]
    model["vocab"] |= {token["content"]: token["id"] for token in description["added_tokens"]}
    model["vocab"][name] = max(model["vocab"].values()) + 1
    model["unk_token"] = name
