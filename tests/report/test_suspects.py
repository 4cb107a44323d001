import html
import io

import numpy as np
import pytest
import soundfile

import shardtts
from shardtts.audio.dsp.degrade import with_noise
from shardtts.audio.dsp.steps import resample
from shardtts.reading.packed import Packed
from shardtts.report.columns import Columns
from shardtts.report.copies import alike_pairs, joined
from shardtts.report.figures import score_charts
from shardtts.report.groups import medians_by_group
from shardtts.report.rules import CHECKS, rules_at
from shardtts.report.sampling import take_sample
from shardtts.report.suspects import apply_rule, find_suspects
from tests.corpora import RATE, all_ids, pack
from tests.report.test_report import found, report

NOISE = next(rule for rule in rules_at(RATE) if rule.score == "snr_db")


def babbling(seed, snr_db=50):
    """Ten syllables of random pitch and length, between silences."""
    random, parts = np.random.default_rng(seed), []
    for seconds, hz in zip(random.uniform(0.1, 0.25, 10), random.uniform(150, 250, 10), strict=True):
        phase = 2 * np.pi * np.cumsum(np.linspace(hz, 0.8 * hz, round(seconds * RATE))) / RATE
        voice = sum(np.sin(number * phase) / number for number in range(1, 40))
        parts.append(np.pad(0.1 * voice * np.hanning(len(voice)), RATE // 20))
    audio = np.concatenate(parts).astype(np.float32)
    return with_noise(audio, random.standard_normal(len(audio)).astype(np.float32), snr_db)


def utterance(folder, name, audio, **columns):
    soundfile.write(folder / f"{name}.wav", audio, RATE)
    return shardtts.Utterance(id=name, audio=folder / f"{name}.wav", **columns)


def reasons_by_id(dataset):
    packed = Packed(dataset)
    suspects = find_suspects(packed)
    return dict(zip(packed.ids(suspects.rows), map(suspects.reasons, suspects.rows), strict=True))


def noisy_rows(values, speakers):
    verdicts = apply_rule(NOISE, np.array(values, np.float32), np.array(speakers), np.ones(len(values), bool))
    return verdicts[0].rows.tolist()


def test_scores_make_suspects_until_they_are_marked_as_good_or_removed(tmp_path):
    ratios = {"a": 50, "b": 50, "c": 50, "d": 50, "e": 50, "hiss": 18, "roar": 8}
    corpus = [
        utterance(tmp_path, name, babbling(seed, snr_db), labels={"snr_db": -snr_db})
        for seed, (name, snr_db) in enumerate(ratios.items())
    ]
    pack(corpus, dataset := tmp_path / "out", fields=["audio"])
    assert reasons_by_id(dataset) == {}  # The label is not the score.

    shardtts.score(dataset, likeness=False, workers=0)
    reasons = reasons_by_id(dataset)
    assert list(reasons) == ["roar", "hiss"]
    assert reasons["hiss"][0].startswith("Noise: speech is")
    assert report(dataset, tmp_path, "--sample=0")[1] == {"roar", "hiss"}

    columns = Columns(Packed(dataset))
    chart = score_charts(columns, take_sample(columns, 0, progress=False))[0]
    threshold = next(each for each in chart.thresholds if each.value == 30)
    seconds = [len(babbling(seed)) / RATE for seed in range(7)]
    assert threshold[1:] == pytest.approx((sum(seconds[:5]), sum(seconds[5:])))

    shardtts.edit(dataset, [{"id": "hiss", "good": True}, {"id": "roar", "good": False}])
    assert list(reasons_by_id(dataset)) == ["roar"]
    assert report(dataset, tmp_path, "--sample=0")[1] == {"roar"}
    shardtts.edit(dataset, [{"id": "roar", "remove": True}])
    assert reasons_by_id(dataset) == {}


@pytest.mark.parametrize(("labels", "name"), [({}, "snr_db"), ({"snr_db": 0}, "score.snr_db")])
def test_the_suggested_filters_use_the_score_and_not_a_label_of_its_name(tmp_path, labels, name):
    corpus = [
        utterance(tmp_path, "clean", babbling(0, 50), labels=labels),
        utterance(tmp_path, "roar", babbling(1, 8), labels=labels),
    ]
    pack(corpus, dataset := tmp_path / "out", fields=["audio"])
    shardtts.score(dataset, likeness=False, workers=0)
    page = html.unescape(report(dataset, tmp_path, "--sample=0")[0].read_text("utf-8"))
    assert f'Filter(values={{"{name}": (20, None)}})' in page
    assert f'--where "{name}<20"' in page
    columns = Columns(Packed(dataset))
    assert score_charts(columns, take_sample(columns, 0, progress=False))[0].histogram.title == name

    assert all_ids(shardtts.Loader(dataset, filters=shardtts.Filter(values={name: (20, None)}))) == ["clean"]
    shardtts.remove(dataset, where=f"{name}<20")
    assert [item["id"] for item in shardtts.Dataset(dataset)] == ["clean"]


def test_a_clip_is_judged_against_its_own_speaker():
    assert noisy_rows([50, 52, 49, 51, 25, 25, 26, 24, 25, 26, np.nan], [0] * 5 + [1] * 6) == [4]


def test_a_speaker_with_few_clips_is_judged_against_the_corpus():
    assert noisy_rows([50, 52, 49, 51, 22, 40], range(6)) == [4]
    assert noisy_rows([24, 25, 23, 26, 22, 40], range(6)) == []


def test_the_bound_holds_for_a_whole_speaker_but_not_for_a_whole_corpus():
    assert noisy_rows([50] * 20 + [15] * 5, [0] * 20 + [1] * 5) == [20, 21, 22, 23, 24]
    assert noisy_rows([15] * 20 + [3], [0] * 21) == [20]


def test_every_rule_belongs_to_a_check_and_can_give_its_reason():
    assert list(dict.fromkeys(rule.title for rule in rules_at(RATE))) == list(CHECKS)
    for rule in rules_at(RATE):
        assert rule.reason(2, 1).startswith(f"{rule.reason(2, np.nan)} (usually 1")


def test_medians_by_group_are_numpys():
    random = np.random.default_rng(0)
    values, groups = random.normal(-30, 20, 500).astype(np.float32), random.integers(0, 80, 500)
    expected = [np.median(values[groups == n]) if sum(groups == n) >= 5 else np.nan for n in range(groups.max() + 1)]
    np.testing.assert_allclose(medians_by_group(values, groups, 5), expected, atol=1e-4)


def test_copies_are_found_after_encoding_and_beyond_the_sample(tmp_path):
    original, file = babbling(0), io.BytesIO()
    soundfile.write(file, resample(np.pad(original, (999, 0)), RATE, 8000), 8000, format="MP3")
    encoded = resample(soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0], 8000, RATE)
    corpus = [utterance(tmp_path, f"u{seed}", babbling(seed), text=f"Text {seed}.") for seed in range(12)]
    corpus += [
        utterance(tmp_path, "u0-mp3", encoded, text="Other."),
        utterance(tmp_path, "u1-quiet", babbling(1) * 0.7, text="Text 1."),
        utterance(tmp_path, "u2-again", babbling(99), text="Text 2."),
    ]
    pack(corpus, dataset := tmp_path / "out", fields=["audio"])
    assert sorted(found(dataset)["Duplicate audio"]) == ["u0-mp3", "u1-quiet"]
    assert "u1-quiet" in report(dataset, tmp_path, "--sample=2")[1]


def test_alike_signatures_meet_among_many_and_chains_are_joined():
    random = np.random.default_rng(0)
    signatures = random.standard_normal((5000, 256), np.float32)
    signatures[-50:] = signatures[:50] + 0.3 * signatures[-50:]
    pairs = alike_pairs(signatures / np.linalg.norm(signatures, axis=1, keepdims=True))
    assert {tuple(sorted(pair)) for pair in pairs.T.tolist()} == {(row, row + 4950) for row in range(50)}
    assert joined(np.array([9, 7, 5, 3, 9, 1]), np.array([[0, 1, 2], [1, 2, 3]])).tolist() == [3, 3, 3, 3, 3, 1]


@pytest.mark.parametrize("order", [1, -1])
def test_of_clips_with_one_text_the_lowest_id_is_named_as_the_other(tmp_path, order):
    clips = sorted((babbling(seed) for seed in range(3)), key=len)[::order]
    splits = {"a": "train", "b": "train", "c": "val"}
    corpus = [
        utterance(tmp_path, name, audio, text="The same.", split=splits[name])
        for name, audio in zip(splits, clips, strict=True)
    ]
    pack(corpus, tmp_path / "out", fields=["audio"])
    assert 'the same text as <bdi class="id">a</bdi>' in report(tmp_path / "out", tmp_path)[0].read_text()
