"""A number is spelt where its reading is clear. Otherwise it stays, which is better than a wrong word."""

import pytest

from shardtts.reasons import Kind
from shardtts.text.numerals import spell_numerals, spell_plain_numbers


def spelt(text, language):
    warnings = []
    return spell_numerals(text, language, warnings.append), {warning.kind for warning in warnings}


@pytest.mark.parametrize(
    ("language", "written", "spoken"),
    [
        ("de", "um 3:20, 9:05, 1:00 Uhr, 14:30 Uhr", "um 3 Uhr 20, 9 Uhr 5, ein Uhr, 14 Uhr 30"),
        ("de", "vom 1. bis 3. Mai", "vom ersten bis dritten Mai"),
        ("de", "-1 °C und 3,10 m", "-1 Grad Celsius und 3,10 Meter"),
        ("de", "€ 5 Millionen", "5 Millionen €"),
        ("de", "im Jahr 1250 Truppen", "im Jahr zwölfhundertfünfzig Truppen"),
        ("fr", "à 1h30, 1 500 fois", "à une heure 30, 1500 fois"),
        ("pt-br", "R$ 1,00 às 2:15", "1 real às duas e 15"),
        ("ru", "2-х лет, в 90-е годы, к 5 мая", "двух лет, в девяностые годы, к пятому мая"),
        ("ru", "12.05.2020 он", "двенадцатого мая две тысячи двадцатого года он"),
        ("uk", "12.05.2020 року", "12 травня 2020 року"),
        ("en", "at 3:00, 3:00 pm, 3.05", "at three o'clock, three pm, three point zero five"),
        ("en", "$5 million; march 20 miles", "five million dollars; march twenty miles"),
        ("zh", "1,000个，2年级，1/2，2万，下午3:20", "一千个，二年级，二分之一，两万，下午三点二十分"),
        ("zh", "100000000000个，$5万，2000年前", "一千亿个，五万美元，二千年前"),
    ],
)
def test_a_clear_number_is_spelt(language, written, spoken):
    assert spelt(written, language) == (spoken, set())


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("de", "Version 1.2.2020"),
        ("de", "030 123 456 789 oder +49 171 123 456"),
        ("de", "Nummer 1834 hat 1800 % und 1500 große Räume"),
        ("es", "$5m"),
        ("ru", "8 800 555 35 35"),
    ],
)
def test_what_only_looks_like_a_date_or_an_amount_stays(language, text):
    assert spelt(text, language) == (text, set())


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("de", "Es stand 3:20."),
        ("de", "3-5 Tage"),
        ("de", "Ich wähle die 110. Danke."),
        ("fa", "1402/05/12"),
        ("fr", "en 1990 2 000 fois"),
        ("ru", "14:00"),
        ("ru", "до 5-ти"),
    ],
)
def test_an_unclear_number_stays_with_a_warning(language, text):
    assert spelt(text, language) == (text, {Kind.UNREAD_NUMBER})


def test_groups_that_may_be_a_telephone_number_are_joined_with_a_warning():
    assert spelt("612 345 678", "es") == ("612345678", {Kind.UNREAD_NUMBER})


@pytest.mark.parametrize("language", ["de", "fr", "hi", "root", "de-1996", "x-y"])
def test_a_number_too_long_for_the_libraries_keeps_its_digits(language):
    number = "9" * 15 + "." + "9" * 15
    assert number in spell_plain_numbers(spelt(f"{number} m", language)[0], language, lambda reason: None)
