"""What building the dataset left out or warned of."""

import re
from collections import Counter
from typing import NamedTuple

from shardtts.building.output.rejects import read_rejects
from shardtts.corpus.utterance import EXCLUDED
from shardtts.errors import MissingFileError
from shardtts.format import names
from shardtts.format.manifest import Tally
from shardtts.reading.packed import Packed

_UNKNOWN = "unknown symbol"
_UNKNOWN_WARNING = re.compile(rf"{_UNKNOWN} (.*) was (dropped|mapped to .*)")
_BETWEEN_SYMBOLS = re.compile(r"""(?<=[)'"]), (?=['"])""")


class Loss(NamedTuple):
    kind: str
    layer: str | None
    tally: Tally


class Losses(NamedTuple):
    """Each list has the commonest first."""

    rejected: list[Loss]
    warnings: list[Loss]
    unknown_symbols: list[tuple[tuple[str, str], int]]  # A symbol and what was done about it, and the utterances.
    excluded_ids: list[str]
    missing_files: list[str]


def find_losses(packed: Packed) -> Losses:
    rejected, warnings, excluded, missing = [], [], [], []
    unknown: Counter[tuple[str, str]] = Counter()
    for layer in [None, *packed.manifest.layers]:
        part = packed.manifest if layer is None else packed.manifest.layers[layer]
        rejected += [Loss(kind, layer, tally) for kind, tally in part.rejected.items()]
        for kind, tally in part.warnings.items():
            if match := _UNKNOWN_WARNING.fullmatch(kind):
                unknown[match[1], match[2]] += tally.count
            else:
                warnings.append(Loss(kind, layer, tally))
        name = names.in_layer(layer, names.REJECTED)
        try:
            for entry in read_rejects(packed.store, name) if part.rejected.keys() & {_UNKNOWN, EXCLUDED} else ():
                if entry.kind == EXCLUDED:
                    excluded.append(entry.id)
                elif entry.kind == _UNKNOWN:
                    symbols = _BETWEEN_SYMBOLS.split(entry.reason.partition(": ")[2])
                    unknown.update((symbol, "utterance rejected") for symbol in symbols)
        except MissingFileError:  # Readers do not need it, so a copy of the dataset may lack it.
            missing.append(name)
    for losses in (rejected, warnings):
        losses.sort(key=lambda loss: -loss.tally.count)
    return Losses(rejected, warnings, unknown.most_common(), excluded, missing)
