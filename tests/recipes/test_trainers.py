"""Every other trainer's recipe against what that trainer's own code produced."""

import dataclasses
import json

import numpy as np
import pytest
import soundfile

import shardtts
from shardtts import Tokenizer
from shardtts.audio.dsp.quantize import classes_to_audio, linear_classes, mulaw_classes
from shardtts.audio.dsp.stft import Stft
from shardtts.loading.collates import vocoders
from shardtts.loading.collates.acoustic import TransformerTts
from shardtts.loading.collates.base import Context
from shardtts.recipes.recipe import load_recipe
from shardtts.recipes.tables import LoaderDefaults
from shardtts.text.cleaners import clean
from tests.corpora import cli, pack, write_wav

pytestmark = pytest.mark.filterwarnings("ignore:unknown symbol", "ignore:letters were changed")

CLIPS = ["LJ001-0002", "LJ001-0008"]
# Recipe: the reference's folder, and the tolerance of each field.
SPECTRA = {
    "hifigan": ("hifigan", {"mel": 3e-3}),
    "tacotron2": ("tacotron2", {"mel": 3e-3}),
    "parakeet": ("parakeet", {"mel": 1e-5, "linear": 1e-5}),
    "wavernn": ("coqui", {"mel": 1e-5, "linear": 1e-5}),
    "natspeech": ("natspeech", {"mel": 1e-5, "linear": 1e-5}),
    "vocos": ("vocos", {"mel": 3e-3}),
    "f5": ("vocos", {"mel": 3e-3}),
    "magvits": ("magvits", {"linear": 2e-4}),
}


@pytest.fixture(scope="module")
def tokens(test_data):
    return json.loads((test_data / "reference/tokens.json").read_text(encoding="utf-8"))


def clips(test_data):
    return [shardtts.Utterance(id=name, audio=test_data / f"corpora/ljspeech/wavs/{name}.wav") for name in CLIPS]


def assert_close(actual, expected, tolerance):
    assert (actual.shape, actual.dtype) == (expected.shape, np.float32)
    assert np.abs(actual - expected).max() <= tolerance
    assert np.abs(actual - expected).mean() <= 1e-4


@pytest.mark.parametrize("name", SPECTRA)
def test_spectra_of_every_reference_that_holds_its_input(test_data, name):
    recipe, (folder, tolerances) = load_recipe(name), SPECTRA[name]
    references = [
        found for path in (test_data / "reference/spectral" / folder).iterdir() if "wav" in (found := np.load(path))
    ]
    assert references
    for expected in references:
        inputs = {"audio": expected["wav"], "sample_rate": recipe.audio.sample_rate, "stft": recipe.stft}
        for field, tolerance in tolerances.items():
            actual = recipe.field(field).compute(**{key: inputs[key] for key in recipe.field(field).inputs()})
            assert_close(actual, expected["mel_f5" if name == "f5" and "mel_f5" in expected else field], tolerance)


@pytest.mark.parametrize("name", list(SPECTRA)[:5])
def test_packed_spectra_of_speech(test_data, tmp_path, name):
    folder, tolerances = SPECTRA[name]
    pack(clips(test_data), tmp_path, name, fields=["audio", *tolerances])
    for item in shardtts.Dataset(tmp_path):
        for field, tolerance in tolerances.items():
            assert_close(
                item[field], np.load(test_data / f"reference/spectral/{folder}/{item['id']}.npz")[field], tolerance
            )


def test_hifigan_with_peak_scaling(test_data, tmp_path):
    pack(clips(test_data)[:1], tmp_path, "hifigan")
    whole_clip = shardtts.Collate("gan", segment_samples=41885, peak=0.95)
    (batch,) = shardtts.Loader(tmp_path, collate=whole_clip)
    expected = np.load(test_data / "reference/spectral/hifigan/LJ001-0002.npz")["mel_peak_normalized"]
    assert_close(batch["mel"][0].numpy(), expected, 3e-3)


def test_coquis_trimming_is_an_option(test_data, tmp_path):
    pack(clips(test_data), tmp_path, "wavernn", overrides={"audio.steps": ["trim"]})
    assert [shardtts.Dataset(tmp_path)[name]["num_samples"] for name in CLIPS] == [40448, 37376]


@pytest.mark.parametrize("bits", [8, 9, 10])
def test_decoding_classes(test_data, bits):
    expected = np.load(test_data / "reference/quantize.npz")
    for name, mulaw in {"mulaw": True, "linear": False}.items():
        decoded = classes_to_audio(np.arange(2**bits), bits, mulaw=mulaw)
        np.testing.assert_allclose(decoded, expected[f"{name}_decode_{bits}"], atol=1e-6)


@pytest.mark.parametrize(
    ("recipe", "key"), [("parakeet", "parakeet"), ("parakeet", "keithito"), ("tacotron2", "nvidia_tacotron2")]
)
def test_tacotron_front_ends(tokens, recipe, key):
    tokenizer, cleaners = Tokenizer.from_recipe(recipe), load_recipe(recipe).field("tokens").cleaners
    assert tokenizer.symbols == tokens[key]["symbols"]
    for case in tokens[key]["cases"]:
        assert case["cleaned"] in (None, clean(case["text"], cleaners, "en"))
        assert tokenizer.encode(case["text"]) == case["ids"]


