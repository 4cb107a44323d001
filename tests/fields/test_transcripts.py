"""What a recogniser heard, the character error rate, and filtering by it."""

import dataclasses
import shutil
import warnings

import numpy as np
import pytest
import soxr
import torch
import transformers as hf

import shardtts
from shardtts.audio.dsp.pieces import quiet_cuts
from shardtts.cli.layers import merge
from shardtts.cli.transcripts import extract_cer
from shardtts.models.files import Pretrained
from shardtts.reading.packed import Packed
from shardtts.text.spoken import character_error_rate
from tests.corpora import add, all_ids, manifest, pack, read_rows, write_wav
from tests.devices import on_every_device
from tests.small_models import values_of


def heard_in(dataset):
    return {name: value.tobytes().decode() for name, value in values_of(dataset, "heard").items()}


def column_of(dataset):
    packed = Packed(dataset)
    column = packed.table_of("cer")["cer.value"]
    assert column.dtype == np.float64
    return dict(zip(packed.ids(np.arange(len(column))), column.tolist(), strict=True))


def stored_rates(dataset):
    return {name: value.item() for name, value in values_of(dataset, "cer").items()}


def passing(dataset, max_cer):
    return all_ids(shardtts.Loader(dataset, fields=["audio"], filters=shardtts.Filter(max_cer=max_cer), num_workers=0))


def utterances(folder, texts, language="en"):
    return [
        shardtts.Utterance(id=f"u{n}", audio=write_wav(folder / f"{n}.wav", 1 - n / 9, n), text=text, language=language)
        for n, text in enumerate(texts)
    ]


@pytest.mark.parametrize(
    ("transcript", "heard", "language", "rate"),
    [
        ('"Don’t," said Mrs. Müller & Dr. Lee.', "DON'T SAID MISSUS MULLER AND DOCTOR LEE", "en-GB", 0),
        ("In fourteen fifty-five, ten percent", "in 1455 10%", "und", 0),
        ("said Mr Rafferty to Dr Who", "said Mr. Rafferty to doctor who", "en", 0),
        ("wood-cutters", "wood cutters", "en", 0),
        ("Dr. Weiß, 3", "dr weiss 3", "de", 0),
        ("schön", "schon", "de", 1 / 5),
        ("这个问题。", "這個 問題", "zh-CN", 0),
        ("二零二四年七月十四日，一千零一十人，一百一十，百分之三点五", "2024年7月14日 1010人 110 3.5%", "zh", 0),
        ("这个问题", "这个问好", "zh", 1 / 4),
        ("ＡＩです、はい。", "ai です はい", "ja", 0),
        ("за\u0301мок", "Замок", "ru", 0),
        ("कम", "काम", "hi", 1 / 2),
        ("kitten", "sitting", "en", 3 / 6),
        ("word", "", "en", 1),
        ("...", "word", "en", 4),
        ("one", "1" * 60, "en", 20),
    ],
)
def test_only_what_is_spoken_counts(transcript, heard, language, rate):
    assert character_error_rate(transcript, heard, language) == rate


@pytest.mark.parametrize("length", [3000, 3001, 3020, 5999, 20011])
def test_a_long_clip_is_cut_in_its_pauses(length):
    audio = np.where(np.arange(length) % 700 < 200, 0, 1).astype(np.float32)
    cuts = quiet_cuts(audio, 3000, 10)
    assert (cuts[0], cuts[-1], len(cuts) > 2) == (0, length, length > 3000)
    assert 500 <= np.diff(cuts).min() <= np.diff(cuts).max() <= 3000
    assert not any(audio[cut - 40 : cut + 40].any() for cut in cuts[1:-1])


@torch.no_grad()
@on_every_device
def test_a_ctc_model_hears_in_a_batch_what_it_hears_alone(clips, recogniser, device):
    add("heard", clips, model=(folder := recogniser("ctc")), device=device)
    model, processor = hf.AutoModelForCTC.from_pretrained(folder), hf.AutoProcessor.from_pretrained(folder)
    for name, heard in heard_in(clips).items():
        audio = soxr.resample(shardtts.Dataset(clips)[name]["audio"], 22050, 16000)
        logits = model(processor(audio, sampling_rate=16000, return_tensors="pt").input_values).logits[0]
        expected = processor.decode(logits.argmax(-1)).replace("<unk>", "").replace("<s>", "").replace("</s>", "")
        assert heard.split() == expected.split() != []


