"""A dataset's codec codes become audio again."""

import functools
import os
from typing import TYPE_CHECKING

from shardtts.audio.dsp.steps import resample
from shardtts.errors import UsageError, require
from shardtts.fields.builtin.pretrained import Codec
from shardtts.fields.kinds import source_key
from shardtts.format.members import Array
from shardtts.reading.packed import Packed
from shardtts.recipes.graph import resolve_fields
from shardtts.recipes.recipe import load_recipe

if TYPE_CHECKING:
    from shardtts.models.running import Model


def decode_codes(packed: Packed, codes: Array, model: str | os.PathLike[str] | None) -> Array:
    from shardtts.models.running import Output, run_batch

    table = packed.manifest.recipe.get("codes")
    if "codes" not in packed.manifest.fields or not table or source_key("codes", table) != "model":
        raise UsageError(f"{packed.store.url()} has no codes of a neural codec")
    if model is None:
        raise UsageError(f"give the codec as model=; the dataset says that it was {table['model']!r}")
    codec, decoder = _open_codec(packed, os.fspath(model))
    is_valid = codes.ndim == 2 and codes.size > 0 and codes.dtype.kind in "iu"
    require(is_valid, "the codes' form", f"{codes.dtype} {codes.shape}", "whole numbers, as (codebooks, frames)")
    for extreme in (int(codes.min()), int(codes.max())):
        require(0 <= extreme < codec.num_classes(), "a code", extreme, f"from 0 to {codec.num_classes() - 1}")
    [output] = run_batch(decoder, [codes])
    if not isinstance(output, Output):
        raise output
    return resample(output.value, codec.family.output_rate, packed.manifest.sample_rate)


@functools.lru_cache(maxsize=1)
def _open_codec(packed: Packed, model: str) -> tuple[Codec, "Model"]:
    from shardtts.models.running import place

    recipe = load_recipe(fields=["codes"], overrides={"codes.model": model}, dataset_tables=packed.manifest.recipe)
    graph = resolve_fields(recipe, ["codes"])
    codec = graph.code["codes"]
    assert isinstance(codec, Codec)
    if graph.specs["codes"].fingerprint != packed.manifest.fields["codes"].fingerprint:
        if codec.misstates_hop:
            raise UsageError(
                f"the codes of {packed.store.url()} are either from another codec than {model}, or were cut to "
                "the wrong length by an earlier shardtts; extract them again with extract_latents"
            )
        raise UsageError(f"{model} is not the codec that the codes of {packed.store.url()} were made with")
    return codec, place(codec.family.load_decoder, "cpu")
