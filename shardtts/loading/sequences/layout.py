"""What `Dataset.layout` gives: all that a program needs of a layout besides its batches."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from shardtts.errors import UsageError
from shardtts.format.members import Array
from shardtts.loading.collates.base import Batch
from shardtts.loading.sequences.inverse import ids_to_codes
from shardtts.loading.sequences.parts import Span
from shardtts.loading.sequences.rows import MODEL_KEYS
from shardtts.loading.sequences.settings import TOKENS
from shardtts.loading.sequences.template import Template


class SequenceLayout:
    """A `language_model` collate's layout on one dataset."""

    def __init__(self, template: Template) -> None:
        self._template = template

    @property
    def vocab_size(self) -> int:
        """One more than the highest id that a sequence can have."""
        return self._template.vocab_size

    @property
    def end_id(self) -> int | None:
        """The id that follows the codes, at which to stop generating."""
        return self._template.end_id

    @property
    def pad_id(self) -> int:
        return self._template.pad_id

    def prefix(self, tokens: Any = None, prompt: Mapping[str, Any] | None = None, **fields: Any) -> Array:
        """The ids to generate from: all that a training sequence has before its codes.

        Args:
            tokens: The text's ids, as `Tokenizer` gives them.
            prompt: An utterance of a `Dataset`, or a dict of the fields that the layout takes from a prompt.
            fields: Any others that the layout places before the codes.
        """
        spans = [part for part in self._template.before if isinstance(part, Span)]
        if prompt is not None and not any(span.of_prompt for span in spans):
            raise UsageError("this layout has no place for a prompt; one with 'prompt_codes' in its list has")
        own = {TOKENS: tokens, **fields}
        prompted: Mapping[str, Any] = {span.field: [] for span in spans} if prompt is None else prompt
        values = {}
        for span in spans:
            value = (prompted if span.of_prompt else own).get(span.field)
            if value is None:
                whose = "the prompt's " if span.of_prompt else ""
                raise UsageError(f"the prefix of this layout needs {whose}{span.field}")
            values[span.key] = _as_array(value)
        return self._template.lay_out(self._template.before, [values])[0].ids

    def to_codes(self, ids: Any, prefix: Any = None) -> Array:
        """One generated sequence, with or without its prefix, as (codebooks, frames).

        It stops at the end id, and drops a frame that is not finished. An id in the wrong place is a `UsageError`.
        `prefix` is what the ids begin with, for when the layout cannot tell where that ends.
        """
        return ids_to_codes(self._template, _as_array(ids), None if prefix is None else _as_array(prefix))

    @staticmethod
    def model_inputs(batch: Mapping[str, Any]) -> Batch:
        """What a model of transformers takes of a batch: `model(**layout.model_inputs(batch))`."""
        return {key: batch[key] for key in MODEL_KEYS if key in batch}

    def check_packing(self, model: Any) -> None:
        """Run a model of transformers on two short packed rows, and raise if one sequence affects the next."""
        from shardtts.loading.sequences.probe import require_no_leak  # `Dataset` must not cost the import of torch.

        require_no_leak(model, self._template.padding(1).ids[0], self.vocab_size)


def _as_array(values: Any) -> Array:
    return np.asarray(values.cpu() if hasattr(values, "cpu") else values)
