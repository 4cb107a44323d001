"""Published configs are recipes. Their tokens are the trainer's own or are not made."""

import json

import numpy as np
import pytest

import shardtts
from shardtts import Tokenizer
from shardtts.recipes.recipe import load_recipe
from tests.corpora import add, pack, write_piper_config

# The rate, FFT, window and hop; the fields beside audio; and something that must be listed as not honoured.
PUBLISHED = {
    "bert_vits2.json": ((44100, 2048, 2048, 512), {"mel"}, "BERT"),
    "bigvgan_v2_44khz.json": ((44100, 2048, 2048, 512), {"mel"}, None),
    "coqui_glow_tts_with_comments.json": ((22050, 1024, 1024, 256), {"mel", "tokens"}, "max_seq_len = 500"),
    "coqui_tacotron2_ddc.json": ((22050, 1024, 1024, 256), {"mel"}, "ja_jp_phonemizer"),
    "piper_en_US-ljspeech-medium.onnx.json": ((22050, 1024, 1024, 256), {"mel", "tokens"}, None),
    "styletts2_config_ft.yml": ((24000, 2048, 1200, 300), set(), "its mel"),
    "xtts_v2.json": ((22050, 1024, 1024, 256), set(), "BPE"),
}
COQUI = {"model": "glow_tts", "audio": {}}
COQUI_PHONEMES = COQUI | {"use_phonemes": True, "phoneme_language": "en-us"}
VITS_DATA = {"sampling_rate": 22050, "filter_length": 1024, "win_length": 1024, "hop_length": 256}
VITS_DATA |= {"n_mel_channels": 80, "mel_fmin": 0, "mel_fmax": None, "add_blank": True}


def written(folder, config):
    (folder / "config.json").write_text(config if isinstance(config, str) else json.dumps(config))
    return folder / "config.json"


def round_trip(path, text):
    tokenizer = Tokenizer.from_recipe(path)
    return tokenizer.decode(tokenizer.encode(text))


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_config_packs_and_lists_what_is_not_honoured(test_data, corpus, tmp_path, name):
    sizes, fields, listed = PUBLISHED[name]
    result = pack(shardtts.Corpus(corpus, limit=2), tmp_path, test_data / "configs" / name)
    data = shardtts.Dataset(tmp_path)
    stft = data.recipe["stft"]
    assert (data.sample_rate, stft["n_fft"], stft["window_samples"], stft["hop_samples"]) == sizes
    assert (len(data), set(data.recipe["fields"])) == (2, {"audio", *fields})
    assert data[0]["text"]
    not_honoured = " ".join(notice for notice in result.notices if "not honoured" in notice)
    assert listed in not_honoured if listed else not not_honoured


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model": "xtts", "audio": {"sample_rate": 22050}}, "BPE"),
        ({"data": VITS_DATA}, "Bert-VITS2"),
        ({"data": VITS_DATA | {"text_cleaners": ["japanese_cleaners"]}}, "japanese_cleaners"),
        ({"data": VITS_DATA | {"text_cleaners": ["cjke_cleaners"], "cleaned_text": True}}, "cjke_cleaners"),
        (COQUI | {"text_cleaner": "french_cleaners"}, "french_cleaners"),
        (COQUI | {"text_cleaner": "phoneme_cleaners", "datasets": [{"language": "fr-fr"}]}, "phoneme_cleaners"),
        (COQUI | {"characters": {"characters_class": "mine.Letters", "characters": "ab"}}, "Letters"),
        (COQUI_PHONEMES | {"phonemizer": "gruut"}, "gruut"),
        ({"phoneme_type": "pinyin"}, "pinyin"),
        ({"phoneme_id_map": {"_": [0], "^": [1], "$": [2], "a": [3, 4]}}, "have several"),
    ],
)
def test_tokens_that_would_not_be_the_trainers_are_not_made_in_any_way(corpus, tmp_path, config, cause):
    is_piper = config.keys().isdisjoint({"audio", "data"})
    path = write_piper_config(tmp_path / "a.json", "en", "a", **config) if is_piper else written(tmp_path, config)
    few, out = shardtts.Corpus(corpus, limit=1), tmp_path / "out"
    assert any(cause in notice and "no tokens" in notice for notice in pack(few, out, path).notices)
    assert "tokens" not in shardtts.Dataset(out).fields
    for ask in (
        lambda: Tokenizer.from_recipe(path),
        lambda: pack(few, out, path, fields=["tokens"]),
        lambda: add("tokens", out),
    ):
        with pytest.raises(shardtts.UsageError, match="makes no tokens"):
            ask()
    own_choice = {"tokens.phonemizer": "none", "tokens.symbols": "corpus", "tokens.cleaners": []}
    pack(few, out, path, fields=["tokens"], overrides=own_choice)
    assert len(shardtts.Dataset(out)[0]["tokens"])


