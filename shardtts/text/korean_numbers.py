"""Digits as Korean words: native numerals before the counters that take them, and Sino-Korean ones otherwise."""

import re

from shardtts.text.clauses import NUMBER, Notation

_DIGITS = "영일이삼사오육칠팔구"
_MYRIADS = ("", "만", "억", "조", "경")
_NATIVE_ONES = ("", "한", "두", "세", "네", "다섯", "여섯", "일곱", "여덟", "아홉")
_NATIVE_TENS = ("", "열", "스물", "서른", "마흔", "쉰", "예순", "일흔", "여든", "아흔")
_MONTHS = {"6": "유", "10": "시"}

_NATIVE_COUNTERS = (
    "가지|갑|걸음|곡|곳|군데|권|그루|그릇|끼|마디|마리|명|모금|바퀴|발짝|방울|번째|벌|병|봉지|사람|살|상자|"
    "송이|숟가락|쌍|자루|잔|장|접시|조각|줄|차례|척|칸|컵|켤레|통|편|판|"
    # These also start words that take Sino-Korean numerals, or follow a number that names a thing.
    "개(?!월|년|국|소)|달(?!러)|대(?! ?[0-9])|배(?!럴)|시(?!즌|리즈)|채(?!널)|"
    "번(?!지|호|선| ?(?:출구|버스|문제|국도|선수|타자|방|홀))"
)
_COUNTER = re.compile(rf" ?(?:{_NATIVE_COUNTERS})")
_COUNTED_RANGE = re.compile(rf"(?<=[0-9]) ?~ ?(?=[0-9]+( ?(?:시간|월|{_NATIVE_COUNTERS})))")
_TELEPHONE = re.compile(r"(?<![0-9])(?:0[0-9]{1,2}-[0-9]{3,4}|1[5-6][0-9]{2})-[0-9]{4}(?![0-9])")
_NOTATION = Notation(
    date=("년 ", "월 ", "일"),
    time=("시 ", "분 ", "초"),
    minus="마이너스 ",
    to="에서 ",
    currencies={"$": "달러", "¥": "엔", "₩": "원", "€": "유로", "£": "파운드"},
    units={
        "%": "퍼센트", "%p": "퍼센트포인트", "°C": "도", "°": "도",
        "mm": "밀리미터", "cm": "센티미터", "m": "미터", "km": "킬로미터", "km/h": "킬로미터 퍼 아워",
        "m2": "제곱미터", "m²": "제곱미터", "km2": "제곱킬로미터", "km²": "제곱킬로미터",
        "m3": "세제곱미터", "m³": "세제곱미터", "ml": "밀리리터", "mL": "밀리리터", "l": "리터", "L": "리터",
        "mg": "밀리그램", "g": "그램", "kg": "킬로그램", "t": "톤", "kcal": "킬로칼로리", "Hz": "헤르츠",
        "kW": "킬로와트", "KB": "킬로바이트", "MB": "메가바이트", "GB": "기가바이트", "TB": "테라바이트",
    },
)  # fmt: skip


def spell_korean_numbers(text: str) -> str:
    text = _TELEPHONE.sub(lambda match: " ".join(_one_by_one(part, zero="공") for part in match[0].split("-")), text)
    text = _COUNTED_RANGE.sub(r"\1~", text)  # 3~5명 is said as 3명~5명.
    text = re.sub(r"(?<![0-9])0(?=[1-9][월일시분초])", "", _NOTATION.in_words(text))
    return re.sub(NUMBER, _spell, text)


def _spell(match: re.Match[str]) -> str:
    whole, _, decimals = match[0].replace(",", "").partition(".")
    before, after = match.string[max(0, match.start() - 3) : match.start()], match.string[match.end() : match.end() + 8]
    if decimals:
        return f"{_sino_korean(whole)} 쩜 {_one_by_one(decimals, zero='영')}"  # Written 점, but always tense.
    if whole in _MONTHS and after.startswith("월"):
        return _MONTHS[whole]
    if whole == "1" and re.match("만 ?[0-9원명여]", after):  # 1만 원 is 만 원.
        return ""
    if not _takes_native_numeral(whole, before, after):
        return _sino_korean(whole)
    if whole == "1" and after.lstrip().startswith("번째"):
        return "첫"
    tens, ones = divmod(int(whole), 10)
    return "스무" if whole == "20" else _NATIVE_TENS[tens] + _NATIVE_ONES[ones]


def _takes_native_numeral(digits: str, before: str, after: str) -> bool:
    if len(digits) > 2 or digits.startswith("0") or not _COUNTER.match(after):
        return False
    if re.search(r"(?<![가-힣])제 ?$", before):  # An ordinal, as in 제3장.
        return False
    if re.match(" ?시(?!간)", after):  # The hours of the 24-hour clock are Sino-Korean.
        return int(digits) <= 12
    is_age_group = after.startswith("대") and digits.endswith("0")  # 20대 is far more often that than twenty cars.
    return not is_age_group


def _sino_korean(digits: str) -> str:
    if digits == "0":
        return "영"
    if digits.startswith("0") or len(digits) > 4 * len(_MYRIADS):
        return _one_by_one(digits, zero="공")
    groups = []
    for power, myriad in enumerate(_MYRIADS):
        group = int(digits) // 10_000**power % 10_000
        if group:
            groups.append(_below_ten_thousand(group) + myriad)
    return re.sub("^일만", "만", " ".join(reversed(groups)))


def _below_ten_thousand(number: int) -> str:
    words = ""
    for digit, place in zip(f"{number:04}", ("천", "백", "십", ""), strict=True):
        if digit == "1" and place:
            words += place
        elif digit != "0":
            words += _DIGITS[int(digit)] + place
    return words


def _one_by_one(digits: str, zero: str) -> str:
    return "".join(zero if digit == "0" else _DIGITS[int(digit)] for digit in digits)
