"""Numbers, dates, times, money and units as a speaker of the language says them.

The words come from Unicode's locale data, through Babel and unicode-rbnf. A plain number keeps its digits, because
eSpeak reads those well, and in more languages.
"""

import datetime
import functools
import re
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from shardtts.reasons import Kind, Reason, Warn
from shardtts.text.languages import ENGLISH, base_language, locale_of
from shardtts.text.numbers import spell_numbers
from shardtts.text.ordinals import spell_ordinals
from shardtts.text.spellout import spell

if TYPE_CHECKING:
    from babel import Locale

_DIGIT = re.compile("[0-9]")
_NUMBER = r"(?<![0-9])(?<![0-9][.,])[0-9]{1,15}(?:[.,][0-9]{1,15}){0,5}(?![0-9])"
# Those whose symbols are seldom words. `in`, `ha` and `min` are left out for that reason.
_UNITS = (
    "length-kilometer", "length-meter", "length-centimeter", "length-millimeter", "area-square-kilometer",
    "area-square-meter", "volume-cubic-meter", "volume-milliliter", "mass-kilogram", "mass-milligram",
    "speed-kilometer-per-hour", "speed-mile-per-hour", "temperature-celsius", "temperature-fahrenheit",
    "power-kilowatt", "energy-kilowatt-hour", "frequency-hertz", "frequency-kilohertz", "frequency-megahertz",
    "frequency-gigahertz", "digital-megabyte", "digital-gigabyte", "digital-terabyte",
)  # fmt: skip
_MORE_SYMBOLS = {"℃": "temperature-celsius", "℉": "temperature-fahrenheit", "ml": "volume-milliliter"}
_SIGN = "[$£€¥₹₽₺₩₴]"
_TIME = re.compile(r"(?<![0-9:])([01]?[0-9]|2[0-4]):([0-5][0-9])(?![0-9:])( Uhr\b)?")
_FRENCH_TIME = re.compile(r"\b([01]?[0-9]|2[0-4]) ?h(?: ?([0-5][0-9]))?\b")
_HOUR_WORDS = {"de": "Uhr", "fr": "heures", "nl": "uur", "es": "y", "it": "e", "pt": "e"}  # Before the minutes.
_IN_HUNDREDS = ("de", "nl", "sv", "da", "nb", "no")  # They say 1990 as nineteen hundred and ninety.
_YEAR = re.compile(r"(?<![0-9.,])1[1-9][0-9]{2}(?![0-9]|[.,][0-9]| [A-ZÄÖÜ€$£])")
_MINUS = re.compile("(?<![0-9A-Za-z-])[-−](?=[0-9])")
_ENGLISH_SIGNS = str.maketrans({"€": "euros", "¥": "yen", "°": " degrees"})
_MANDARIN_MONEY = {"¥": "元", "$": "美元", "€": "欧元", "£": "英镑"}
_MANDARIN_TWO = re.compile("(?<![0-9.第])2(?=[个個位只本张張条條次天岁歲点點件种種家辆輛年元块塊米]|公[里斤]|小[时時])")


def spell_numerals(text: str, language: str, warn: Warn) -> str:
    """With words for all that eSpeak would read wrongly."""
    locale = locale_of(language) if _DIGIT.search(text) else None
    if locale is None:
        return text
    base = base_language(language)
    text = _with_units(_with_dates(_without_spaces_in_numbers(text, locale), locale), locale)
    if base == "zh":
        return _in_mandarin(text, locale)
    text = _with_times(text, base)
    if base == ENGLISH:
        text = spell_ordinals(_with_money(text, "[€¥]", locale), locale, warn)
        return spell_numbers(_MINUS.sub("minus ", text).translate(_ENGLISH_SIGNS))
    text = spell_ordinals(_with_money(text, _SIGN, locale), locale, warn)
    if base in _IN_HUNDREDS:
        text = _YEAR.sub(lambda match: spell(int(match[0]), base, "numbering-year") or match[0], text)
    return text


def spell_plain_numbers(text: str, language: str, warn: Warn) -> str:
    """For a front end of letters, after `spell_numerals`."""
    locale = locale_of(language) if _DIGIT.search(text) else None
    if locale is not None:
        text = re.sub(_NUMBER, lambda match: _cardinal(match[0], locale), text)
    if _DIGIT.search(text):
        warn(Reason(Kind.UNREAD_NUMBER, f"a number could not be spelt in {language}"))
    return text


def _cardinal(digits: str, locale: "Locale") -> str:
    value = _value(digits, locale)
    return (value is not None and spell(value, locale.language, "numbering")) or digits


def _value(digits: str, locale: "Locale") -> Decimal | None:
    """None for what is no number there, such as 1.5 in German."""
    from babel.numbers import NumberFormatError, parse_decimal

    try:
        return parse_decimal(digits, locale, strict=True)
    except NumberFormatError:
        return None


