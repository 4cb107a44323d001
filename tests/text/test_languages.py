"""Each language is read as its speakers read it, or refused. The manual's table says which."""

import re
import unicodedata
from pathlib import Path

import pytest

import shardtts
from shardtts import extras
from shardtts.reasons import Kind
from shardtts.text.coverage import LANGUAGE_OF_PHONEMIZER
from tests.corpora import manifest, pack, rejects, write_wav
from tests.in_process import attempt, run
from tests.text.languages import SAMPLES
from tests.text.reading import read

MANUAL = (Path(__file__).parents[2] / "docs/languages.md").read_text(encoding="utf-8")
COLUMNS = {
    "espeak": {},
    "multilingual": {"phonemizer": "multilingual"},
    "piper": {"phonemizer": "piper", "cleaners": (), "normalize": "none"},
}
ROWS = [
    [cell.strip() for cell in line.strip("|").split("|")]
    for line in re.search(r"^\| Languages \| Script .*?\n\n", MANUAL, re.M | re.S)[0].splitlines()[2:-1]
]
CLAIMS = [
    (language, phonemizer, claim)
    for languages, _, *claims in ROWS
    for language in re.findall(r"`(\w+)`", languages)
    for phonemizer, claim in zip(COLUMNS, claims, strict=True)
]


def sounds(reading):
    """A number is stressed and spaced otherwise than its word, and eSpeak's dictionary may lengthen its vowels."""
    return re.sub("[ˈˌː ]", "", reading.text)


def test_the_manual_lists_every_language_that_is_tested():
    assert {language for language, _, _ in CLAIMS} == SAMPLES.keys()
    assert len({script for _, script, *_ in ROWS}) >= 8


@pytest.mark.parametrize(("language", "phonemizer", "claim"), CLAIMS)
def test_a_front_end_reads_what_the_manual_says(language, phonemizer, claim):
    sample, settings = SAMPLES[language], COLUMNS[phonemizer]
    if claim == "refused":
        with pytest.raises(shardtts.Rejected, match=r"cannot read .*; use .*--tokens\.phonemizer"):
            read(sample.statement, language, **settings)
        return
    texts = [sample.statement, sample.question, *sample.pair, *sample.number]
    statement, question, first, second, digits, words = readings = [read(t, language, **settings) for t in texts]
    is_right = statement.symbols != question.symbols and first.symbols != second.symbols and bool(digits.symbols)
    warnings = [warning for reading in readings for warning in reading.warnings]
    assert claim == ("warns" if warnings else "yes"), warnings
    assert is_right or warnings
    if claim == "yes" and phonemizer != "piper":
        assert "?" in question.symbols
        assert sounds(digits)[:2] == sounds(words)[:2]
        assert read(unicodedata.normalize("NFD", sample.statement), language, **settings) == statement


@pytest.mark.parametrize(("phonemizer", "own"), LANGUAGE_OF_PHONEMIZER.items())
def test_a_front_end_of_one_language_refuses_the_others(phonemizer, own):
    assert read(SAMPLES[own].statement, own, "magvits", phonemizer=phonemizer).symbols
    for language in SAMPLES.keys() - {own, "yue" if phonemizer == "pinyin" else own}:
        with pytest.raises(shardtts.Rejected, match=f"the phonemizer {phonemizer} cannot read"):
            read(SAMPLES[language].statement, language, "magvits", phonemizer=phonemizer)


def test_pinyin_reads_cantonese_as_the_release_did_and_warns():
    cantonese = read("早上好", "yue", "magvits")
    assert (cantonese.symbols, cantonese.kinds) == (read("早上好", "zh", "magvits").symbols, {Kind.UNREAD_LANGUAGE})


def test_f5_reads_kanji_as_its_trainer_does_and_warns():
    kanji = read("東京", "ja", "f5")
    assert (kanji.text, kanji.kinds) == (" dong1 jing1", {Kind.UNREAD_LANGUAGE})


