"""Clips that were cut to one length must mix as well as any others."""

import numpy as np

import shardtts
from tests.corpora import pack_lengths


def test_a_batch_has_as_many_speakers_as_a_random_draw_when_ids_go_speaker_by_speaker(tmp_path):
    numbers = range(3200)
    in_order_of_ids = sorted(numbers, key=str)
    speaker_of = {number: f"s{place // 32}" for place, number in enumerate(in_order_of_ids)}
    out = pack_lengths(tmp_path, [0.5] * 3200, speaker=[speaker_of[number] for number in numbers])

    batches = shardtts.Loader(out, batch_size=32, collate=list)
    speakers = [len({item["speaker"] for item in batch}) for batch in batches]

    assert 26.5 < np.mean(speakers) < 28.5  # 32 independent draws from 100 give 27.5.