def test_whisper_hears_each_window_in_the_clips_language_as_alone(clips, recogniser, device):
    add("heard", clips, model=(folder := recogniser("whisper")), device=device)
    model = hf.AutoModelForSpeechSeq2Seq.from_pretrained(folder)
    extractor, tokenizer = hf.AutoFeatureExtractor.from_pretrained(folder), hf.AutoTokenizer.from_pretrained(folder)

    def alone(name, language):
        audio = soxr.resample(shardtts.Dataset(clips)[name]["audio"], 22050, 16000)
        features = extractor(audio, sampling_rate=16000, return_tensors="pt").input_features
        return tokenizer.decode(model.generate(features, language=language)[0], skip_special_tokens=True)

    heard, languages = heard_in(clips), {"u0": "en", "u2": "en", "u3": "zh", "u4": "zh", "u5": "zh", "u8": "zh"}
    assert {name: heard[name] for name in languages} == {name: alone(name, own) for name, own in languages.items()}
    assert any(heard[name] != alone(name, "en") for name in languages)
    assert len({heard[name] for name in languages}) > 2
    assert len(heard["u1"].split()) >= 5  # 10 s, in windows of 2 s.


@pytest.mark.parametrize("kind", ["ctc", "whisper"])
def test_half_precision_hears_too(tmp_path, recogniser, kind):
    keys = {"heard.model": recogniser(kind), "heard.precision": "bfloat16"}
    pack(utterances(tmp_path, "ab"), tmp_path / "out", fields=["heard"], overrides=keys)
    assert [bool(text) for text in heard_in(tmp_path / "out").values()] == [True, True]


def test_a_language_that_whisper_lacks_is_rejected_and_none_is_detected(tmp_path, recogniser):
    english, swedish, unnamed = utterances(tmp_path, "abc")
    corpus = [english, dataclasses.replace(swedish, language="sv"), dataclasses.replace(unnamed, language="und")]
    pack(corpus, out := tmp_path / "out", fields=["audio"])
    add("heard", out, model=recogniser("whisper"), max_rejected=0.5)
    assert sorted(heard_in(out)) == ["u0", "u2"]
    assert "has no 'sv'" in read_rows(out / "layers/heard/rejected.jsonl")[0]["reason"]


def test_the_table_has_the_rates_and_nan_where_there_is_none(clips, recogniser, capsys):
    with pytest.raises(shardtts.Error, match="has no cer"):
        passing(clips, 1)
    extract_cer(str(clips), overrides={"heard.model": recogniser("ctc"), "heard.languages": ["zh"]}, workers=0)
    rates, column = stored_rates(clips), column_of(clips)
    value = shardtts.Dataset(clips)["u5"]["cer"]
    assert (value.dtype, value.shape) == (np.float32, (1,))
    assert {name: rate for name, rate in column.items() if not np.isnan(rate)} == rates
    assert (len(column), len(rates)) == (10, 7)
    ranked = sorted(rates, key=rates.get)
    assert passing(clips, rates[ranked[2]]) == sorted(ranked[:3])
    assert passing(clips, float("inf")) == sorted(ranked)
    assert f"worst are:\n  {rates[ranked[-1]]:.3f}  '{ranked[-1]}'" in capsys.readouterr().out


def test_ipa_is_warned_of_and_no_transcript_gets_no_rate(tmp_path, recogniser, capsys):
    texts = {"ipa": "ðə kwˈɪk bɹˈaʊn fˈɑːks", "none": "", "plain": "A fox."}
    audio = write_wav(tmp_path / "a.wav")
    corpus = [shardtts.Utterance(id=name, audio=audio, text=text, language="en") for name, text in texts.items()]
    pack(corpus, out := tmp_path / "out", fields=["audio"])
    extract_cer(str(out), overrides={"heard.model": recogniser("ctc")}, workers=0, max_rejected=0.5)
    printed = capsys.readouterr().out
    assert "rejected 1 x no transcript" in printed
    assert "warning 1 x the transcript is phonemes" in printed
    assert sorted(stored_rates(out)) == ["ipa", "plain"]

    with pytest.warns(UserWarning, match="1 utterances .* are left out, since they have no cer"):
        assert all_ids(shardtts.Loader(out)) == ["ipa", "plain"]
    with warnings.catch_warnings(action="error"):
        assert all_ids(shardtts.Loader(out, fields=["audio"])) == sorted(texts)


