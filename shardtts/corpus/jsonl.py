"""JSON Lines with named keys, as in NeMo's manifests."""

import json
from collections.abc import Iterator

from shardtts.corpus.listing import Listing
from shardtts.corpus.rows import utterance_from_row
from shardtts.corpus.utterance import LeftOut, Utterance


def recognises(line: str) -> bool:
    return line.startswith("{")


def read(listing: Listing) -> Iterator[Utterance | LeftOut]:
    for number, line in listing.lines():
        try:
            row = json.loads(line)
        except (ValueError, RecursionError) as error:
            yield LeftOut("", listing.source(number), f"malformed row: not JSON: {error}")
            continue
        if isinstance(row, dict):
            yield utterance_from_row(row, listing, number)
        else:
            yield LeftOut("", listing.source(number), "malformed row: not a JSON object")
