"""A dataset's codec codes become audio again."""

import functools
import math
import os
from typing import TYPE_CHECKING

from shardtts.audio.dsp.steps import resample
from shardtts.errors import UsageError, require
from shardtts.fields.builtin.imported import CODES, ImportedCodes
from shardtts.fields.builtin.pretrained import Codec
from shardtts.fields.kinds import source_key
from shardtts.format.members import Array
from shardtts.reading.packed import Packed
from shardtts.recipes.graph import resolve_fields
from shardtts.recipes.recipe import load_recipe

if TYPE_CHECKING:
    from shardtts.models.running import Model

_FRAME_RATE_TOLERANCE = 0.05  # SNAC's 11.72 frames a second go by the name of 12.


def decode_codes(packed: Packed, codes: Array, model: str | os.PathLike[str] | None) -> Array:
    from shardtts.models.hosting import Output
    from shardtts.models.running import run_batch

    table = packed.manifest.recipe.get(CODES, {})
    source = source_key(CODES, table)
    if CODES not in packed.manifest.fields or source not in ("model", "column"):
        raise UsageError(f"{packed.store.url()} has no codes of a neural codec")
    imported = packed.settings(ImportedCodes, CODES) if source == "column" else None
    if model is None:
        known = "its corpus brought the codes" if imported else f"it was {table['model']!r}"
        raise UsageError(f"give the codec as model=; the dataset says that {known}")
    codec, decoder = _open_codec(packed, os.fspath(model), imported)
    is_valid = codes.ndim == 2 and codes.size > 0 and codes.dtype.kind in "iu"
    require(is_valid, "the codes' form", f"{codes.dtype} {codes.shape}", "whole numbers, as (codebooks, frames)")
    for extreme in (int(codes.min()), int(codes.max())):
        require(0 <= extreme < codec.num_classes(), "a code", extreme, f"from 0 to {codec.num_classes() - 1}")
    [output] = run_batch(decoder, [codes])
    if not isinstance(output, Output):
        raise output
    frame_rate = codes.shape[1] * codec.family.output_rate / len(output.value)
    if imported and not math.isclose(frame_rate, imported.frame_rate, rel_tol=_FRAME_RATE_TOLERANCE):
        raise _other_codec(packed, model, f": it has {frame_rate:.4g} frames a second, not {imported.frame_rate:g}")
    return resample(output.value, codec.family.output_rate, packed.manifest.sample_rate)


@functools.lru_cache(maxsize=1)
def _open_codec(packed: Packed, model: str, imported: ImportedCodes | None) -> tuple[Codec, "Model"]:
    from shardtts.models.running import place

    recipe = load_recipe(fields=[CODES], overrides={"codes.model": model}, dataset_tables=packed.manifest.recipe)
    graph = resolve_fields(recipe, [CODES])
    codec = graph.code[CODES]
    assert isinstance(codec, Codec)
    if imported:  # Nothing says which weights made them.
        if codec.num_classes() != imported.classes:
            raise _other_codec(packed, model, f": it has {codec.num_classes()} classes, not {imported.classes}")
    elif graph.specs[CODES].fingerprint != packed.manifest.fields[CODES].fingerprint:
        if codec.misstates_hop:
            raise UsageError(
                f"the codes of {packed.store.url()} are either from another codec than {model}, or were cut to "
                "the wrong length by an earlier shardtts; extract them again with extract_latents"
            )
        raise _other_codec(packed, model)
    return codec, place(codec.family.load_decoder, "cpu")


def _other_codec(packed: Packed, model: str | os.PathLike[str], evidence: str = "") -> UsageError:
    return UsageError(f"{model} is not the codec that the codes of {packed.store.url()} were made with{evidence}")