@pytest.mark.parametrize(
    ("name", "key"), [("graphemes", "Graphemes"), ("ipa", "IPAPhonemes"), ("vits", "VitsCharacters")]
)
def test_coquis_character_sets(tokens, name, key):
    expected, chosen = tokens["coqui"]["vocabularies"][key], {"tokens.symbols": f"coqui_{name}"}
    tokenizer = Tokenizer.from_recipe("coqui_vits", chosen)
    bare = Tokenizer.from_recipe("coqui_vits", {**chosen, "tokens.cleaners": [], "tokens.blanks": "none"})
    assert tokenizer.symbols == expected["vocab"]
    assert [tokenizer.encode(sentence) for sentence in tokens["coqui"]["sentences"]] == expected["text_to_ids"]
    assert [bare.encode(sentence) for sentence in tokens["coqui"]["sentences"]] == expected["encode_uncleaned"]


@pytest.mark.parametrize("language", ["en", "fr", "pt", "ca"])
def test_coquis_language_rules(tokens, language):
    sentences = tokens["coqui"]["sentences"]
    chain = ["lowercase", "replace_symbols", "remove_brackets_and_quotes", "collapse_whitespace", "strip"]
    assert [clean(text, chain[1:2], language) for text in sentences] == tokens["coqui"]["replace_symbols"][language]
    assert [clean(text, chain, language) for text in sentences] == tokens["coqui"]["cleaned_with_language"][language]


def test_the_symbols_of_magvits(tokens):
    assert Tokenizer.from_recipe("magvits").symbols == tokens["magvits"]["symbols"]


def test_natspeech_normalises_as_upstream_without_gluing_words(tokens):
    cleaners = load_recipe("natspeech").field("tokens").cleaners
    for case in tokens["natspeech"]["normalised_text"]:
        expected = case["txt"].replace("ismaybe", "is maybe").replace("etcetc", "etc etc")
        assert clean(case["text"], cleaners, "en") == expected


def test_natspeech_from_the_corpus_to_its_exported_files(tokens, tmp_path):
    expected, audio = tokens["natspeech"], write_wav(tmp_path / "a.wav")
    corpus = [
        shardtts.Utterance(id=item["item_name"], audio=audio, text=item["txt_raw"], speaker=item["spk_name"])
        for item in expected["items"]
    ]
    pack(corpus, tmp_path / "out", "natspeech")
    assert shardtts.Dataset(tmp_path / "out").vocabularies == {
        "tokens": expected["phone_vocab"],
        "words": expected["word_vocab"],
    }

    files = tmp_path / "files"
    assert cli("export", "natspeech", tmp_path / "out", files).returncode == 0
    for name in ("phone_set", "word_set", "spk_map"):
        assert json.loads((files / f"{name}.json").read_text()) == expected[name]
    assert (files / "mfa_dict.txt").read_text() == expected["mfa_dict"]
    exported = sorted(json.loads((files / "metadata.json").read_text()), key=lambda item: item["item_name"])
    for ours, theirs in zip(exported, expected["items"], strict=True):
        keys = theirs.keys() - {"lab", "word_phones"}
        assert {key: ours[key] for key in keys} == {key: theirs[key] for key in keys}
        assert (files / f"mfa_inputs/0/{theirs['item_name']}.lab").read_text() == theirs["lab"]
        assert np.array_equal(soundfile.read(ours["wav_fn"])[0], soundfile.read(audio)[0])

    frozen = {"tokens.symbols": str(files / "phone_set.json"), "tokens.phonemized": True, "tokens.add_bos": False}
    tokenizer = Tokenizer.from_recipe("natspeech", {**frozen, "tokens.add_eos": False})
    assert tokenizer.encode(expected["unknown_example"]["tokens"]) == expected["unknown_example"]["ids"]


def collate_inputs(expected, trainer, names):
    identity = {"id": "", "speaker_id": 0, "language_id": 0}
    return [
        identity | {ours: expected[f"{trainer}_in{n}_{theirs}"] for ours, theirs in names.items()} for n in range(3)
    ]


CONTEXT = Context(
    (), {}, 22050, Stft(hop_samples=4), load_recipe("wavernn").field("mel"), {}, LoaderDefaults(), {}, {}, 1, {}, None
)


def test_parakeets_collates(test_data):
    expected = np.load(test_data / "reference/collate.npz")
    items = collate_inputs(expected, "parakeet", {"tokens": "text", "mel": "mel", "linear": "linear"})
    batches = {"tts": TransformerTts()(CONTEXT, items), "vocoder": vocoders.ParakeetVocoder()(CONTEXT, items)}
    outputs = [key.split("_", 2) for key in expected if key.startswith(("parakeet_tts", "parakeet_vocoder"))]
    assert len(outputs) == 8
    for parts in outputs:
        np.testing.assert_array_equal(batches[parts[1]][parts[2]], expected["_".join(parts)], strict=True)


@pytest.mark.parametrize(
    ("mode", "key"), [("mulaw", "mulaw10"), ("bits", "linear10"), ("mold", "mold"), ("gauss", "mold")]
)
def test_wavernns_collate(test_data, monkeypatch, mode, key):
    expected, limits = np.load(test_data / "reference/collate.npz"), []
    items = collate_inputs(expected, "wavernn", {"audio": "wav", "mel": "mel"})
    items = [
        item | {"mulaw": mulaw_classes(item["audio"], 10), "quantized": linear_classes(item["audio"], 10)}
        for item in items
    ]
    offsets = iter(expected["wavernn_offsets"].tolist())
    monkeypatch.setattr(vocoders, "random_start", lambda item, choices: limits.append(choices) or next(offsets))
    context = dataclasses.replace(CONTEXT, bits={"mulaw": 10, "quantized": 10})
    batch = vocoders.WaveRnn(mode=mode, seq_len=12)(context, items)
    assert limits == expected["wavernn_offset_limits"].tolist()
    for name in ("x", "mels", "y"):
        np.testing.assert_allclose(batch[name], expected[f"wavernn_{key}_{name}"], rtol=0, atol=1e-7, strict=True)