@pytest.mark.parametrize(
    ("language", "written", "spoken"),
    [
        ("de", "scho\u0308n gru\u0308n", "schön grün"),
        ("deu", "am 4. Mai 1990", "am vierten Mai neunzehnhundertneunzig"),
        ("de", "der 3. Mann, in der 2. Reihe", "der dritte Mann, in der zweiten Reihe"),
        ("de", "Es waren 3. Dann 1500 Leute", "Es waren 3. Dann 1500 Leute"),
        ("de", "12.05.2020 um 14:30 Uhr", "zwölfter Mai 2020 um 14 Uhr 30"),
        ("de", "1 km bei 20 °C für 3,50 €", "ein Kilometer bei 20 Grad Celsius für 3 € 50"),
        ("de", "ja – nein", "ja — nein"),
        ("fr", "10\u00a0000", "10000"),
        ("fr", "1\u202f250\u202f000", "1250000"),
        ("fr", "le 1er mai, la 1re et le 2e à 14h30", "le premier mai, la première et le deuxième à 14 heures 30"),
        ("fr", "\ufb01n", "fin"),
        ("es", "$5 y 2 kg", "5 $ y 2 kilogramos"),
        ("nl", "de 3e", "de derde"),
        ("sv", "den 5:e", "den femte"),
        ("ru", "21 км, 5 км", "21 километр, 5 километров"),
        ("ru", "12 мая 2020 года, 5-го", "двенадцатого мая две тысячи двадцатого года, пятого"),
        ("ru", "з+амок", "за\u0301мок"),
        ("tr", "Işık İyi 3. kat", "ışık iyi üçüncü kat"),
        ("ar", "\ufedf\ufe8e", "لا"),
        ("cmn", "2024年有2个，50%，12345元", "二零二四年有两个，百分之五十，一万二千三百四十五元"),
        ("zh", "５，６和３．５", "五，六和三点五"),
    ],
)
def test_what_is_written_is_read_as_it_is_spoken(language, written, spoken):
    reading = read(written, language)
    assert reading == (read(spoken, language).symbols, [])


def test_english_keeps_the_trainers_oddity_unless_asked():
    assert (read("20°C").text, read("20°C").named(Kind.CHANGED_TO_ASCII)) == ("twˈɛnti dˈɛɡk", {"°"})
    spoken = read("twenty degrees Celsius at fourteen oh five on May twelfth, minus four")
    assert read("20°C at 14:05 on May 12, -4", normalize="all") == spoken


def test_front_ends_of_letters_follow_the_language_too():
    assert read("Işık, İyi", "tr", "coqui_vits").text == "ışık, iyi"
    assert read("Işık", "tr", "coqui_vits", normalize="none").kinds == {Kind.LOST_CASE}
    assert read("scho\u0308n。25", "de", "coqui_vits").text == "schön。25"
    assert read("am 4. Mai, 21 km", "de", "tacotron2").text == "am vierten mai, einundzwanzig kilometer"
    assert read("21", "de", "tacotron2", normalize="none").kinds == {Kind.UNREAD_NUMBER}
    assert read("有25个", recipe="magvits") == read("有二十五个", recipe="magvits")


def test_an_ordinal_that_cannot_be_spelt_is_counted():
    assert read("3. maja", "pl").kinds == {Kind.UNREAD_NUMBER}


def test_marked_stress_moves_the_stress_and_the_vowels():
    assert [read(word, "ru").text for word in ("за\u0301мок", "замо\u0301к")] == ["zˈɑmʌk", "zamˈok"]
    sentence = read("Я уж+е 25 раз был в з+амке.", "ru")
    assert (sentence.warnings, re.findall(r"uʒˈe|zˈɑmk", sentence.text)) == ([], ["uʒˈe", "zˈɑmk"])
    assert read("за\u0301мок", "ru", stress=False).named(Kind.DROPPED_CHARACTERS) == {"\u0301"}


def test_mandarin_syllables_and_tones_all_differ():
    assert read("妈麻马骂", "zh").text == "mˈɑ1 mˈɑ2 mˈɑ3 mˈɑ4"
    assert len({read(character, "zh").text for character in "四是细自至计次赤气撒杀"}) == 11
    assert read("妈", "zh", normalize="none").kinds == {Kind.UNREAD_LANGUAGE}


