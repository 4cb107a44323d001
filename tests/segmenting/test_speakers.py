import numpy as np
import pytest
import soundfile

from shardtts.fields.builtin.voice import voice_field
from shardtts.models.likeness import NUM_PIECES, SAME_VOICE, distance_to_main_voice, voices_of
from shardtts.models.running import place, run_batch
from shardtts.segmenting.speakers import is_same_voice, name_speakers

DIMS = 64
either_model = pytest.mark.parametrize("is_default_model", [True, False])


def made_up(people, is_default_model=True, seed=0):
    """Vectors and seconds. A person is a point, and the shorter a clip the further it strays from that."""
    rng = np.random.default_rng(seed)
    seconds = rng.uniform(2, 15, len(people))
    centres = np.array([np.random.default_rng([1, person]).normal(size=DIMS) for person in people])
    pieces = centres[:, None] + rng.normal(size=(len(people), NUM_PIECES, DIMS)) / np.sqrt(seconds)[:, None, None]
    vectors = pieces.reshape(len(people), -1) if is_default_model else pieces.mean(axis=1)
    return vectors.astype(np.float32), seconds


def named(people, earlier=(), is_default_model=True, **options):
    earlier = [*earlier, *[None] * (len(people) - len(earlier))]
    recordings = -np.arange(len(people)) // 7
    clips = made_up(people, is_default_model)
    return name_speakers(*clips, recordings, earlier, is_default_model=is_default_model, **options)


def by_appearance(people):
    order = list(dict.fromkeys(people))
    return [f"speaker_{order.index(person) + 1}" for person in people]


@either_model
@pytest.mark.parametrize(("num_people", "num_clips"), [(1, 1), (1, 3), (1, 150), (2, 10), (40, 1200)])
def test_speakers_are_found_and_numbered_as_they_appear(num_people, num_clips, is_default_model):
    people = np.random.default_rng(0).integers(num_people, size=num_clips).tolist()
    assert named(people, is_default_model=is_default_model) == by_appearance(people)


def test_no_clips_and_clips_that_do_not_vary():
    assert name_speakers([], [], [], [], is_default_model=True) == []
    assert is_same_voice([], [], [], made_up([0])[0], is_default_model=True).tolist() == []
    same = np.ones((3, NUM_PIECES * DIMS))
    assert name_speakers(same, [2] * 3, [0] * 3, [None] * 3, is_default_model=True) == ["speaker_1"] * 3


def test_new_clips_of_a_known_voice_get_its_name_and_a_new_voice_a_free_one():
    earlier = ["ana", "speaker_1"] * 3
    assert named([0, 1] * 3 + [2, 1, 0, 2], earlier) == [*earlier, "speaker_2", "speaker_1", "ana", "speaker_2"]


@pytest.mark.parametrize("num_speakers", [None, 2])
def test_earlier_names_are_kept_where_the_vectors_disagree(num_speakers):
    earlier = ["ana", "bo", "ana", "ana", "bo", "ana"]
    assert named([0, 0, 0, 1, 1, 1], earlier, num_speakers=num_speakers) == earlier


@pytest.mark.parametrize("earlier", [[], ["ana"] * 12, list("abcd") * 3])
@pytest.mark.parametrize("num_speakers", [1, 2, 3, 5, 20])
def test_a_stated_number_of_speakers_is_met(num_speakers, earlier):
    assert len(set(named([0, 1, 2] * 4, earlier, num_speakers=num_speakers))) == min(num_speakers, 12)


def test_a_name_that_must_be_split_stays_with_most_of_its_time():
    assert named([0] * 3 + [1] * 9, ["ana"] * 12, num_speakers=2) == ["speaker_1"] * 3 + ["ana"] * 9


def test_one_odd_clip_does_not_take_the_place_of_a_stated_speaker():
    people = [0, 1] * 10
    vectors, seconds = made_up([*people, 2])
    vectors[-1] += 3
    names = name_speakers(vectors, seconds, [0] * 21, [None] * 21, is_default_model=True, num_speakers=2)
    assert names[:-1] == by_appearance(people)


@either_model
@pytest.mark.parametrize("people", [[0] * 5, [0, 1, 2] * 5])
@pytest.mark.parametrize("sample", [[0], [1, 1], [9]])
def test_a_sample_picks_its_own_voice_or_none(people, sample, is_default_model):
    sample_vectors, _ = made_up(sample, is_default_model, seed=1)
    clips = made_up(people, is_default_model)
    found = is_same_voice(*clips, [0] * len(people), sample_vectors, is_default_model=is_default_model)
    assert found.tolist() == [person == sample[0] for person in people]


@either_model
@pytest.mark.parametrize("others", [[], [1], [1, 2, 3], [1] * 4])
def test_a_clip_is_compared_with_the_majority_of_its_speaker(others, is_default_model):
    clips = voices_of(*made_up([0] * 6 + others, is_default_model), is_default_model=is_default_model)
    distances = distance_to_main_voice(clips)
    for row, pairs in enumerate(clips.distances(clips)):
        true_ones = [other for other in range(6) if other != row]
        expected = np.average(pairs[true_ones], weights=clips.seconds[true_ones])
        assert distances[row] == pytest.approx(expected, abs=1e-3, rel=1e-4)
    assert (distances > SAME_VOICE).tolist() == [False] * 6 + [True] * len(others)


def test_ten_real_speakers_are_told_apart_and_a_narrator_stays_one(hub_model, test_data):
    field = voice_field(None)
    hub_model(field.model)
    model = place(lambda: field.load("cpu"), "cpu")

    def heard(paths):
        clips = [soundfile.read(path, dtype="float32") for path in paths]
        inputs = [next(field.steps(audio[: 15 * rate], rate, print)) for audio, rate in clips]
        seconds = [len(audio) / field.rate for audio in inputs]
        return [output.value for output in run_batch(model, inputs)], seconds, [0] * len(paths)

    paths = sorted(test_data.glob("recordings/librispeech_10_speakers/*/*.flac"))
    people, ten = [path.parent.name for path in paths], heard(paths)
    narrator = heard(sorted(test_data.glob("corpora/ljspeech/wavs/*.wav")))
    assert name_speakers(*ten, [None] * 80, is_default_model=True) == by_appearance(people)
    assert name_speakers(*narrator, [None] * 32, is_default_model=True) == ["speaker_1"] * 32

    sample, others = ten[0][:1], [column[1:] for column in ten]
    assert is_same_voice(*others, sample, is_default_model=True).tolist() == [each == people[0] for each in people[1:]]
    assert not is_same_voice(*narrator, sample, is_default_model=True).any()
