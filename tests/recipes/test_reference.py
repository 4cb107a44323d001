"""Packed values against those that each trainer's own code produced."""

import json

import numpy as np
import pytest
import soundfile

import shardtts
from shardtts.audio.dsp.prior import alignment_prior
from shardtts.audio.dsp.quantize import linear_classes, mulaw_classes
from shardtts.recipes.recipe import load_recipe
from shardtts.text.cleaners import clean
from shardtts.text.espeak import espeak_version
from shardtts.text.symbols import SymbolTable, with_blanks
from tests.corpora import ALL_FIELDS, pack


@pytest.fixture(scope="module", params=["vits", "coqui_vits"])
def ljspeech(request, test_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("ljspeech")
    pack(test_data / "corpora/ljspeech", out, request.param, fields=ALL_FIELDS)
    return shardtts.Dataset(out)


@pytest.fixture(scope="module")
def tokens(test_data):
    return json.loads((test_data / "reference/tokens.json").read_text(encoding="utf-8"))


def assert_close(actual, expected, tolerance):
    assert (actual.shape, actual.dtype) == (expected.shape, np.float32)
    assert np.abs(actual - expected).max() <= tolerance
    assert np.abs(actual - expected).mean() <= 1e-4


def test_all_of_ljspeech_comes_back_bit_for_bit(ljspeech, test_data):
    assert len(ljspeech) == 32
    for item in ljspeech:
        original, _ = soundfile.read(test_data / f"corpora/ljspeech/wavs/{item['id']}.wav", dtype="int16")
        assert np.array_equal(item["audio"] * 32768, original)


@pytest.mark.parametrize("clip", ["LJ001-0002", "LJ001-0008"])
def test_spectra_of_speech(ljspeech, test_data, clip):
    expected = np.load(test_data / f"reference/spectral/vits/{clip}.npz")
    assert_close(ljspeech[clip]["mel"], expected["mel"], 5e-4)
    assert_close(ljspeech[clip]["linear"], expected["linear"], 2e-4)


def test_spectra_at_the_floors(test_data):
    expected, recipe = np.load(test_data / "reference/spectral/vits/edge.npz"), load_recipe("vits")
    assert_close(recipe.field("mel").compute(expected["wav"], 22050, recipe.stft), expected["mel"], 5e-4)
    assert_close(recipe.field("linear").compute(expected["wav"], recipe.stft), expected["linear"], 2e-4)


@pytest.mark.parametrize("bits", [8, 9, 10])
def test_quantised_classes_are_exact(test_data, bits):
    expected = np.load(test_data / "reference/quantize.npz")
    recipe = load_recipe("vits", overrides={"mulaw.bits": bits, "quantized.bits": bits})
    clip, _ = soundfile.read(test_data / "corpora/ljspeech/wavs/LJ001-0008.wav", dtype="float32")
    assert np.array_equal(recipe.field("mulaw").compute(clip), expected[f"clip_mulaw_{bits}"])
    assert np.array_equal(recipe.field("quantized").compute(clip), expected[f"clip_linear_int_{bits}"])
    assert np.array_equal(mulaw_classes(expected["ramp"], bits), expected[f"ramp_mulaw_{bits}"])
    assert np.array_equal(linear_classes(expected["ramp"], bits), expected[f"ramp_linear_int_{bits}"])


@pytest.mark.parametrize("variant", ["nemo", "coqui", "innnky"])
@pytest.mark.parametrize("case", range(5))
def test_priors(test_data, variant, case):
    expected = np.load(test_data / "reference/prior.npz")
    frames, count, scale = (expected[name][case].item() for name in ("frames", "tokens", "scale"))
    assert_close(alignment_prior(frames, count, variant, scale), expected[f"{variant}_{case}"], 1e-4)


def test_vits_cleaning_and_ids(tokens):
    field = load_recipe("vits").field("tokens")
    table = SymbolTable(field.symbols)
    assert list(field.symbols) == tokens["vits"]["symbols"]
    for case in tokens["vits"]["cases"]:
        assert clean(case["text"], field.cleaners, "en") == case["before_espeak"]
        ids, unknown = table.encode(case["english_cleaners2"])
        if "unknown_symbol" in case:
            assert unknown[0] == case["unknown_symbol"]
        else:
            assert (ids, with_blanks(ids, 0, "between")) == (case["ids"], case["ids_with_blank"])


def test_vits_tokens_from_text(tokens):
    if espeak_version() != tokens["vits"]["espeak_ng_version"]:
        pytest.skip("the reference phonemes are those of another eSpeak version")
    field = load_recipe("vits").field("tokens")
    for case in tokens["vits"]["cases"]:
        if case["text"] and "unknown_symbol" not in case:
            assert field.compute(case["text"], "und", lambda message: None).tolist() == case["ids_with_blank"]


def test_coqui_vits_tokens_from_text(tokens):
    field, expected = load_recipe("coqui_vits").field("tokens"), tokens["coqui"]["vocabularies"]["VitsCharacters"]
    assert list(field.all_symbols()) == expected["vocab"]
    warnings = []
    for sentence, ids in zip(tokens["coqui"]["sentences"], expected["text_to_ids"], strict=True):
        if set(ids) <= {180, 11}:  # Coqui would train on nothing but blanks and spaces.
            with pytest.raises(shardtts.Rejected):
                field.compute(sentence, "und", warnings.append)
        else:
            assert field.compute(sentence, "und", warnings.append).tolist() == ids
    assert "unknown symbol '&' (U+0026 AMPERSAND) was dropped" in map(str, warnings)