def test_a_mended_transcript_needs_no_new_recognition(tmp_path, recogniser):
    corpus, out = utterances(tmp_path, ["one", "two", "three", "four"]), tmp_path / "out"
    pack(corpus[:3], out, fields=["audio"])
    assert add("cer", out, **{"heard.model": recogniser("ctc")}).computed == {"heard": 3, "cer": 3}
    letters = [letter for letter in heard_in(out)["u1"] if letter.isalpha()]
    corpus[1] = dataclasses.replace(corpus[1], text="".join(letters[:-1]))
    pack(corpus[:3], out, fields=["audio"])
    assert list(manifest(out)["layers"]) == ["heard"]
    assert add("cer", out).computed == {"cer": 1}
    assert passing(out, 1 / (len(letters) - 1)) == ["u1"]

    pack(corpus[3:], out, None, append=True)
    rates = stored_rates(out)
    assert (column_of(out), len(rates)) == (rates, 4)
    merge(str(out), workers=0)
    assert (column_of(out), manifest(out)["layers"]) == (rates, {})


def test_pack_stores_both_and_parts_only_listen(tmp_path, recogniser):
    corpus, keys = utterances(tmp_path, ["one", "two", "three", "four"]), {"heard.model": recogniser("ctc")}
    pack(corpus, whole := tmp_path / "whole", fields=["cer"], overrides=keys)
    assert (sorted(manifest(whole)["fields"]), column_of(whole)) == (["cer", "heard"], stored_rates(whole))
    pack(corpus, out := tmp_path / "out", fields=["audio"], shard_hours=1.5 / 3600)
    for part in ("0/2", "1/2"):
        shardtts.add_field("cer", out, overrides=keys, part=part, workers=0, device="cpu")
    assert add("cer", out, **keys).computed == {"cer": 4}
    assert column_of(out) == column_of(whole)


def test_a_recognisers_text_files_count_for_it_alone(clips, recogniser, tmp_path):
    folder = shutil.copytree(recogniser("ctc"), tmp_path / "model")
    add("heard", clips, model=folder)
    before, for_features = heard_in(clips), Pretrained.find(str(folder)).fingerprint
    letter = next(filter(str.isalpha, "".join(before.values())))  # What random weights hear depends on torch.
    (folder / "vocab.json").write_text((folder / "vocab.json").read_text().replace(f'"{letter}"', '"É"'))
    assert add("heard", clips).computed == {"heard": 10}
    assert heard_in(clips) == {name: text.replace(letter, "É") for name, text in before.items()} != before
    assert Pretrained.find(str(folder)).fingerprint == for_features


def test_what_is_no_recogniser_is_refused(clips, model):
    with pytest.raises(shardtts.Error, match=r"must set heard\.model"):
        add("cer", clips)
    for kind, message in {"wav2vec2": "has no tokenizer", "hubert": "is no HubertForCTC"}.items():
        with pytest.raises(shardtts.Error, match=message):
            add("heard", clips, model=model(kind))
    with pytest.raises(shardtts.Error, match="max_cer"):
        shardtts.Filter(max_cer=-1)


@pytest.mark.parametrize("name", ["facebook/wav2vec2-base-960h", "openai/whisper-tiny"])
def test_a_real_model_tells_a_wrong_transcript_from_a_right_one(test_data, hub_model, tmp_path, name):
    folder = test_data / "corpora/ljspeech"
    texts = {row[0]: row[2] for row in (line.split("|") for line in (folder / "metadata.csv").read_text().splitlines())}
    sources = {"LJ001-0002": "LJ001-0002", "LJ001-0008": "LJ001-0013"}
    corpus = [
        shardtts.Utterance(id=clip, audio=folder / f"wavs/{clip}.wav", text=texts[source], language="en")
        for clip, source in sources.items()
    ]
    pack(corpus, tmp_path, fields=["cer"], overrides={"heard.model": hub_model(name, with_text=True)})
    rates = column_of(tmp_path)
    assert rates["LJ001-0002"] < 0.2 < 0.6 < rates["LJ001-0008"]
