"""Audio steps, pitch, energy, statistics and alignments."""

import shutil
import sys

import librosa
import numpy as np
import pyloudnorm
import pytest
import soundfile

import shardtts
from shardtts.demo.speech import synthesiser
from shardtts.recipes.recipe import load_recipe
from tests.corpora import RATE, cli, make_corpus, pack, rejects, voice, write_wav


@pytest.fixture(scope="module")
def speech():
    with synthesiser() as (speak, _):
        return np.trim_zeros(speak("We were away a year ago and we are all well", "en-us")) / 32768


def packed_item(folder, samples, keys, recipe="coqui_vits", fields=("audio", "mel"), rate=RATE):
    soundfile.write(folder / "a.wav", samples, rate)
    pack([shardtts.Utterance(id="a", audio=folder / "a.wav")], folder / "out", recipe, fields=fields, overrides=keys)
    return shardtts.Dataset(folder / "out")["a"]


def write_textgrid(path, ends, labels):
    intervals = "".join(
        f'{start}\n{end}\n"{label}"\n' for start, end, label in zip([0, *ends], ends, labels, strict=False)
    )
    head = f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n{ends[-1]}\n<exists>\n1\n'
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'{head}"IntervalTier"\n"phones"\n0\n{ends[-1]}\n{len(ends)}\n{intervals}', encoding="utf-8")


def test_a_channel_can_be_chosen(tmp_path):
    stereo = np.stack([voice(1, 1), voice(1, 2)], axis=1)
    assert np.array_equal(packed_item(tmp_path, stereo, {"audio.channel": 1})["audio"] * 32768, voice(1, 2))
    with pytest.raises(shardtts.Error, match="no such channel"):
        packed_item(tmp_path, stereo, {"audio.channel": 2})


def test_trimming_equals_librosa_and_fields_follow_the_stored_audio(tmp_path, speech):
    padded = np.pad(speech, (9000, 7000))
    item, recipe = (
        packed_item(tmp_path, padded, {"audio.steps": "trim", "audio.trim.db": 30}),
        load_recipe("coqui_vits"),
    )
    assert np.array_equal(item["audio"], librosa.effects.trim(padded, top_db=30)[0])
    assert np.array_equal(item["mel"], recipe.field("mel").compute(item["audio"], RATE, recipe.stft))


def test_an_inner_silence_is_shortened_and_the_speech_kept(tmp_path, speech):
    keys = {"audio.steps": ["shorten_silences"], "audio.shorten_silences.max_seconds": 0.3}
    audio = packed_item(tmp_path, np.concatenate([speech, np.zeros(3 * RATE), speech]), keys)["audio"]
    assert 0.2 < (len(audio) - 2 * len(speech)) / RATE < 0.6
    assert (audio**2).sum() == pytest.approx(2 * (speech**2).sum(), rel=0.001)


def test_levels_and_the_order_of_steps(tmp_path, speech):
    audio = packed_item(tmp_path, speech, {"audio.steps": ["peak", "loudness"], "audio.loudness.lufs": -30})["audio"]
    assert pyloudnorm.Meter(RATE).integrated_loudness(audio) == pytest.approx(-30, abs=0.05)
    audio = packed_item(tmp_path, speech, {"audio.steps": ["loudness", "peak"]})["audio"]
    assert np.abs(audio).max() == pytest.approx(0.95, abs=1e-4)
    audio = packed_item(tmp_path, speech[:4000], {"audio.steps": ["loudness"], "audio.loudness.lufs": -1})["audio"]
    np.testing.assert_allclose(audio, speech[:4000] / np.abs(speech[:4000]).max(), atol=1e-4)


@pytest.mark.parametrize("rate", [1000, 1500, 2000, 2999, 3000, 3001, 4000])
def test_loudness_is_reached_at_very_low_rates(tmp_path, rate):
    tone = 0.5 * np.sin(2 * np.pi * 300 * np.arange(RATE) / RATE)
    keys = {"audio.sample_rate": rate, "audio.steps": ["loudness"], "audio.loudness.lufs": -30}
    audio = packed_item(tmp_path, tone, keys, fields=["audio"])["audio"]
    # The standard's weighting is flat at 300 Hz, and it takes 0.691 from the level.
    assert 10 * np.log10((audio**2).mean()) - 0.691 == pytest.approx(-30, abs=0.25)


