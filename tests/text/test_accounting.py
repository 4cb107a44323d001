"""Two transcripts that sound different never get the same tokens without a warning."""

import random
import unicodedata

import pytest

import shardtts
from shardtts.reasons import Kind
from shardtts.text.accounting import is_soundless
from tests.corpora import manifest, pack, write_wav
from tests.text.languages import SAMPLES
from tests.text.reading import read

# A recipe with settings, and the languages to try it in.
FRONT_ENDS = [
    ("vits", {}, ("en", "de", "fr", "ru", "el", "hi", "ar", "zh", "vi")),
    ("vits", {"normalize": "none"}, ("de", "ru")),
    ("vits", {"stress": False, "punctuation": ""}, ("en",)),
    ("vits", {"phonemizer": "piper", "cleaners": (), "normalize": "none"}, ("en", "de")),
    ("vits", {"phonemizer": "multilingual"}, ("ja", "ko")),
    ("tacotron2", {}, ("en", "de")),
    ("natspeech", {}, ("en",)),
    ("coqui_vits", {}, ("en", "fr")),
    ("magvits", {}, ("zh",)),
    ("f5", {}, ("en", "zh")),
]
CHARACTERS = [
    character
    for character in map(chr, [*range(0x21, 0x3100), *range(0xFE30, 0xFFEF), *range(0x1F600, 0x1F650)])
    if unicodedata.category(character)[0] in "LNPS" and not is_soundless(character)
]
MARKS = [character for character in CHARACTERS if unicodedata.category(character)[0] in "PS" and character < "\xc0"]


@pytest.mark.parametrize(
    ("recipe", "settings", "language"),
    [(recipe, settings, language) for recipe, settings, languages in FRONT_ENDS for language in languages],
)
def test_a_character_that_leaves_no_trace_is_warned_of(recipe, settings, language):
    word = SAMPLES[language].pair[1].replace("\u0301", "")
    without = read(f"{word} {word}", language, recipe, **settings)
    silent = []
    for character in [*MARKS, *random.Random(f"{recipe} {language}").sample(CHARACTERS, 120)]:
        reading = read(f"{word} {character} {word}", language, recipe, **settings)
        if reading.text.split() == without.text.split() and set(reading.warnings) <= set(without.warnings):
            silent.append(character)
    assert silent == []


@pytest.mark.parametrize(
    ("text", "language", "recipe", "kind", "characters"),
    [
        ("so (he said) ^", "en", "vits", Kind.DROPPED_CHARACTERS, "()^"),
        ("it was (cold) -5", "en", "vits", Kind.DROPPED_CHARACTERS, "()-"),
        ("a * b/c", "en", "vits", Kind.SPELT_OUT, "*/"),
        ("ja © ♪", "de", "vits", Kind.DROPPED_CHARACTERS, "©♪"),
        ("ja 🙂 да 你", "de", "vits", Kind.SPELT_OUT, "🙂да你"),
        ("Hi 🙂", "en", "vits", Kind.DROPPED_CHARACTERS, "🙂"),
        ("café €5", "en", "vits", Kind.CHANGED_TO_ASCII, "é€"),
        ("it is -5 (or so)", "en", "coqui_vits", Kind.DROPPED_CHARACTERS, "-()"),
        ("What?! A café & more", "en", "natspeech", Kind.DROPPED_CHARACTERS, "?\u0301&"),
        ("Is it?", "en", "natspeech", Kind.DROPPED_CHARACTERS, "?"),
        ("《中》【国】", "zh", "magvits", Kind.DROPPED_CHARACTERS, "【】"),
        ("好𠮷", "zh", "vits", Kind.DROPPED_CHARACTERS, "𠮷"),
    ],
)
def test_a_warning_names_each_character(text, language, recipe, kind, characters):
    assert read(text, language, recipe).named(kind) == set(characters)


@pytest.mark.parametrize("recipe", ["vits", "tacotron2", "coqui_vits"])
def test_plain_text_has_no_warning(recipe):
    assert read('It’s a "plain", well-known “text”; 5% of $20 & more: is it? Yes!', "en", recipe).warnings == []


