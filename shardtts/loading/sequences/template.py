"""A layout that is fitted to a dataset, and makes an utterance's sequence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shardtts.errors import UsageError
from shardtts.format.members import Array
from shardtts.loading.sequences.codebooks import Codebooks
from shardtts.loading.sequences.parts import Mark, Span, require_within

NO_LOSS = -100  # What torch's cross entropy ignores.


class LaidOut(NamedTuple):
    """Both are (length,), or (length, codebooks) unless those are flattened. The model shifts the labels."""

    ids: Array
    labels: Array


@dataclass(frozen=True)
class Template:
    before: tuple[Mark | Span, ...]
    codes: Span
    after: tuple[Mark | Span, ...]
    codebooks: Codebooks
    given_pad_id: int | None

    @property
    def parts(self) -> tuple[Mark | Span, ...]:
        return *self.before, self.codes, *self.after

    @property
    def spans(self) -> list[Span]:
        return [part for part in self.parts if isinstance(part, Span)]

    @property
    def special_ids(self) -> list[int]:
        marks = [part.id for part in self.parts if isinstance(part, Mark)]
        return marks if self.given_pad_id is None else [*marks, self.given_pad_id]

    @property
    def end_id(self) -> int | None:
        return self.after[0].id if self.after and isinstance(self.after[0], Mark) else None

    @property
    def pad_id(self) -> int:
        return (self.end_id or 0) if self.given_pad_id is None else self.given_pad_id

    @property
    def vocab_size(self) -> int:
        return 1 + max([*self.special_ids, *(span.ids[-1] for span in self.spans)])

    def padding(self, length: int) -> LaidOut:
        shape = (length,) if self.codebooks.is_flattened else (length, self.codebooks.count)
        return LaidOut(np.full(shape, self.pad_id, np.int64), np.full(shape, NO_LOSS, np.int64))

    def lay_out(self, parts: Sequence[Mark | Span], values: Mapping[str, Any]) -> LaidOut:
        """`parts` are all of the layout's, or its first few."""
        pieces = [np.empty((0, self.codebooks.columns), np.int64)]
        label_pieces = pieces.copy()
        for part in parts:
            piece = self._ids_of(part, values)
            pieces.append(self._fill_columns(piece, self.pad_id))
            label_pieces.append(self._fill_columns(piece if part.loss else np.full_like(piece, NO_LOSS), NO_LOSS))
        first = self.parts[0]
        lead_id = first.id if isinstance(first, Mark) else self.pad_id
        ids = self.codebooks.delay(np.concatenate(pieces), lead_id, self.pad_id)
        labels = self.codebooks.delay(np.concatenate(label_pieces), NO_LOSS, NO_LOSS)
        return LaidOut(ids[:, 0], labels[:, 0]) if self.codebooks.is_flattened else LaidOut(ids, labels)

    def _ids_of(self, part: Mark | Span, values: Mapping[str, Any]) -> Array:
        if isinstance(part, Mark):
            return np.full((1, self.codebooks.columns), part.id, np.int64)
        if part.of_prompt and part.key not in values:
            raise UsageError(f"it has no {part.key}; a Loader with prompts=shardtts.Prompts() gives that")
        array = np.asarray(values[part.key])
        if part.is_codes:
            return self.codebooks.to_ids(array, part.ids.start, part.key)
        if array.ndim and array.size != array.shape[-1]:
            raise UsageError(f"{part.key} has the shape {array.shape}, and only the codes may have several rows")
        require_within(array, len(part.ids), part.key)
        ids = array.astype(np.int64).reshape(-1, 1) + part.ids.start
        self._require_no_collision(part, ids)
        return ids

    def _require_no_collision(self, part: Span, ids: Array) -> None:
        """A tokenizer may have another part's ids among its own, as long as no text uses them."""
        for other in self.spans:
            if other.field != part.field and len(other.ids) <= len(part.ids) and other.holds(ids).any():
                raise UsageError(
                    f"{part.key} has the id {ids[other.holds(ids)][0]}, which is also one of {other.describe()}; "
                    f"give {other.key} an offset of {part.ids.stop} or more"
                )

    def _fill_columns(self, piece: Array, value: int) -> Array:
        """A field other than the codes takes only the first column."""
        if piece.shape[1] == self.codebooks.columns:
            return piece
        return np.pad(piece, [(0, 0), (0, self.codebooks.columns - 1)], constant_values=value)
