"""Whether the dataset's recipe can spell a transcript, told while it is typed and not only when it is saved."""

from functools import cached_property
from typing import NamedTuple

from shardtts.building.plan.recipes.matching import Given, layer_graph, match_layer
from shardtts.errors import Rejected, UsageError
from shardtts.fields.base import Field
from shardtts.fields.symbolic import Symbolic
from shardtts.format.index import Record
from shardtts.reading.packed import Packed
from shardtts.reasons import Kind, Reason
from shardtts.recipes.recipe import Recipe

_TOKENS = "tokens"


class Spelling(NamedTuple):
    refusal: str | None = None  # Why `edit` would not take it.
    warnings: tuple[str, ...] = ()


class Speller:
    def __init__(self, packed: Packed, given: Given) -> None:
        self._packed = packed
        self._given = given

    def check(self, clip: Record) -> Spelling:
        if not clip.text or _TOKENS not in self._packed.manifest.stored_fields:
            return Spelling()
        reasons: list[Reason] = []
        try:
            field = self._field_for(clip)
            inputs = {"text": clip.text, "speaker": clip.speaker, "language": clip.language, "labels": clip.labels}
            available = inputs | {"warn": reasons.append}
            if available.keys() >= set(field.inputs()):  # A user's own tokens may be made from the audio.
                tokens = field.compute(**{name: available[name] for name in field.inputs()})
                self._require_enough_frames(len(tokens), clip.num_samples)
        except Rejected as rejected:
            return Spelling(refusal=f"The recipe does not take this text: {rejected}")
        except UsageError as error:
            return Spelling(warnings=(f"the spelling cannot be checked: {error}",))
        return Spelling(warnings=tuple(dict.fromkeys(reason.message for reason in reasons)))

    def _require_enough_frames(self, num_tokens: int, num_samples: int) -> None:
        recipe, _ = self._as_stored
        num_frames = recipe.stft.num_frames(num_samples)
        if recipe.limits.frame_per_token and num_tokens > num_frames:
            raise Rejected.because(Kind.MORE_TOKENS_THAN_FRAMES, f"{num_tokens} against {num_frames}")

    def _field_for(self, clip: Record) -> Field:
        """The field that makes the clip's tokens. Symbols that were learnt grow, as they will in the edit."""
        manifest = self._packed.manifest
        recipe, field = self._as_stored
        if isinstance(field, Symbolic) and _TOKENS in manifest.provenance.learnt:
            return field.learn([clip], manifest.vocabularies[_TOKENS].symbols, recipe.field)
        return field

    @cached_property
    def _as_stored(self) -> tuple[Recipe, Field]:
        store, manifest = self._packed.store, self._packed.manifest
        recipe = match_layer(store, manifest, _TOKENS, self._given).for_layer(store, manifest, _TOKENS)
        return recipe, layer_graph(store, manifest, recipe, _TOKENS).code[_TOKENS]