def test_coquis_phonemes_key_is_the_symbol_set(tmp_path):
    characters = {"characters_class": "TTS.tts.utils.text.characters.IPAPhonemes", "characters": "ehlort"}
    characters |= {"phonemes": "ˈəɛðɹʊhlo", "punctuations": ". "}
    path = written(tmp_path, COQUI_PHONEMES | {"characters": characters, "text_cleaner": "phoneme_cleaners"})
    assert Tokenizer.from_recipe(path).symbols == ["<PAD>", *"hloðəɛɹʊˈ. "]
    assert round_trip(path, "Hello there.") == "həlˈoʊ ðˈɛɹ."
    assert "espeak-ng" in load_recipe(path).notices[0]


@pytest.mark.parametrize(
    ("cleaner", "language", "text", "cleaned"),
    [
        ("phoneme_cleaners", "", "Mr. Li paid $1.50", "Mr. Li paid one dollar fifty cents"),
        ("phoneme_cleaners", "en-us", "Mr. Li & I (2nd)", "mister Li and I second"),
        ("phoneme_cleaners", "", "£1.01, -4; 1914", "one pound sterling one penny, minus four, nineteen fourteen"),
        ("english_cleaners", "en", "At 9:00 AM or 14:05.", "at nine a m or two oh five p m."),
        ("multilingual_cleaners", "fr", "Lui & moi", "lui et moi"),
    ],
)
def test_coquis_cleaners_follow_the_language_of_its_datasets(tmp_path, cleaner, language, text, cleaned):
    path = written(tmp_path, COQUI | {"text_cleaner": cleaner, "datasets": [{"language": language}]})
    assert round_trip(path, text) == cleaned


@pytest.mark.parametrize(("name", "log", "gain"), [("np.log10", np.log10, 1), ("np.log", np.log, 3)])
def test_coquis_normalization_holds_with_any_logarithm_and_gain(tmp_path, name, log, gain):
    audio = {"log_func": name, "spec_gain": gain, "ref_level_db": 2, "min_level_db": -12, "max_norm": 1}
    mel, magnitudes = load_recipe(written(tmp_path, COQUI | {"audio": audio})).field("mel"), np.logspace(-7, 3, 50)
    expected = np.clip(2 * (gain * log(magnitudes) - 2 + 12) / 12 - 1, -1, 1)
    assert np.abs(mel.compress(magnitudes) - expected).max() < 1e-6


def test_coquis_frames_may_be_given_in_milliseconds(tmp_path):
    audio = {"win_length": None, "hop_length": None, "frame_length_ms": 40, "frame_shift_ms": 10}
    stft = load_recipe(written(tmp_path, COQUI | {"audio": audio})).stft
    assert (stft.window_samples, stft.hop_samples) == (882, 220)


def test_comments_are_skipped_and_an_error_names_the_line_of_the_file(tmp_path):
    text = '{/* a\n"b" */ "model": "vits", // it\'s "c\n"url": "tcp://a/*", "audio": {"sample_rate": 8000}\n'
    assert load_recipe(written(tmp_path, text + "}")).audio.sample_rate == 8000
    with pytest.raises(shardtts.UsageError, match=r"config\.json: .* line 4 column 1"):
        load_recipe(written(tmp_path, text + "]"))
