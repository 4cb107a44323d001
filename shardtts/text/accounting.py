"""What a step of a front end says of characters that leave no trace in the tokens, or not the one that is spoken.

A warning's message names the characters and never the transcript, so that equal ones are counted together.
"""

from collections.abc import Iterable

from shardtts.reasons import Kind, Reason
from shardtts.text.symbols import describe_symbol

_MOST_NAMED = 5  # In one message. The value `symbols` has them all.


def dropped(characters: Iterable[str], by: str) -> Reason:
    """`by` names the step, such as "eSpeak"."""
    return _about(characters, Kind.DROPPED_CHARACTERS, f"{by} drops {{}}")


def spelt_out(characters: Iterable[str], by: str) -> Reason:
    return _about(characters, Kind.SPELT_OUT, f"{by} says the name of {{}}")


def _about(characters: Iterable[str], kind: Kind, message: str) -> Reason:
    symbols = sorted(set(characters))
    names = ", ".join(map(describe_symbol, symbols[:_MOST_NAMED]))
    if len(symbols) > _MOST_NAMED:
        names += " and more"
    return Reason(kind, message.format(names), {"symbols": symbols})
