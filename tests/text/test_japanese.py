import random
import unicodedata

import pytest

from shardtts.extras import optional_version
from shardtts.reasons import Kind
from shardtts.text.japanese import LIBRARIES, japanese_symbols


def read(text):
    warnings = []
    return japanese_symbols(text, warnings.append), warnings


def said(text):
    symbols, warnings = read(text)
    assert not warnings
    return "".join(symbols)


def sounds(symbols):
    return "".join(symbol for symbol in symbols if symbol not in "[]#").lower()


def test_a_symbol_is_a_phone_or_a_mark():
    assert read("今日です。") == (["ky", "o", "]", "o", "d", "e", "s", "U", "."], [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("橋", "ha[shi]"), ("箸", "ha]shi"), ("端", "ha[shi"),
        ("橋が", "ha[shi]ga"), ("箸が", "ha]shiga"), ("端が", "ha[shiga"),
        ("雨と飴", "a]meto#a[me"), ("おばさん", "o[basaN"), ("おばあさん", "o[ba]asaN"),
    ],
)  # fmt: skip
def test_accent_and_length_tell_words_apart(text, expected):
    assert said(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1本、3本、2人", "iclpoN,saNboN,futari"),
        ("4月1日", "shigatsutsuitachi"),
        ("2024/5/3", "niseNnijuuyoneNgogatsumiclka"),
        ("9:05", "kujigofuN"),
        ("¥3,000", "saNzeNeN"),
        ("$5", "godoru"),
        ("3.5kg", "saNteNgokiroguramu"),
        ("気温は-3℃", "kioNwamainasusaNdo"),
        ("3〜5人", "saNkaragoniN"),
    ],
)
def test_numbers_are_read_as_a_speaker_would(text, expected):
    symbols, warnings = read(text)
    assert (sounds(symbols), warnings) == (expected.lower(), [])


def test_each_sentence_keeps_its_mark():
    assert said("雨？雨。雨、雨！？雨……雨・・・「雨」") == "a]me?a]me.a]me,a]me!?a]me…a]me…a]me"


@pytest.mark.parametrize(
    ("other", "usual"),
    [
        (unicodedata.normalize("NFD", "ガラスがだめ"), "ガラスがだめ"),
        ("ｶﾞﾗｽ､ﾊﾟｰﾄ｡", "ガラス、パート。"),
        ("１，２００円？", "1,200円?"),
        ("５㌔", "5キロ"),
        ("ね～", "ねー"),
    ],
)
def test_other_forms_give_the_usual_symbols(other, usual):
    assert said(other) == said(usual)


@pytest.mark.parametrize("unread", ["彁", "😀", "한", "\u0e01", "\0", "\x1b", "\ud800", "²", "=", "ゕ"])
def test_what_is_not_read_is_reported_and_the_rest_is_kept(unread):
    symbols, warnings = read(f"猫が{unread}走る")
    assert sounds(symbols) == "nekogahashiru"
    assert [(warning.kind, warning.values["symbols"]) for warning in warnings] == [(Kind.DROPPED_CHARACTERS, [unread])]


def test_guesses_are_reported():
    assert [(warning.kind, *warning.values["symbols"]) for warning in read("xyzzyです")[1]] == [
        (Kind.SPELT_OUT, letter) for letter in "xyz"
    ]
    assert [warning.kind for warning in read("龘です")[1]] == [Kind.GUESSED_PRONUNCIATION]
    assert said("Hello") == said("ハロー")


def test_text_longer_than_openjtalk_takes_is_read_whole():
    symbols, warnings = read("水を飲む" * 1500)
    assert (sounds(symbols), warnings) == ("mizuonomu" * 1500, [])


def test_no_character_is_lost_in_silence_and_nothing_is_printed(capfd):
    rng = random.Random(0)
    for _ in range(300):
        character = chr(rng.choice([rng.randrange(0x100), rng.randrange(0x3000, 0x3400), rng.randrange(0x20000)]))
        symbols, warnings = read(f"猫が{character}走る")
        is_soundless = character.isspace() or character in "\"'«»「」『』〈〉《》〝〟・"
        assert warnings or is_soundless or sounds(symbols) != "nekogahashiru", character
        read("".join(rng.choices("あっゃーーゕゝ々本彁 「(・~-/:10a^ω😀\0、", k=rng.randint(0, 6))))
    assert capfd.readouterr() == ("", "")


def test_its_libraries_have_versions():
    assert all(map(optional_version, LIBRARIES))
