"""A change of voice between two phrases is found from their vectors."""

import numpy as np

from shardtts.models.likeness import NUM_PIECES, SAME_VOICE, distance_between_halves, voices_of
from shardtts.segmenting.turns import frames_of_turns


def test_each_change_is_found_also_where_two_blocks_of_phrases_meet():
    chance, changes = np.random.default_rng(0), [3, 499, 500, 700]
    voices = chance.normal(size=(len(changes) + 1, 1, 64))
    speakers = np.searchsorted(changes, np.arange(800), side="right")
    vectors = (voices[speakers] + chance.normal(0, 0.3, (800, NUM_PIECES, 64))).reshape(800, -1).astype(np.float32)
    spans = [(300 * number, 300 * number + 250) for number in range(800)]
    expected = [frame for number in changes for frame in (300 * number - 51, 300 * number)]
    assert list(frames_of_turns(spans, iter(vectors))) == expected


def test_a_clip_whose_halves_have_two_voices_stands_out():
    chance = np.random.default_rng(0)
    own, other = chance.normal(size=(2, 64))
    pieces = own + chance.normal(0, 0.3, (40, NUM_PIECES, 64))
    pieces[7, 2:] += other - own
    voices = voices_of(pieces.reshape(40, -1).astype(np.float32), np.full(40, 4), is_default_model=True)
    assert np.flatnonzero(distance_between_halves(voices) > SAME_VOICE).tolist() == [7]
