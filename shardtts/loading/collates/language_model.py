"""A collate for language models that read text and continue with codes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shardtts.errors import UsageError, require
from shardtts.loading.collates.base import Batch, BuiltInCollate, Context, lengths, pad_arrays, pad_fields
from shardtts.reading.decode import Item
from shardtts.reading.packed import LABELS

_NO_LOSS = -100  # What torch's cross entropy ignores.


@dataclass(frozen=True, kw_only=True)
class LanguageModel(BuiltInCollate):
    """One sequence for each utterance: its tokens, a start, its codes frame by frame, and an end.

    The codes have the lowest ids, codebook after codebook, and the tokens the highest, so new symbols move no id.
    """

    codes: str = "codes"
    codebooks: int | None = None  # The first so many. None: all.
    text_loss: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.codebooks is None or self.codebooks > 0, "codebooks", self.codebooks, "above 0")

    def needed_fields(self) -> tuple[str, ...]:
        return "tokens", self.codes

    def __call__(self, context: Context, items: Sequence[Item]) -> Batch:
        classes = context.num_classes.get("codes" if self.codes == "collapsed_codes" else self.codes)
        if classes is None:
            raise UsageError(f"the dataset does not say how many {self.codes} there are; set `classes` in its table")
        require(LABELS not in context.fields, "fields", context.fields, "without labels, which here are the targets")
        codes = [np.atleast_2d(item[self.codes])[: self.codebooks].astype(np.int64) for item in items]
        codebooks = len(codes[0]) if codes else self.codebooks or 1
        require(self.codebooks in (None, codebooks), "codebooks", self.codebooks, f"at most the dataset's {codebooks}")
        start, end, first_token = (codebooks * classes + offset for offset in range(3))
        sequences, labels = [], []
        for item, frames in zip(items, codes, strict=True):
            speech = (frames.T + classes * np.arange(codebooks)).ravel()
            sequences.append(np.concatenate([item["tokens"].astype(np.int64) + first_token, [start], speech, [end]]))
            labels.append(sequences[-1].copy())
            if not self.text_loss:
                labels[-1][: len(item["tokens"]) + 1] = _NO_LOSS
        counts = lengths(sequences)
        return pad_fields(context, items) | {
            "input_ids": pad_arrays("input_ids", sequences, end),
            "attention_mask": (np.arange(counts.max(initial=0)) < counts[:, None]).astype(np.int64),
            "labels": pad_arrays("labels", labels, _NO_LOSS),
            "vocab_size": first_token + len(context.vocabularies["tokens"]),
        }