def utterances(folder, texts):
    audio = write_wav(folder / "a.wav", 2)
    return [shardtts.Utterance(id=language, audio=audio, text=text, language=language) for language, text in texts]


def test_a_word_of_another_language_packs_and_is_counted(tmp_path):
    pack(utterances(tmp_path, [("fr", "le football")]), tmp_path / "out", "vits")
    (tally,) = manifest(tmp_path / "out")["warnings"].values()
    assert (tally["kind"], tally["count"], tally["example"]) == (Kind.CHANGED_LANGUAGE, 1, "fr")


def test_the_front_end_that_a_refusal_names_packs_a_corpus_of_many_languages(tmp_path):
    corpus = utterances(tmp_path, [(language, SAMPLES[language].question) for language in ("en", "zh", "ja", "ko")])
    with pytest.raises(shardtts.Error, match=r"use --tokens\.phonemizer multilingual --tokens\.symbols corpus"):
        pack(corpus, tmp_path / "out", "vits", fields=["tokens"])
    overrides = {"tokens.phonemizer": "multilingual", "tokens.symbols": "corpus"}
    pack(corpus, tmp_path / "out", "vits", overrides=overrides)
    tokenizer, data = shardtts.Tokenizer.from_dataset(tmp_path / "out"), shardtts.Dataset(tmp_path / "out")
    for utterance in corpus:
        assert data[utterance.id]["tokens"].tolist() == tokenizer.encode(utterance.text, utterance.language)
    assert tokenizer.decode(data["zh"]["tokens"]) == "thˈɑ1 lˈai2 lˈə5?"


def test_a_few_utterances_in_a_language_that_cannot_be_read_are_rejected(tmp_path):
    corpus = utterances(tmp_path, [("de", "Reis"), ("th", "ข้าว")])
    pack(corpus, tmp_path / "out", "vits", overrides={"tokens.symbols": "corpus"}, max_rejected=0.5)
    assert rejects(tmp_path / "out")["th"].startswith("unread language: the phonemizer espeak cannot read Thai")


@pytest.mark.parametrize(
    ("recipe", "settings", "language", "text"),
    [("f5", {}, "ja", "東京"), ("vits", {"tokens.normalize": "none", "tokens.symbols": "corpus"}, "th", "ข้าว")],
)
def test_what_a_trainer_or_the_release_read_still_packs_with_a_warning(tmp_path, recipe, settings, language, text):
    pack(utterances(tmp_path, [(language, text)]), tmp_path / "out", recipe, fields=["tokens"], overrides=settings)
    assert Kind.UNREAD_LANGUAGE in {tally["kind"] for tally in manifest(tmp_path / "out")["warnings"].values()}


def test_the_advice_under_a_recipe_of_words_can_be_followed(tmp_path):
    (tmp_path / "corpus").mkdir()
    write_wav(tmp_path / "corpus/a.wav", 2)
    (tmp_path / "corpus/a.txt").write_text("schön", encoding="utf-8")
    command = f"pack {tmp_path}/corpus {tmp_path}/out --workers 0 --language de --recipe natspeech"
    flags = re.search(r"; use (.*?)\. To go", attempt(command).output)[1]
    run(f"{command} {flags}")
    assert shardtts.Dataset(tmp_path / "out")["a"]["tokens"].any()


def test_multilingual_needs_only_the_extras_of_the_corpus(tmp_path, monkeypatch):
    monkeypatch.setitem(extras._OPTIONAL, "mecab", ("not-installed", "korean"))
    overrides = {"tokens.phonemizer": "multilingual", "tokens.symbols": "corpus"}
    pack(utterances(tmp_path, [("de", "Reis")]), tmp_path / "out", "vits", fields=["tokens"], overrides=overrides)
    with pytest.raises(shardtts.Error, match=r"\[korean\]"):
        pack(utterances(tmp_path, [("ko", "쌀")]), tmp_path / "other", "vits", overrides=overrides)
