"""What a layout must know of a field of codes before it reads any: its codebooks, and its frames that are no repeat."""

import numpy as np

from shardtts.errors import UsageError
from shardtts.format.members import Array, decode_array
from shardtts.reading.fetch import fetch_members
from shardtts.reading.packed import Packed

_ROWS_PER_READ = 1024


def count_codebooks(packed: Packed, name: str) -> int:
    """Of a stored field that is (codebooks, frames), or (frames,) with one codebook."""
    present = packed.has(name) & packed.kept
    if not present.any():
        raise UsageError(f"no utterance of {packed.store.url()} has {name}")
    [codes] = _read_codes(packed, name, np.array([present.argmax()]))
    return len(codes)


def unrepeated_lengths(packed: Packed, name: str) -> Array:
    """For each row, how many frames have another first code than the frame before. 0 where the field is lacking."""
    lengths = np.zeros(packed.manifest.num_rows, np.uint32)
    rows = np.flatnonzero(packed.has(name) & packed.kept)
    for start in range(0, len(rows), _ROWS_PER_READ):
        some = rows[start : start + _ROWS_PER_READ]
        lengths[some] = [np.count_nonzero(np.diff(codes[0], prepend=-1)) for codes in _read_codes(packed, name, some)]
    return lengths


def _read_codes(packed: Packed, name: str, rows: Array) -> list[Array]:
    found = fetch_members(packed, rows, [name]).whole()
    return [np.atleast_2d(decode_array("npy", members[name])).astype(np.int64) for members in found]
