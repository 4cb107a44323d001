"""Word times and durations from a CTC model."""

import sys

import numpy as np
import pytest
import torch

import shardtts
from benchmarks import alignment
from shardtts.audio.dsp.timing import frame_counts, letter_times, token_bounds
from shardtts.corpus.textgrids import TextGrids
from shardtts.models.ctc import Aligner
from shardtts.models.files import Pretrained
from shardtts.models.running import place
from tests.corpora import add, manifest, pack, rejects, voice, write_wav
from tests.small_models import largest_difference, values_of


def corpus_of(folder, texts):
    return [
        shardtts.Utterance(id=f"u{n}", audio=write_wav(folder / f"{n}.wav", 1.5 + n / 3, n), text=text)
        for n, text in enumerate(texts)
    ]


def test_letters_meet_unless_a_pause_parts_two_words():
    marks = np.array([[0.1, 0.5, 0.6, 1.0], [0.12, 0.52, 0.62, 1.02]])
    times = letter_times(marks, [2, 1, 1], 1.1)
    np.testing.assert_allclose(times, [[0.06, 0.31, 0.56, 0.96], [0.31, 0.56, 0.76, 1.1]])
    tokens = np.array(list("_a_b_ _c_,_ _d_"))
    bounds = token_bounds(times, np.char.isalpha(tokens).astype(int), tokens == "_", 1.1)
    np.testing.assert_allclose(np.diff(bounds), [0.06, 0.25, 0, 0.25, 0, 0, 0, 0.2, 0, 0.1, 0, 0.1, 0, 0.14, 0])


@pytest.mark.parametrize("num_frames", [1, 19, 20, 21, 500])
def test_frames_sum_exactly_and_no_token_goes_without(num_frames):
    for seed in range(50):
        random = np.random.default_rng(seed)
        ends = np.cumsum(random.exponential(size=20) * (random.random(20) < 0.6))
        counts = frame_counts(np.append(0, ends / ends[-1] * (num_frames + 0.9)), num_frames)
        assert (len(counts), counts.sum()) == (20, num_frames)
        assert counts.min() >= (num_frames >= 20)


@pytest.mark.parametrize("recipe", ["coqui_vits", "f5", "tacotron2"])
def test_every_token_and_word_has_its_time_as_alone(tmp_path, recogniser, recipe, device):
    corpus = corpus_of(tmp_path, ["Oh.", "- A café, too - isn't it?", "Mr. Li & 21 men"])
    fields, keys = ["word_times", "durations"], {}
    for out, seconds in ((tmp_path / "alone", 0.1), (tmp_path / "batched", 120)):
        for field in fields:
            keys |= {f"{field}.model": recogniser("ctc"), f"{field}.batch_seconds": seconds}
        pack(corpus, out, recipe, fields=["mel", *fields], overrides=keys, device=device)
    for field in fields:
        assert largest_difference(values_of(out, field), values_of(tmp_path / "alone", field)) == 0
    data = shardtts.Dataset(out)
    assert (len(data), "phones" in data.fields) == (3, False)
    for item in data:
        durations, times = item["durations"], item["word_times"]
        assert (len(durations), durations.sum()) == (len(item["tokens"]), item["mel"].shape[1])
        assert durations.min() >= 1
        assert np.diff([0, *times.T.ravel(), item["num_samples"] / data.sample_rate + 1e-6]).min() >= 0
        assert list(times[1] > times[0]) == [word != "-" for word in item["text"].split()]
    assert any("hardly hears" in warning for warning in manifest(out)["warnings"])


def test_what_cannot_be_aligned_says_why(tmp_path, recogniser):
    corpus, folder = corpus_of(tmp_path, ["Fine.", "...", "Привет", "too long " * 20]), recogniser("ctc")
    pack(corpus, out := tmp_path / "a", fields=["word_times"], overrides={"word_times.model": folder}, max_rejected=1)
    kinds = {name: reason.partition(":")[0] for name, reason in rejects(out).items()}
    assert kinds == {"u1": "nothing to align", "u2": "unknown letter", "u3": "more letters than frames"}
    with pytest.raises(shardtts.Error, match="these tokens are phonemes"):
        pack(corpus[:1], tmp_path / "b", "vits", fields=["durations"], overrides={"durations.model": folder})


