"""A new layer's recipe must not contradict what the dataset stores."""

import os
from collections.abc import Mapping
from typing import Any

from shardtts.building.plan.recipes.matching import graph_over
from shardtts.errors import UsageError
from shardtts.fields.base import AUDIO, Field
from shardtts.fields.builtin.imported import CODES, ImportedCodes
from shardtts.fields.builtin.own_model import FromFactory
from shardtts.fields.builtin.pretrained import FromPretrained
from shardtts.format.manifest import Manifest
from shardtts.recipes.graph import FieldGraph
from shardtts.text.imported import UNTRUSTED

_KEYS_THAT_CHANGE_NO_VALUE = ("format", "store", "on_device", "batch_seconds")


def require_inputs_fit(manifest: Manifest, graph: FieldGraph, field: str) -> None:
    """Refuse a field whose inputs the dataset lacks, or holds with other settings than the recipe's."""
    stored = manifest.stored_fields
    if AUDIO not in stored and field == AUDIO:
        raise UsageError("audio comes from a corpus, so run `pack` again, with audio in its --fields")
    if AUDIO not in stored and any(AUDIO in code.inputs() for code in graph.code.values()):
        raise UsageError(f"{field} needs the audio, which this dataset does not hold; run `pack` again with it")
    if isinstance(graph.code.get(CODES), ImportedCodes):
        raise UsageError("codes.column takes codes from a corpus, so run `pack` again, with codes in its --fields")
    for name in graph.specs[field].recipe_inputs:
        section = AUDIO if name == "sample_rate" else name
        if section in stored and _can_check_weights(graph.recipe.configured.get(section), manifest.recipe[section]):
            _require_same_weights(manifest, graph, field, section)
        elif section in stored or section in (AUDIO, "stft", *manifest.measured.values()):
            _require_same_keys(manifest, graph, section)


def require_shards_fit(manifest: Manifest, graph: FieldGraph, field: str) -> None:
    """Neither the field nor what is made from it may be in the shards with other settings."""
    spec = graph.specs[field]
    if field in manifest.shard_fields:
        packed = manifest.fields[field]
        if (packed.fingerprint, packed.suffix) != (spec.fingerprint, spec.suffix):
            raise UsageError(
                f"the shards hold {field} with other settings or weights; `drop` it first, or run `pack` again"
            )
    for name in manifest.shard_fields:
        if manifest.fields[name].recipe_inputs.get(field, spec.fingerprint) != spec.fingerprint:
            raise UsageError(f"the {name} in the shards was made from other {field} settings; run `pack` again")


def _can_check_weights(field: Field | None, packed: Mapping[str, Any]) -> bool:
    """Whether they can be hashed: not if only the dataset names them, and they are code, on the hub or elsewhere."""
    if isinstance(field, FromFactory):
        return not field.factory.startswith(UNTRUSTED)
    return isinstance(field, FromPretrained) and (field.model != packed.get("model") or os.path.isdir(field.model))


def _require_same_weights(manifest: Manifest, graph: FieldGraph, field: str, section: str) -> None:
    if graph_over(manifest, graph.recipe, section).specs[section].fingerprint != manifest.fields[section].fingerprint:
        raise UsageError(
            f"{field} is made from {section}, and the dataset's {section} is from other weights or settings "
            f"than the recipe's; extract {section} again first"
        )


def _require_same_keys(manifest: Manifest, graph: FieldGraph, section: str) -> None:
    for key, value in graph.recipe.to_tables().get(section, {}).items():
        packed = manifest.recipe[section].get(key, value)
        if value != packed and key not in _KEYS_THAT_CHANGE_NO_VALUE:
            raise UsageError(
                f"the recipe has {section}.{key} = {value!r:.60}, and the dataset was packed with "
                f"{packed!r:.60}; run `pack` again to change it"
            )
