"""Fingerprints are stored, so their encoding never changes."""

import msgpack
import numpy as np
import pytest

from shardtts.format.hashing import pack_values, unpack_values

VALUES = [None, True, -1, 127, 128, 2**63 - 1, 2**64 - 1, 1.0, b"\xff", "é" * 40, "not UTF-8: \udcff", {"k": [0.5]}]


@pytest.mark.parametrize("value", [*VALUES, np.float64(0.1)], ids=ascii)
def test_values_are_packed_as_msgpack_packs_them_and_come_back(value):
    packed = pack_values([value])
    assert packed == msgpack.packb([value], unicode_errors="surrogatepass")
    assert unpack_values(packed) == [value]