def test_denoising_removes_noise_and_shifts_nothing(tmp_path, speech):
    clean = np.pad(speech, RATE)
    noisy = clean + 0.02 * np.random.default_rng(0).standard_normal(len(clean))
    audio = packed_item(tmp_path, noisy, {"audio.steps": ["denoise"]})["audio"]
    assert len(audio) == len(clean)
    assert audio[-RATE // 2 :].std() < 0.002
    assert max(range(-600, 600), key=lambda shift: np.roll(audio, shift) @ clean) in (-1, 0, 1)


def test_a_missing_library_names_its_extra(tmp_path, monkeypatch, speech):
    monkeypatch.setitem(sys.modules, "parselmouth", None)
    with pytest.raises(shardtts.Error, match=r"needs praat-parselmouth; run `.* install 'shardtts\[pitch\]'`"):
        packed_item(tmp_path, speech, {}, fields=["f0"])


@pytest.mark.parametrize("recipe", ["vocos", "hifigan"], ids=["centred", "not centred"])
def test_f0_and_energy_lie_on_the_frames_of_the_mel(tmp_path, recipe):
    tone = np.concatenate([0.5 * np.sin(2 * np.pi * 220 * np.arange(24000) / 24000), np.zeros(24123)])
    keys = {"audio.sample_rate": 24000, "stft.hop_samples": 300}
    item = packed_item(tmp_path, tone, keys, recipe, ["audio", "mel", "f0", "energy", "linear"], 24000)
    assert item["f0"].shape == item["voiced"].shape == item["energy"].shape == item["mel"].shape[1:]
    assert item["f0"][2:78] == pytest.approx(220, abs=0.5)
    assert (item["voiced"][2:79].all(), item["voiced"][82:].any()) == (True, False)
    np.testing.assert_allclose(item["energy"], np.linalg.norm(item["linear"], axis=0), rtol=1e-5)


@pytest.mark.parametrize(("recipe", "first_centre"), [("tacotron2", 0), ("vits", 128)])
def test_f0_is_taken_at_the_centre_of_each_frame(tmp_path, recipe, first_centre):
    time = np.arange(RATE + 77) / RATE
    f0 = packed_item(tmp_path, 0.5 * np.sin(2 * np.pi * (200 * time + 150 * time**2)), {}, recipe, ["f0"])["f0"]
    expected = 200 + 300 * (first_centre + 256 * np.arange(len(f0))) / RATE  # 3.5 Hz a frame.
    assert f0[3:-3] == pytest.approx(expected[3:-3], abs=0.3)


def test_the_manifest_has_statistics_of_shards_and_layers(tmp_path):
    pack(make_corpus(tmp_path, 12), out := tmp_path / "out", fields=["audio", "mel", "energy"], shard_hours=5 / 3600)
    shardtts.add_field("f0", out, workers=0)
    data = shardtts.Dataset(out)
    for name in ("mel", "f0", "energy"):
        values = np.atleast_2d(np.concatenate([item[name] for item in data], axis=-1)).astype(float)
        values = values[values > 0][None] if name == "f0" else values
        expected = {measure: getattr(values, measure)(axis=1) for measure in ("mean", "std", "min", "max")}
        assert data.statistics[name] == {
            "frames": values.shape[1],
            **{k: pytest.approx(v, rel=1e-5) for k, v in expected.items()},
        }


def test_durations_sum_to_the_frames_and_silences_stay(tmp_path):
    labels = ["" if number % 10 in (0, 1) else "a" for number in range(100)]
    write_textgrid(tmp_path / "grids/0/a.TextGrid", [round(0.03 * number, 2) for number in range(1, 101)], labels)
    keys, fields = (
        {"phones.textgrids": tmp_path / "grids"},
        ["mel", "durations", "f0", "energy", "phone_f0", "phone_energy"],
    )
    item = packed_item(tmp_path, voice(3), keys, fields=fields)
    assert item["durations"].sum() == item["mel"].shape[1] == 258
    assert shardtts.Dataset(tmp_path / "out").vocabularies["phones"] == ["<pad>", "a", "sil"]
    assert item["phones"].tolist() == [2, *[1] * 8] * 10
    for field in ("f0", "energy"):
        parts = np.split(item[field], np.cumsum(item["durations"])[:-1])
        assert item[f"phone_{field}"] == pytest.approx([part[part > 0].mean() for part in parts], rel=1e-5)


def test_export_align_and_import_on_a_packed_dataset(tmp_path):
    ids = ["spk/take.1", "short", "absent", "broken", "mute"]
    audio = write_wav(tmp_path / "a.wav")
    corpus = [shardtts.Utterance(id=name, audio=audio, text="..." if name == "mute" else "A cat.") for name in ids]
    pack(corpus, out := tmp_path / "out", fields=["audio", "mel"])
    assert "left out 'mute'" in cli("export", "mfa", out, tmp_path / "mfa").stdout
    assert (tmp_path / "mfa/mfa_dict.txt").read_text() == "AH0 AH0\nK_AE1_T K AE1 T\n"
    for lab in (tmp_path / "mfa/mfa_inputs/0").glob("*.lab"):
        if lab.stem != "absent":
            write_textgrid(
                tmp_path / f"grids/{lab.stem}.TextGrid", [0.25, 0.5 if lab.stem == "short" else 1], ["AH0", "K"]
            )
    (tmp_path / "grids/broken.TextGrid").write_text("not a TextGrid")

    options = {"overrides": {"phones.textgrids": tmp_path / "grids"}, "workers": 2, "max_rejected": 1}
    result = shardtts.add_field("durations", out, **options)
    assert result.rejected == {"missing input": 3, "TextGrid of other audio": 1}
    assert result.notices[0].startswith("phones: rejected 2 x no TextGrid")
    item = shardtts.Dataset(out)["spk/take.1"]
    assert (item["phones"].tolist(), item["durations"].tolist()) == ([1, 2], [22, 64])

    write_textgrid(tmp_path / "grids/absent.TextGrid", [1], ["AH0"])
    assert shardtts.add_field("durations", out, **options).utterances == 2


def test_real_alignments(test_data, tmp_path):
    grids = shutil.copytree(
        test_data / "corpora/textgrid/ljspeech_mfa", tmp_path / "grids", copy_function=shutil.copyfile
    )
    grids.chmod(0o755)
    options = {"fields": ["mel", "durations"], "overrides": {"phones.textgrids": grids}}
    pack(test_data / "corpora/ljspeech", out := tmp_path / "out", "tacotron2", **options)
    data = shardtts.Dataset(out)
    assert (len(data), rejects(out)) == (32, {})
    assert all(item["durations"].sum() == item["mel"].shape[1] for item in data)
    expected = data["LJ001-0002"]
    spelt = " ".join(data.vocabularies["phones"][number] for number in expected["phones"])
    assert spelt == "IH1 N B IY1 IH0 NG K AH0 M P EH1 R AH0 T IH0 V L IY0 M AA1 D ER0 N sp sil"
    for saved_as in ("short", "utf16"):
        shutil.copyfile(
            test_data / f"corpora/textgrid/converted/LJ001-0002.{saved_as}.TextGrid", grids / "LJ001-0002.TextGrid"
        )
        assert "mel" not in pack(test_data / "corpora/ljspeech", out, "tacotron2", **options).computed
        np.testing.assert_equal(shardtts.Dataset(out)["LJ001-0002"], expected)


def test_an_utterance_never_gets_another_speakers_textgrid(tmp_path):
    audio = write_wav(tmp_path / "a.wav")
    for name in ("A/001", "p1_002"):
        write_textgrid(tmp_path / f"grids/{name}.TextGrid", [1], ["a"])
    corpus = [shardtts.Utterance(id=name, audio=audio) for name in ("A/001", "B/001", "wav/p1/p1_002")]
    pack(
        corpus, tmp_path / "out", fields=["phones"], overrides={"phones.textgrids": tmp_path / "grids"}, max_rejected=1
    )
    assert list(rejects(tmp_path / "out")) == ["B/001"]
