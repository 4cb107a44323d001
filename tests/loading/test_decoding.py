"""Heavy decoding is shared among the cores, and changes no batch."""

import threading
from unittest import mock

import pytest

import shardtts
from shardtts.loading import prefetch
from tests.corpora import digest, pack_lengths


@pytest.mark.parametrize("transforms", [None, [dict]])
def test_all_cores_decode_one_batch_at_once(tmp_path, monkeypatch, transforms):
    out = pack_lengths(tmp_path, [1 + number / 100 for number in range(16)], recipe_keys={"audio.format": "flac"})
    expected = digest(shardtts.Loader(out, batch_size=16, transforms=transforms, num_workers=1))
    together, decode_items = threading.Barrier(4, timeout=20), prefetch.decode_items

    def decode_together(*arguments):
        together.wait()
        return decode_items(*arguments)

    monkeypatch.setattr(prefetch, "_count_decoders", lambda: 4)
    with mock.patch.object(prefetch, "decode_items", decode_together):
        assert digest(shardtts.Loader(out, batch_size=16, transforms=transforms)) == expected
