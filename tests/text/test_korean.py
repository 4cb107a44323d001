import random
import unicodedata

import pytest

from shardtts.extras import optional_version
from shardtts.reasons import Kind
from shardtts.text.korean import LIBRARIES, korean_symbols
from shardtts.text.korean_numbers import spell_korean_numbers


def read(text):
    """The jamo are put together again, to be legible."""
    warnings = []
    return unicodedata.normalize("NFC", "".join(korean_symbols(text, warnings.append))), warnings


def test_a_symbol_is_a_jamo_a_space_or_a_mark():
    assert korean_symbols("난 가?", print) == ["\u1102", "\u1161", "\u11ab", " ", "\u1100", "\u1161", "?"]


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("부엌", "부억"), ("무늬", "무니"), ("가져요", "가저요"),
        ("꽃이", "꼬치"), ("꽃 아래", "꼬 다래"), ("값이", "갑씨"), ("맛있다", "마싣따"), ("맛없다", "마덥따"),
        ("좋아요", "조아요"), ("좋다", "조타"), ("입학", "이팍"), ("못해요", "모태요"),
        ("같이", "가치"), ("닫혀요", "다처요"),
        ("한국말", "한궁말"), ("독립", "동닙"), ("연락", "열락"), ("설날", "설랄"), ("생산량", "생산냥"),
        ("학교", "학꾜"), ("읽고", "일꼬"), ("닭고기", "닥꼬기"), ("밟다", "밥따"),
        ("신을 신고 간다", "시늘 신꼬 간다"), ("경찰에 신고를", "경차레 신고를"),
        ("먹을 수", "머글 쑤"), ("밥을 사다", "바블 사다"), ("할게요", "할께요"),
        ("결정", "결쩡"), ("월드컵", "월드컵"), ("물도", "물도"),
        ("꽃잎", "꼰닙"), ("서울역", "서울력"), ("할 일", "할 릴"), ("월요일", "워료일"), ("십육", "심뉵"),
        ("밥 먹어", "밤 머거"), ("밥, 먹어", "밥, 머거"),
    ],
)  # fmt: skip
def test_words_are_spelt_as_they_are_pronounced(written, spoken):
    assert read(written) == (spoken, [])


@pytest.mark.parametrize(
    ("digits", "words"),
    [
        ("3시 3분", "세시 삼분"), ("14:30", "십사시 삼십분"), ("09:00", "아홉시"), ("24시간", "스물네시간"),
        ("20살, 21명", "스무살, 스물한명"), ("6개, 6개월", "여섯개, 육개월"), ("3달, 3달러", "세달, 삼달러"),
        ("1번째, 2번째", "첫번째, 두번째"), ("3장, 제3장", "세장, 제삼장"), ("3~5명", "세명에서 다섯명"),
        ("2024-06-10", "이천이십사년 유월 십일"), ("10월", "시월"),
        ("₩13,500", "만 삼천오백원"), ("1만 원", "만 원"), ("1만큼", "일만큼"), ("100010000", "일억 일만"),
        ("-0.5°C", "마이너스 영 쩜 오도"), ("5 km, 50%", "오킬로미터, 오십퍼센트"), ("코로나-19", "코로나-십구"),
        ("010-1234-5678", "공일공 일이삼사 오육칠팔"),
    ],
)  # fmt: skip
def test_numbers_are_read_as_a_speaker_would(digits, words):
    assert spell_korean_numbers(digits) == words


def test_no_two_numbers_sound_the_same():
    rng = random.Random(0)
    numbers = {*range(200), *(int("".join(rng.choices("00126", k=rng.randint(3, 24)))) for _ in range(500))}
    assert len({read(f"{number}원")[0] for number in numbers}) == len(numbers)


def test_each_sentence_keeps_its_mark():
    assert read("가요? 가요。 “가요”， 가요！가요...") == ("가요? 가요. 가요, 가요! 가요…", [])


@pytest.mark.parametrize(
    ("other", "usual"),
    [
        (unicodedata.normalize("NFD", "값이 같다"), "값이 같다"),
        ("３개\u3000５㎞？", "3개 5km?"),
        (" 가\n\t나 ", "가 나"),
    ],
)
def test_other_forms_give_the_usual_symbols(other, usual):
    assert read(other) == (read(usual)[0], [])


@pytest.mark.parametrize("unread", ["韓", "😀", "あ", "ㅋ", "\u1100", "é", "\0", "\x1b", "\ud800", "²"])
def test_what_is_not_read_is_reported_and_the_rest_is_kept(unread):
    spoken, warnings = read(f"한국{unread}은")
    assert spoken == "한구근"
    assert [(warning.kind, warning.values["symbols"]) for warning in warnings] == [(Kind.DROPPED_CHARACTERS, [unread])]


def test_latin_letters_are_named_and_reported():
    spoken, warnings = read("TV를")
    assert (spoken, [warning.kind for warning in warnings]) == ("티브이를", [Kind.SPELT_OUT, Kind.SPELT_OUT])


def test_long_text_is_read_whole():
    assert read("학교 가자 " * 2000) == (("학꾜 가자 " * 2000).strip(), [])


def test_no_character_is_lost_in_silence_and_nothing_is_printed(capfd):
    rng = random.Random(0)
    for _ in range(1000):
        character = chr(rng.choice([rng.randrange(0x100), rng.randrange(0x3000, 0x3400), rng.randrange(0x20000)]))
        spoken, warnings = read(f"개가 {character}뛰어")
        is_soundless = character.isspace() or character in "\"'«»「」『』〈〉《》〝〟"
        assert warnings or is_soundless or spoken != "개가 뛰어", character
        syllables = "".join(chr(rng.randint(ord("가"), ord("힣"))) for _ in range(6))
        assert len(read(syllables)[0]) == len(syllables)
    assert capfd.readouterr() == ("", "")


def test_its_libraries_have_versions():
    assert all(map(optional_version, LIBRARIES))
