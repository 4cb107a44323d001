"""The layouts of well-known trainers. Both add their own ids to Llama 3's 128,256."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class NamedLayout(NamedTuple):
    layout: tuple[int | str, ...]
    settings: Mapping[str, Any]
    codec: str
    codebooks: int
    classes: int


_END_OF_TURN = 128009

_ORPHEUS = NamedLayout(
    layout=(
        128259,  # Start of the human's turn.
        "tokens",
        _END_OF_TURN,
        128260,  # End of the human's turn.
        128261,  # Start of the model's turn.
        128257,  # Start of speech.
        "codes",
        128258,  # End of speech.
        128262,  # End of the model's turn.
    ),
    settings={"codes_offset": 128266, "pad_id": 128263, "text_loss": True, "drop_repeats": True},
    codec="SNAC at 24 kHz",
    codebooks=7,
    classes=4096,
)

NAMED_LAYOUTS = {"orpheus": _ORPHEUS}
