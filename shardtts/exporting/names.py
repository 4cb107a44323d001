"""Names for files that are safe on any disk, whatever the ids are."""

import re
from collections import Counter
from collections.abc import Sequence

from shardtts.format.hashing import hash_text
from shardtts.format.names import key_for

_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d")  # On Windows, with any suffix.


def file_stems(ids: Sequence[str]) -> list[str]:
    """Each id's key in the shards, which is ASCII without a dot or slash, and a hash where only case would differ."""
    keys = [key_for(utterance_id) for utterance_id in ids]
    counts = Counter(key.lower() for key in keys)
    return [
        f"{key}~{hash_text(utterance_id):016x}" if counts[key.lower()] > 1 or _DEVICE.fullmatch(key.lower()) else key
        for utterance_id, key in zip(ids, keys, strict=True)
    ]