def _without_spaces_in_numbers(text: str, locale: "Locale") -> str:
    """An ordinary space may part two numbers, so it counts only where commas do not group the digits."""
    spaces = "\u00a0\u202f\u2009'’" + ("" if locale.number_symbols["latn"]["group"] == "," else " ")
    grouped = rf"(?<![0-9.,])[1-9][0-9]{{0,2}}(?:[{spaces}][0-9]{{3}})+(?![0-9])"
    return re.sub(grouped, lambda match: re.sub("[^0-9]", "", match[0]), text)


def _with_dates(text: str, locale: "Locale") -> str:
    from babel.dates import format_date

    is_month_first = locale.date_formats["short"].pattern.startswith("M")

    def spelt(match: re.Match[str]) -> str:
        first, second, third = (int(match[name]) for name in ("first", "second", "third"))
        if len(match["first"]) == 4:
            year, month, day = first, second, third
        elif len(match["third"]) == 4:
            year, month, day = (third, first, second) if is_month_first else (third, second, first)
        else:
            return match[0]
        try:
            return format_date(datetime.date(year, month, day), "long", locale)
        except ValueError:
            return match[0]

    date = r"(?<![0-9./-])(?P<first>[0-9]{1,4})([./-])(?P<second>[0-9]{1,2})\2(?P<third>[0-9]{1,4})(?![0-9]|[./-][0-9])"
    return re.sub(date, spelt, text)


def _with_times(text: str, base: str) -> str:
    def spelt(match: re.Match[str]) -> str:
        hour, minute, between = int(match[1]), int(match[2] or 0), _HOUR_WORDS.get(base, "")
        if minute == 0:
            return f"{hour} {between}" if base in ("de", "fr", "nl") else str(hour)
        return f"{hour} {between or ('oh' if base == ENGLISH and minute < 10 else '')} {minute}"

    return _TIME.sub(spelt, _FRENCH_TIME.sub(spelt, text) if base == "fr" else text)


def _with_money(text: str, sign: str, locale: "Locale") -> str:
    """eSpeak says a sign where it stands. A speaker says it after the whole amount, and then the cents."""
    text = re.sub(
        rf"(?<![0-9])(?<![0-9]\s)(?:R|US)?({sign})\s?({_NUMBER})", lambda match: f"{match[2]} {_currency(match)}", text
    )
    point = re.escape(locale.number_symbols["latn"]["decimal"])
    with_cents = rf"(?<=[0-9]){point}([0-9]{{2}})\s?({sign}|reais)"
    return re.sub(with_cents, lambda match: f" {match[2]} {int(match[1]) or ''}".rstrip(), text)


def _currency(match: re.Match[str]) -> str:
    return "reais" if match[0].startswith("R$") else match[1]


def _with_units(text: str, locale: "Locale") -> str:
    from babel.units import format_unit

    pattern, units = _unit_symbols(locale)

    def spelt(match: re.Match[str]) -> str:
        value = _value(match[1], locale)
        if value is None:
            return match[0]
        words = format_unit(value, units[match[2]], "long", format="0.###############", locale=locale)
        one = spell(1, locale.language, "cardinal-masculine") if value == 1 else None  # "Ein Meter", and not "eins".
        return words.replace("1", one, 1) if one else words

    return pattern.sub(spelt, text)


@functools.cache
def _unit_symbols(locale: "Locale") -> tuple[re.Pattern[str], dict[str, str]]:
    """What finds a number with a unit, and the unit of each symbol: the language's own, and the international."""
    from babel.units import format_unit

    units: dict[str, Any] = dict(_MORE_SYMBOLS)
    for source in (ENGLISH, locale):
        for unit in _UNITS:
            short = format_unit(5, unit, "short", locale=source)
            if short.startswith("5"):
                units[short.removeprefix("5").strip()] = unit
    symbols = "|".join(map(re.escape, sorted(units, key=len, reverse=True)))
    return re.compile(rf"({_NUMBER})\s?({symbols})(?![^\W\u3400-\u9fff]|['’/-])"), units


def _in_mandarin(text: str, locale: "Locale") -> str:
    """Years go digit by digit, the word for percent comes first, and two things are 两."""
    text = re.sub(rf"([¥$€£])({_NUMBER})", lambda match: match[2] + _MANDARIN_MONEY[match[1]], text)
    text = _TIME.sub(lambda match: f"{int(match[1])}点" + (f"{match[2]}分" if int(match[2]) else ""), text)
    text = re.sub(rf"({_NUMBER})%", r"百分之\1", text)
    text = _MINUS.sub("负", text)
    text = re.sub(r"(?<![0-9.])(?:[0-9]{4}(?=年)|0[0-9]+|[0-9]{11,})", _digit_by_digit, text)
    return re.sub(_NUMBER, lambda match: _cardinal(match[0], locale), _MANDARIN_TWO.sub("两", text))


def _digit_by_digit(match: re.Match[str]) -> str:
    return "".join(spell(int(digit), "zh", "cardinal") or digit for digit in match[0])
