"""The front ends of Piper and F5-TTS. What is expected came from the code of piper-tts 1.8.0 and f5-tts 1.1.22."""

import importlib.metadata
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import shardtts
from shardtts import Tokenizer
from shardtts.reading.packed import Packed
from shardtts.report.figures import coverage
from tests.corpora import ROOT, pack, write_piper_config, write_wav
from tests.text.test_text import pack_texts

pytestmark = pytest.mark.filterwarnings("ignore:unknown symbol")


def read_sentences(name):
    lines = (ROOT / "tests/fixtures/trainer_ids" / name).read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


PIPER, F5 = read_sentences("piper.jsonl"), read_sentences("f5.jsonl")
PHONEMES = {symbol for sentence in PIPER for symbol in "".join(sentence["phonemes"])}
F5_VOCABULARY = sorted({symbol for sentence in F5 for symbol in sentence["symbols"]} - {"🙂"})


def spelt(tokenizer, text, language=None):
    return "".join(tokenizer.symbols[number] for number in tokenizer.encode(text, language))


def framed(sentences):
    return "".join(f"^_{''.join(f'{symbol}_' for symbol in sentence)}$" for sentence in sentences)


def f5_ids(symbols):
    return [F5_VOCABULARY.index(symbol) if symbol in F5_VOCABULARY else 0 for symbol in symbols]


@pytest.fixture
def voice(tmp_path):
    """Writes a config, and gives its path."""
    return lambda name="en", **keys: write_piper_config(tmp_path / "voice.onnx.json", name, PHONEMES, **keys)


@pytest.mark.parametrize("name", dict.fromkeys(sentence["voice"] for sentence in PIPER))
def test_pipers_published_config_gives_pipers_ids(test_data, name):
    path = test_data / "configs/piper_en_US-ljspeech-medium.onnx.json"
    tokenizer = Tokenizer.from_recipe(path, {} if name == "en" else {"tokens.language": name})
    for sentence in PIPER:
        if sentence["voice"] == name:
            assert tokenizer.encode(sentence["text"]) == sentence["ids"], sentence["text"]


def test_stored_tokens_are_pipers_with_the_voice_of_each_language(tmp_path, voice):
    audio, sentences = write_wav(tmp_path / "a.wav", 4), [each for each in PIPER if each["voice"] != "en-us"]
    corpus = [
        shardtts.Utterance(id=str(number), audio=audio, text=sentence["text"], language=sentence["voice"])
        for number, sentence in enumerate(sentences)
    ]
    result = pack(corpus, tmp_path / "out", voice(), fields=["tokens"])
    data, tokenizer = shardtts.Dataset(tmp_path / "out"), Tokenizer.from_dataset(tmp_path / "out")
    for number, sentence in enumerate(sentences):
        assert spelt(tokenizer, sentence["text"], sentence["voice"]) == framed(sentence["phonemes"])
        assert data[str(number)]["tokens"].tolist() == tokenizer.encode(sentence["text"], sentence["voice"])
    assert any("28 transcripts" in notice and "--tokens.language" in notice for notice in result.notices)


def test_a_cedilla_is_a_symbol_of_its_own(voice):
    assert spelt(Tokenizer.from_recipe(voice("de")), "Ich nicht.") == framed(["ɪc\u0327 nˈɪc\u0327t."])


@pytest.mark.parametrize("language", [None, "en", "en-US", "en_GB", "eng"])
def test_the_configs_voice_reads_every_accent_of_its_language(voice, language):
    assert spelt(Tokenizer.from_recipe(voice("en")), "Go far", language) == framed(["ɡˌəʊ fˈɑː"])
    assert spelt(Tokenizer.from_recipe(voice("en-us")), "Go far", language) == framed(["ɡˌoʊ fˈɑːɹ"])


def test_threads_keep_their_own_voices(voice):
    tokenizer, sentences = Tokenizer.from_recipe(voice()), [each for each in PIPER if each["voice"] != "en-us"] * 3
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda each: spelt(tokenizer, each["text"], each["voice"]), sentences))
    assert found == [framed(each["phonemes"]) for each in sentences]


def test_vowel_clusters_and_characters_are_as_the_config_says(tmp_path):
    clusters = write_piper_config(tmp_path / "a.json", "en", ["h", "ˈ", "aɪ"], vowel_clusters=[["a", "ɪ"]])
    assert spelt(Tokenizer.from_recipe(clusters), "Hi") == "^_h_ˈ_aɪ_$"
    characters = write_piper_config(tmp_path / "b.json", "fr", "Ete\u0301", phoneme_type="text")
    assert spelt(Tokenizer.from_recipe(characters), "Été") == framed(["E\u0301te\u0301"])


def test_odd_text_and_unknown_voices_do_not_reach_espeak(voice):
    tokenizer = Tokenizer.from_recipe(voice())
    assert tokenizer.encode("one\0two") == tokenizer.encode("one two")
    with pytest.warns(UserWarning, match="already phonemes"):
        assert spelt(tokenizer, "nˈɪçt") == framed(["nˈɪc\u0327t"])
    for language in ("xx", "gmw/de"):
        with pytest.raises(shardtts.Rejected, match="no voice"):
            tokenizer.encode("Hi", language)
    with pytest.raises(shardtts.UsageError, match=r"tokens\.language is 'xx'"):
        Tokenizer.from_recipe(voice("xx"))


def test_f5_gives_f5s_ids_and_pads_them_with_minus_one(tmp_path):
    (tmp_path / "vocab.txt").write_text("".join(f"{symbol}\n" for symbol in F5_VOCABULARY), encoding="utf-8")
    keys = {"tokens.symbols": tmp_path / "vocab.txt"}
    pack_texts(tmp_path, [sentence["text"] for sentence in F5], "f5", fields=["tokens"], overrides=keys)
    tokenizer = Tokenizer.from_dataset(tmp_path / "out")
    batch = next(iter(shardtts.Loader(tmp_path / "out")))
    assert (len(batch["id"]), tokenizer.pad_id) == (len(F5), -1)
    for number, row in zip(batch["id"], batch["tokens"].tolist(), strict=True):
        sentence = F5[int(number)]
        ids = f5_ids(sentence["symbols"])
        assert tokenizer.encode(sentence["text"]) == ids, sentence["text"]
        assert row == ids + [-1] * (len(row) - len(ids))
        assert tokenizer.decode(row) == "".join(sentence["symbols"]).replace("🙂", " ")


def test_f5_learns_pinyin_and_the_report_counts_every_symbol(tmp_path):
    data, _ = pack_texts(tmp_path, ["你好; ok"], "f5", fields=["tokens"])
    assert list(data.vocabularies["tokens"]) == [" ", ",", "hao3", "k", "ni2", "o"]
    assert ("o", 1) in coverage(Packed(tmp_path / "out"), "tokens", np.bincount(data["0"]["tokens"])).seen


def test_a_missing_library_names_its_extra(tmp_path, monkeypatch):
    def version_without_piper(package, version=importlib.metadata.version):
        return version("no-such-package" if package == "piper-tts" else package)

    monkeypatch.setattr(importlib.metadata, "version", version_without_piper)
    with pytest.raises(shardtts.Error, match=r"needs piper-tts; run `.* install 'shardtts\[piper\]'`"):
        pack_texts(tmp_path, ["Hi"], "vits", overrides={"tokens.phonemizer": "piper"})