@pytest.mark.parametrize(("language", "character"), [("bn", "ⓜ"), ("te", "ⓜ"), ("ar", "⣿"), ("fi", "⣿"), ("vi", "`")])
def test_a_character_on_which_espeak_would_end_the_process_is_left_out(language, character):
    reading = read(f"{character}, a", language)
    assert reading.text.endswith(read("a", language).text)
    assert character in reading.named(Kind.DROPPED_CHARACTERS) | reading.named(Kind.SPELT_OUT)


def test_a_trainers_lost_zero_is_warned_of():
    assert read("3.05", recipe="tacotron2").symbols == read("3.5", recipe="tacotron2").symbols
    assert read("3.05", recipe="tacotron2").kinds == {Kind.UNREAD_NUMBER}
    assert read("$3.05 or 3.5", recipe="tacotron2").warnings == []


def test_a_word_in_capitals_is_warned_of_unless_all_are():
    assert read("The US won.").kinds == {Kind.LOST_CASE}
    assert read("THE US WON.").kinds == set()


def pack_texts(folder, texts, recipe="vits", **settings):
    audio = write_wav(folder / "a.wav", 2)
    corpus = [shardtts.Utterance(id=str(number), audio=audio, text=text) for number, text in enumerate(texts)]
    pack(corpus, folder / "out", recipe, overrides={f"tokens.{key}": value for key, value in settings.items()})
    return folder / "out"


def test_a_dataset_counts_each_code_point_and_keeps_an_example(tmp_path):
    warnings = manifest(pack_texts(tmp_path, ["plain", "a ^ b ^", "c ^ |"]))["warnings"]
    assert {message: tally["count"] for message, tally in warnings.items()} == {
        "eSpeak drops '^' (U+005E CIRCUMFLEX ACCENT)": 2,
        "eSpeak drops '|' (U+007C VERTICAL LINE)": 1,
    }
    assert warnings["eSpeak drops '|' (U+007C VERTICAL LINE)"]["example"] == "2"


@pytest.mark.parametrize("tag", ["[laughter]", "<sad>", "</sad>", "<|breath|>", "[clears throat]", "[笑]"])
def test_a_tag_is_warned_of_kept_or_dropped(tag):
    text = f"Well {tag}, fine."
    assert any("--tokens.tags keep" in warning.message for warning in read(text).warnings)
    assert read(text, tags="keep") == ([*"wˈɛl ", tag, *", fˈaɪn."], [])
    assert read(f"{tag} Well {tag} fine.", tags="drop").symbols == read("Well fine.").symbols


def test_an_aside_in_brackets_is_no_tag():
    assert Kind.TAG not in read("He [that is to say John] left. 1 < 2 > 0").kinds


def test_a_kept_tag_is_one_symbol_in_every_front_end():
    assert read("Go. Now <sad> go.", phonemizer="piper", cleaners=(), tags="keep").text == "ɡˈoʊ.nˈaʊ <sad> ɡˈoʊ."
    assert read("好[laugh]好", recipe="magvits", tags="keep").symbols == ["h", "ao3", "[laugh]", "h", "ao3"]
    assert read("Go [laugh] go", recipe="natspeech", tags="keep").symbols == ["G", "OW1", "[laugh]", "G", "OW1"]


def test_listed_tags_get_ids_after_those_of_a_fixed_vocabulary(tmp_path):
    out = pack_texts(tmp_path, ["Ha (laughs) [sigh]"], tags="keep", tag_symbols=["(laughs)", "[sigh]"])
    tokenizer, tokens = shardtts.Tokenizer.from_dataset(out), shardtts.Dataset(out)["0"]["tokens"].tolist()
    assert tokenizer.symbols == [*shardtts.Tokenizer.from_recipe("vits").symbols, "(laughs)", "[sigh]"]
    assert (tokenizer.encode("Ha (laughs) [sigh]"), tokenizer.decode(tokens)) == (tokens, "hˈɑː (laughs) [sigh]")


def test_a_kept_tag_is_a_word_of_its_own(tmp_path):
    item = shardtts.Dataset(pack_texts(tmp_path, ["Go [laugh] go"], "natspeech", tags="keep"))["0"]
    assert item["ph2word"].tolist() == [1, 2, 2, 3, 4, 4, 5]
