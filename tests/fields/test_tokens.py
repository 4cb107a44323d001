import pytest

import shardtts
from shardtts.reasons import Kind, Reason
from shardtts.recipes.recipe import load_recipe
from tests.corpora import manifest, pack, rejects, write_wav


def spell(text, language="und", recipe="vits", **settings):
    overrides = {f"tokens.{key}": value for key, value in {"blanks": "none", **settings}.items()}
    field = load_recipe(recipe, overrides=overrides).field("tokens")
    return "".join(field.all_symbols()[symbol_id] for symbol_id in field.compute(text, language, lambda message: None))


def test_phonemes_keep_stress_and_punctuation_as_asked():
    assert spell("Hey, Mr. Fox!") == "hˈeɪ, mˈɪstɚ fˈɑːks!"
    assert spell("Hey, Mr. Fox!", stress=False, punctuation="") == "heɪ mɪstɚ fɑːks"


def test_brackets_become_pauses_as_in_the_lists_of_vits():
    assert spell("a fox (red) ran") == spell("a fox, red, ran").replace(",", "")


def test_a_decimal_point_is_spoken_and_the_full_stop_kept():
    assert "pɔɪnt" in spell("It is 4.16 meters.")
    assert spell("It is 4.16 meters.").endswith("z.")


def test_a_control_character_does_not_end_the_text():
    assert spell("red\0fox") == spell("red fox")


def test_the_voice_follows_the_utterance():
    assert spell("water", "en") == spell("water") != spell("water", "en_GB")
    assert spell("chat", "fr").replace("ˈ", "") == "ʃa"
    assert "(" not in spell("j'aime le football", "fr", unknown="drop", symbols=list("_()enfʒɛmlə"))
    with pytest.raises(shardtts.Rejected, match="unknown language"):
        spell("water", "xx")


def test_english_cleaners_spare_other_languages_or_warn():
    assert spell("schön", "de") != spell("schon", "de")
    warnings = []
    load_recipe("vits").field("tokens").compute("schön", "und", warnings.append)
    message = (
        "letters were changed to ASCII, which suits English only: 'ö' (U+00F6 LATIN SMALL LETTER O WITH DIAERESIS)"
    )
    assert warnings == [Reason(Kind.CHANGED_TO_ASCII, message, {"symbols": ["ö"]})]


def test_blanks_surround_every_symbol():
    assert spell("Ab", recipe="coqui_vits", blanks="between") == "<BLNK>a<BLNK>b<BLNK>"


@pytest.mark.parametrize("unknown", ["drop", "reject"])
def test_unknown_symbols_are_always_reported(tmp_path, unknown):
    audio = write_wav(tmp_path / "a.wav")
    texts = {"plain": "tea", "one": "café", "two": "thé thé", "empty": " ", "nothing": "☕"}
    corpus = [shardtts.Utterance(id=name, audio=audio, text=text) for name, text in texts.items()]
    pack(corpus, tmp_path / "out", overrides={"tokens.unknown": unknown}, max_rejected=1)
    reasons, described = rejects(tmp_path / "out"), "'é' (U+00E9 LATIN SMALL LETTER E WITH ACUTE)"
    assert reasons["empty"] == "empty transcript"
    if unknown == "drop":
        assert reasons["nothing"].startswith("no tokens")
        assert manifest(tmp_path / "out")["warnings"][f"unknown symbol {described} was dropped"]["count"] == 2
    else:
        assert reasons["one"] == reasons["two"] == f"unknown symbol: {described}"


def test_the_vocabulary_does_not_depend_on_the_corpus(packed):
    data = shardtts.Dataset(packed)
    assert data.vocabularies["tokens"] == list(load_recipe("coqui_vits").field("tokens").all_symbols())
    item = data["u000"]
    assert "".join(data.vocabularies["tokens"][symbol_id] for symbol_id in item["tokens"][1::2]) == item["text"].lower()