def test_a_long_clip_keeps_its_frame_grid(recogniser):
    aligner = place(lambda: Aligner(Pretrained.find(str(recogniser("ctc")), with_text=True), 16000), "cpu")
    clips = [voice(seconds, rate=16000).astype(np.float32) / 32768 for seconds in (1, 31.003, 2)]
    with torch.no_grad():
        found = aligner.log_probabilities(clips)
    assert list(map(len, found)) == [(len(clip) - 400) // 320 + 1 for clip in clips]


def test_durations_follow_the_source_that_was_named_last(test_data, recogniser, tmp_path):
    clip = test_data / "corpora/ljspeech/wavs/LJ001-0002.wav"
    corpus = [shardtts.Utterance(id=clip.stem, audio=clip, text="in being comparatively modern.")]
    ways = {
        "tokens": {"model": recogniser("ctc")},
        "phones": {"phones.textgrids": test_data / "corpora/textgrid/ljspeech_mfa"},
    }
    outs = [tmp_path / "a", tmp_path / "b"]
    for out, order in zip(outs, (["tokens", "phones"], ["phones", "tokens"]), strict=True):
        pack(corpus, out, fields=["audio"])
        for companion in order:
            add("durations", out, **ways[companion])
            item = shardtts.Dataset(out)[0]
            assert len(item["durations"]) == len(item[companion])
    assert len(shardtts.Loader(shardtts.Mix([outs[1]] * 2), fields=["durations"])) == 1
    with pytest.raises(shardtts.Error, match="cannot be mixed"):
        shardtts.Loader(shardtts.Mix(outs), fields=["durations"])


def test_real_boundaries_are_near_the_montreal_aligners(test_data, hub_model, tmp_path):
    clip = test_data / "corpora/ljspeech/wavs/LJ001-0020.wav"
    name = hub_model("facebook/wav2vec2-base-960h", with_text=True)
    text = 'the "lower-case" being in fact invented in the early Middle Ages.'
    fields = ["word_times", "durations"]
    keys = {f"{field}.model": name for field in fields}
    pack([shardtts.Utterance(id=clip.stem, audio=clip, text=text)], tmp_path, fields=fields, overrides=keys)
    data = shardtts.Dataset(tmp_path)
    expected = alignment.reference_words(TextGrids(test_data / "corpora/textgrid/ljspeech_mfa"), clip.stem)
    by_frames = list(alignment.from_durations(data[0], data.vocabularies["tokens"], 256 / 22050))
    for found in (alignment.from_word_times(data[0]), by_frames):
        errors = np.abs(list(alignment.errors_ms(found, expected)))
        assert len(errors) >= 10
        assert errors.mean() < 50
    assert manifest(tmp_path)["warnings"] == {}


def test_durations_without_a_source_name_both(clips):
    with pytest.raises(shardtts.UsageError, match=r"phones\.textgrids.*durations\.model"):
        add("durations", clips)


@pytest.mark.parametrize("error", ["ImportError", "OSError", "RuntimeError"])
def test_a_torchaudio_that_cannot_be_loaded_is_explained(tmp_path, recogniser, monkeypatch, error):
    pack(corpus_of(tmp_path, ["Oh."]), tmp_path / "out")
    model = recogniser("ctc")
    (tmp_path / "torchaudio.py").write_text(f"raise {error}('built for another torch')")
    monkeypatch.syspath_prepend(tmp_path)
    for module in ("torchaudio", "torchaudio.functional"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    with pytest.raises(shardtts.Error, match=r"aligning needs torchaudio, .*\(built for another torch\)"):
        add("word_times", tmp_path / "out", model=model)
