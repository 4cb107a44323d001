"""A statement, a question, a number and minimal pairs in each language, all written for these tests."""

from typing import NamedTuple


class Sample(NamedTuple):
    statement: str
    question: str  # The statement with other marks.
    number: tuple[str, str]  # In digits and in words.
    pair: tuple[str, str]  # Words that differ only in a tone, the stress or a mark.


SAMPLES = {
    "en": Sample("He came.", "He came?", ("12", "twelve"), ("we'll", "well")),
    "de": Sample("Er kam spät.", "Er kam spät?", ("12", "zwölf"), ("schon", "schön")),
    "nl": Sample("Hij kwam.", "Hij kwam?", ("12", "twaalf"), ("een man", "één man")),
    "sv": Sample("Han kom.", "Han kom?", ("12", "tolv"), ("har", "här")),
    "fr": Sample("Il est là.", "Il est là\u202f?", ("12", "douze"), ("mange", "mangé")),
    "es": Sample("Llegó tarde.", "¿Llegó tarde?", ("12", "doce"), ("papa", "papá")),
    "it": Sample("È venuto.", "È venuto?", ("12", "dodici"), ("pero", "però")),
    "pt": Sample("Ele veio.", "Ele veio?", ("12", "doze"), ("avó", "avô")),
    "pl": Sample("On przyszedł.", "On przyszedł?", ("12", "dwanaście"), ("laska", "łaska")),
    "cs": Sample("Přišel pozdě.", "Přišel pozdě?", ("12", "dvanáct"), ("byt", "být")),
    "fi": Sample("Hän tuli.", "Hän tuli?", ("7", "seitsemän"), ("saa", "sää")),
    "hu": Sample("Ő jött.", "Ő jött?", ("7", "hét"), ("kor", "kór")),
    "tr": Sample("Işık yandı.", "Işık yandı?", ("7", "yedi"), ("Ilık", "İlik")),
    "id": Sample("Dia datang.", "Dia datang?", ("7", "tujuh"), ("makan", "makam")),
    "vi": Sample("Anh ấy đến.", "Anh ấy đến?", ("3", "ba"), ("má", "mà")),
    "ru": Sample("Он пришёл.", "Он пришёл?", ("7", "семь"), ("за\u0301мок", "замо\u0301к")),
    "uk": Sample("Він прийшов.", "Він прийшов?", ("7", "сім"), ("за\u0301мок", "замо\u0301к")),
    "bg": Sample("Той дойде.", "Той дойде?", ("3", "три"), ("въ\u0301лна", "вълна\u0301")),
    "el": Sample("Ήρθε αργά.", "Ήρθε αργά\u037e", ("3", "τρία"), ("πότε", "ποτέ")),
    "hy": Sample("Նա եկավ։", "Նա եկա՞վ։", ("2", "երկու"), ("տար", "թար")),
    "ka": Sample("ის მოვიდა.", "ის მოვიდა?", ("2", "ორი"), ("კარი", "ქარი")),
    "ar": Sample("جاء الولد.", "جاء الولد؟", ("١", "واحد"), ("كَتَبَ", "كُتِبَ")),
    "fa": Sample("او آمد.", "او آمد؟", ("۳", "سه"), ("بار", "پار")),
    "ur": Sample("وہ آیا۔", "وہ آیا؟", ("۳", "تین"), ("بال", "پال")),
    "hi": Sample("वह आया।", "वह आया?", ("३", "तीन"), ("कल", "काल")),
    "bn": Sample("সে এল।", "সে এল?", ("৩", "তিন"), ("কাদা", "কাঁদা")),
    "ta": Sample("அவன் வந்தான்.", "அவன் வந்தான்?", ("7", "ஏழு"), ("பல்", "பால்")),
    "am": Sample("እሱ መጣ።", "እሱ መጣ፧", ("1", "አንድ"), ("በር", "ብር")),
    "zh": Sample("他来了。", "他来了？", ("25", "二十五"), ("妈", "骂")),
    "yue": Sample("佢嚟咗。", "佢嚟咗？", ("3", "三"), ("詩", "時")),
    "ja": Sample("彼は来た。", "彼は来た？", ("25", "二十五"), ("雨", "飴")),
    "ko": Sample("그가 왔어요.", "그가 왔어요?", ("3", "삼"), ("달", "딸")),
    "th": Sample("เขามา", "เขามา?", ("๓", "สาม"), ("ข้าว", "ข่าว")),
    "he": Sample("הוא בא.", "הוא בא?", ("3", "שלוש"), ("סֵפֶר", "סַפָּר")),
    "my": Sample("သူလာတယ်။", "သူလာတယ်?", ("၃", "သုံး"), ("လာ", "လား")),
}
