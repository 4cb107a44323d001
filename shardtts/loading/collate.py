"""The built-in collates by name, bound to a dataset."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shardtts.errors import UsageError, require, unknown_name
from shardtts.fields.base import AUDIO
from shardtts.fields.builtin.quantized import Mulaw, Quantized
from shardtts.fields.builtin.spectra import Mel
from shardtts.fields.settings import parse_settings
from shardtts.format.manifest import Axis
from shardtts.format.members import TEXT
from shardtts.loading.collates.acoustic import TransformerTts, Vits
from shardtts.loading.collates.base import Batch, BuiltInCollate, Context, lengths
from shardtts.loading.collates.fine_tuning import F5, Piper
from shardtts.loading.collates.general import Crop, Pad
from shardtts.loading.collates.language_model import LanguageModel
from shardtts.loading.collates.vocoders import Gan, ParakeetVocoder, WaveRnn
from shardtts.reading.axes import axis_by_lengths, axis_of
from shardtts.reading.code_shapes import count_codebooks
from shardtts.reading.decode import Item
from shardtts.reading.packed import LABELS, Packed

COLLATES: dict[str, type[BuiltInCollate]] = {
    "pad": Pad,
    "crop": Crop,
    "vits": Vits,
    "piper": Piper,
    "f5": F5,
    "transformer_tts": TransformerTts,
    "gan": Gan,
    "parakeet_vocoder": ParakeetVocoder,
    "wavernn": WaveRnn,
    "language_model": LanguageModel,
}


class Collate:
    """A built-in collate with its options, such as `Collate("crop", frames=64)`.

    A collate turns a list of utterances into a batch. Give it as `Loader(collate=...)`, or to `Dataset.collate`. A
    collate that needs no options can be given by its name alone.

    Args:
        name: One of `pad`, `crop`, `vits`, `piper`, `f5`, `transformer_tts`, `gan`, `parakeet_vocoder`, `wavernn` and
            `language_model`.
        **settings: That collate's options. An unknown one is an error.
    """

    def __init__(self, name: str, **settings: Any) -> None:
        if name not in COLLATES:
            raise unknown_name("collate", name, COLLATES)
        self._collate = parse_settings(COLLATES[name], settings, name)


def built_in_collate(collate: str | Collate) -> BuiltInCollate:
    require(isinstance(collate, str | Collate), "collate", collate, "a name, a shardtts.Collate or a function")
    return (Collate(collate) if isinstance(collate, str) else collate)._collate


@dataclass(frozen=True)
class BoundCollate:
    """A built-in collate that knows its dataset: a function from utterances to a batch of tensors.

    It takes audio as 16-bit samples too, which saves a copy.
    """

    collate: BuiltInCollate
    context: Context

    def __call__(self, items: Sequence[Item]) -> Batch:
        import torch  # `Dataset` offers collates, and must not cost the import of torch.

        # Utterances from `Dataset` have no seed, and follow torch's, as its `DataLoader` expects.
        items = [item if "seed" in item else item | {"seed": (int(torch.randint(2**62, ())),)} for item in items]
        try:
            batch = self.collate(self.context, [self.collate.with_noise(item) for item in items])
        except KeyError as error:  # Not checked beforehand, as some collates never look at the field that is missing.
            self._require_field(error.args[0], items)
            raise
        return {
            name: torch.from_numpy(value) if isinstance(value, np.ndarray) else value for name, value in batch.items()
        }

    def with_added(self, names: Sequence[str], items: Sequence[Item]) -> "BoundCollate":
        """The collate for keys that transforms added. An array as long as the audio is cropped along with it."""
        for name in names:
            if lacking := [item["id"] for item in items if name not in item]:
                raise UsageError(
                    f"a transform adds {name!r} to some utterances and not to {lacking[0]!r}; add it to all"
                )
        axes = {name: self._axis_of_added(name, items) for name in names}
        context = replace(self.context, added=tuple(names), axes={**self.context.axes, **axes})
        return BoundCollate(self.collate, context)

    def _axis_of_added(self, name: str, items: Sequence[Item]) -> Axis:
        if not all(isinstance(item[name], np.ndarray) and item[name].ndim > 0 for item in items):
            return Axis.OTHER
        samples = np.array([item["num_samples"] for item in items])
        return axis_by_lengths(lengths([item[name] for item in items]), samples, self.context.stft)

    def _require_field(self, name: str, items: Sequence[Item]) -> None:
        lacking = [item["id"] for item in items if name not in item]
        if name in self.context.fields and lacking:
            fields = [field for field in self.context.fields if field != TEXT]
            raise UsageError(
                f"the utterance {lacking[0]!r} has no {name}, as a layer may leave some out; give the Dataset "
                f"fields={fields} to include only those that have all of these, or leave {name} out of that list"
            ) from None


def bind_collate(
    collate: BuiltInCollate,
    packed: Packed,
    fields: Sequence[str],
    num_speakers: int,
    *,
    prompt_fields: Sequence[str] = (),
    max_tokens: int | None = None,
    packing: bool = False,
) -> BoundCollate:
    needed = set(collate.needed_fields())
    if collate.noise_snr_db:
        needed.add(AUDIO)
    if missing := needed - set(fields):
        raise UsageError(f"this collate needs {', '.join(sorted(missing))} among the fields")
    context = Context(
        fields=tuple(fields),
        pad_values={name: vocabulary.pad_id for name, vocabulary in packed.manifest.vocabularies.items()},
        sample_rate=packed.manifest.sample_rate,
        stft=packed.stft,
        mel=packed.settings(Mel, "mel"),
        bits={"mulaw": packed.settings(Mulaw, "mulaw").bits, "quantized": packed.settings(Quantized, "quantized").bits},
        defaults=packed.loader_defaults,
        num_classes=packed.num_classes,
        vocabularies=packed.vocabularies,
        num_speakers=num_speakers,
        axes={name: axis_of(packed, name) for name in fields if name not in (TEXT, LABELS)},
        count_codebooks=functools.partial(count_codebooks, packed),
        prompt_fields=tuple(prompt_fields),
        max_tokens=max_tokens,
        packing=packing,
    )
    collate.check(context)
    return BoundCollate(collate, context)
