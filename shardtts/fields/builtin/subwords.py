"""`tokens` from a Hugging Face tokenizer."""

import copy
import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from shardtts.audio.dsp.stft import Stft
from shardtts.corpus.utterance import DEFAULT_SPEAKER, UNKNOWN_LANGUAGE
from shardtts.errors import Rejected, require
from shardtts.fields.base import Field
from shardtts.fields.code import describe_function
from shardtts.fields.symbolic import reject_unknown, warn_of_unknown
from shardtts.format.manifest import Axis, TokenizerFile, Vocabulary
from shardtts.format.members import Array, Label
from shardtts.format.tokenizer import read_tokenizer, tokenizer_file
from shardtts.reasons import Kind, Reason, Warn
from shardtts.storage import Store
from shardtts.text.cleaners import check_cleaners, clean
from shardtts.text.imported import import_function, is_import_path
from shardtts.text.subwords import Subwords
from shardtts.text.template import TEXT, TextOrigin, TextStretch, TextTemplate

_UNNAMED = {"speaker": DEFAULT_SPEAKER, "language": UNKNOWN_LANGUAGE}


class _Saved(NamedTuple):
    file: TokenizerFile
    pad_id: int
    holder: Store | bytes  # The dataset that has the file, or its content.


@dataclasses.dataclass(frozen=True, kw_only=True)
class SubwordTokens(Field):
    """`tokens` with the key `tokenizer`: the ids that a Hugging Face tokenizer gives, for a language model.

    The value is (tokens,) int32. The dataset keeps a copy of the tokenizer. It needs the extra `models`.

    Args:
        tokenizer: The tokenizer's folder, or its name on the Hugging Face Hub, which may end in `@revision`.
        template: The text to tokenize. It can name `{text}`, `{speaker}`, `{language}` and any label. Write a literal
            brace twice.
        add_special_tokens: Whether the tokenizer adds its own special tokens, such as a BOS.
        cleaners: The cleaners that rewrite the transcript, in order. They do not change the rest of the template.
        label: A column of the corpus's listing to take the text from. If it is empty, the transcript is used.
        unknown: What to do about text that has no id. "map" does as the tokenizer does, "drop" leaves the text out, and
            "reject" leaves the utterance out.
    """

    axis = Axis.TOKENS
    not_fingerprinted: ClassVar[tuple[str, ...]] = ("tokenizer",)

    tokenizer: str
    template: str = "{text}"
    add_special_tokens: bool = True
    cleaners: tuple[str, ...] = ()
    label: str = ""
    unknown: Literal["reject", "drop", "map"] = "map"

    def check(self, sample_rate: int, stft: Stft) -> None:
        require(bool(self.tokenizer), "tokens.tokenizer", self.tokenizer, "a folder or a hub name")
        check_cleaners(self.cleaners)
        TextTemplate(self.template)

    def inputs(self) -> tuple[str, ...]:
        """Only what it reads, so that an edit of anything else leaves the tokens alone."""
        used = {
            "speaker": self.depends_on_speaker,
            "language": self.depends_on_language,
            "labels": bool(self.label or self.template_labels),
        }
        return ("text", "warn", *(name for name, is_used in used.items() if is_used))

    @property
    def depends_on_speaker(self) -> bool:
        return "speaker" in self._template.names

    @property
    def depends_on_language(self) -> bool:
        return "language" in self._template.names or "replace_symbols" in self.cleaners

    @property
    def template_labels(self) -> list[str]:
        return [name for name in self._template.names if name != TEXT and name not in _UNNAMED]

    def needs_transcript(self) -> bool:
        return not self.label

    def environment(self) -> list[Any]:
        own_cleaners = [describe_function(import_function(path)) for path in filter(is_import_path, self.cleaners)]
        return [self.file.path, self.pad_id, own_cleaners]

    def vocabulary(self) -> Vocabulary:
        return Vocabulary((), self.pad_id, None, self.file)

    @property
    def pad_id(self) -> int:
        return self._saved.pad_id

    @property
    def file(self) -> TokenizerFile:
        return self._saved.file

    def content(self) -> bytes:
        holder = self._saved.holder
        return holder if isinstance(holder, bytes) else read_tokenizer(holder, self.file)

    def stored_in(self, store: Store, file: TokenizerFile, pad_id: int) -> Self:
        """A copy that uses a dataset's own file of the tokenizer, and reads that when it is first needed."""
        stored = copy.copy(self)
        vars(stored)["_saved"] = _Saved(file, pad_id, store)
        return stored

    @cached_property
    def _saved(self) -> _Saved:
        from shardtts.models.tokenizer import convert_tokenizer

        content, pad_id = convert_tokenizer(self.tokenizer)
        return _Saved(tokenizer_file(content), pad_id, content)

    @cached_property
    def subwords(self) -> Subwords:
        return Subwords(self.content())

    @cached_property
    def _template(self) -> TextTemplate:
        return TextTemplate(self.template)

    def compute(
        self,
        text: str,
        warn: Warn,
        speaker: str = DEFAULT_SPEAKER,
        language: str = UNKNOWN_LANGUAGE,
        labels: Mapping[str, Label] | None = None,
    ) -> Array:
        labels = labels or {}
        if self.label:
            text = str(labels.get(self.label, ""))
        if not text.strip():
            raise Rejected.because(Kind.EMPTY_TRANSCRIPT, f"in the column {self.label}" if self.label else None)
        if lacking := [name for name in self.template_labels if name not in labels]:
            raise Rejected.because(Kind.NOTHING_FOR_TEMPLATE, f"the utterance has no label {lacking[0]}")
        ids = self.encode(text, speaker, language, labels, warn)
        if not self._leaves_tokens(text, language):
            raise Rejected.because(Kind.NO_TOKENS, f"nothing is left of {text[:60]!r}")
        return np.array(ids, np.int32)

    def encode(self, text: str, speaker: str, language: str, labels: Mapping[str, Label], warn: Warn) -> list[int]:
        cleaned = clean(text, self.cleaners, language, warn)
        self.subwords.account_for(cleaned, warn)
        values = {**labels, TEXT: cleaned, "speaker": speaker, "language": language}
        for name, unnamed in _UNNAMED.items():
            if name in self._template.names and values[name] == unnamed:
                warn(Reason(Kind.NOTHING_FOR_TEMPLATE, f"no {name} is named, so the template got {unnamed!r}"))
        ids, unknown = self.subwords.encode(
            self._template.fill(values), add_special_tokens=self.add_special_tokens, drop_unknown=self.unknown == "drop"
        )
        if unknown and self.unknown == "reject":
            reject_unknown(unknown)
        elif unknown:
            warn_of_unknown(unknown, self.subwords.unknown_token if self.unknown == "map" else None, warn)
        return ids

    def _leaves_tokens(self, text: str, language: str) -> bool:
        """Whether the transcript gives any token of its own, besides the template's and the special ones."""
        alone = [TextStretch(clean(text, self.cleaners, language), TextOrigin.TRANSCRIPT)]
        return bool(self.subwords.encode(alone, add_special_tokens=False, drop_unknown=self.unknown == "drop").ids)
