"""The text settings of a Coqui config, as `coqui-tts` 0.28 reads them."""

from typing import Any

from shardtts.recipes.configs.base import Config, Translation, without_tokens
from shardtts.recipes.corrections import FrontEndCorrection

_TIDYING = ["collapse_whitespace", "strip"]
_ENDING = ["remove_brackets_and_quotes", *_TIDYING]
_SETS = {"Graphemes": "coqui_graphemes", "IPAPhonemes": "coqui_ipa", "VitsCharacters": "coqui_vits"}
_OWN_PHONEMIZERS = {"be": "be", "bn": "bn", "ja-jp": "ja_jp", "ko-kr": "ko_kr", "zh-cn": "zh_cn"}  # Others get eSpeak.
_OWN_ABBREVIATIONS, _OWN_SYMBOL_RULES = ("fr", "it"), ("el", "it")


def with_coqui_tokens(config: Config, tables: dict[str, Any], ignored: list[str]) -> Translation:
    languages = {(dataset.get("language") or "").partition("-")[0] for dataset in config.get("datasets") or [{}]}
    cleaners = _cleaners(config.get("text_cleaner"), languages)
    has_frame = bool(config.get("enable_eos_bos_chars"))
    tokens = {
        "phonemizer": "espeak" if config.get("use_phonemes") else "none",
        "cleaners": cleaners or [],
        "blanks": "between" if config.get("add_blank", config.get("model") == "vits") else "none",
        "add_bos": has_frame,
        "add_eos": has_frame,
        "normalize": "none",  # Coqui reads every language itself.
        **_symbols(config),
    }
    if config.get("use_phonemes"):
        tokens["language"] = config["phoneme_language"]
    elif len(languages) == 1 and "replace_symbols" in tokens["cleaners"]:
        tokens["language"] = min(languages)

    if obstacle := _obstacle(config, cleaners):
        translation = without_tokens({**tables, "tokens": tokens}, ignored, obstacle)
    else:
        translation = Translation({**tables, "tokens": tokens}, [*ignored, *_caveats(config)])
    return translation._replace(correction=_correction(config, translation.tables["tokens"]))


def _cleaners(name: str | None, languages: set[str]) -> list[str] | None:
    """The cleaners that amount to Coqui's, or None if shardtts lacks them. They go by its datasets' `languages`."""
    symbols = "simplify_punctuation" if languages == {""} else "replace_symbols"
    words = ["coqui_numbers", *(["english_abbreviations"] if "en" in languages else []), symbols, *_ENDING]
    basic, multilingual = ["compose", "lowercase", *_TIDYING], ["compose", "lowercase", symbols, *_ENDING]
    known: dict[str | None, list[str]] = {
        None: [],
        **dict.fromkeys(("basic_cleaners", "basic_german_cleaners", "transliteration_cleaners"), basic),
        **dict.fromkeys(("multilingual_cleaners", "portuguese_cleaners"), multilingual),
        "multilingual_phoneme_cleaners": ["compose", symbols, *_ENDING],
    }
    if len(languages) == 1 and languages.isdisjoint(_OWN_ABBREVIATIONS):
        known["phoneme_cleaners"] = ["compose", *words]
        known["english_cleaners"] = ["compose", "lowercase", "coqui_times", *words]
    cleaners = known.get(name)
    if cleaners and symbols in cleaners and not languages.isdisjoint(_OWN_SYMBOL_RULES):
        return None
    return cleaners


def _class_name(config: Config) -> str:
    named = (config.get("characters") or {}).get("characters_class")
    return str(named or ("IPAPhonemes" if config.get("use_phonemes") else "Graphemes")).rpartition(".")[2]


def _symbols(config: Config) -> dict[str, Any]:
    given, kind = config.get("characters") or {}, _class_name(config)
    if not given:
        return {"symbols": _SETS[kind]}
    special = {key: given.get(key) or "" for key in ("eos", "bos", "blank")} | {"pad": given.get("pad", "<PAD>") or ""}
    characters, phonemes = given.get("characters") or "", given.get("phonemes") or ""
    if kind == "VitsCharacters":
        characters, special["blank"] = characters + phonemes, "<BLNK>"
    elif kind == "IPAPhonemes":
        characters = phonemes or characters
    return {
        **special,
        "symbols": given.get("vocab_dict") or _SETS.get(kind, "corpus"),
        "characters": "" if given.get("vocab_dict") or kind not in _SETS else characters,
        "marks": given.get("punctuations") or "",
        "unique": given.get("is_unique", True),
        "sorted": given.get("is_sorted", True),
    }


def _obstacle(config: Config, cleaners: list[str] | None) -> str | None:
    """The setting for which the trainer's tokens cannot be made, if there is one."""
    if config.get("use_phonemes"):
        own = _OWN_PHONEMIZERS.get(config["phoneme_language"])
        phonemizer = config.get("phonemizer") or (f"{own}_phonemizer" if own else "espeak")
        if phonemizer != "espeak":
            return f"phonemizer = {phonemizer!r}"
    if cleaners is None:
        return f"text_cleaner = {config['text_cleaner']!r}"
    if _class_name(config) not in _SETS and not config["characters"].get("vocab_dict"):
        return f"characters_class = {_class_name(config)!r}"
    return None


def _caveats(config: Config) -> list[str]:
    if not config.get("use_phonemes"):
        return []
    caveats = ["Coqui's espeak-ng program; the library that is called instead stresses a few words otherwise"]
    if not config.get("characters"):
        caveats.append("characters is not set; the phonemes of TTS 0.22 are used, and coqui-tts numbers them otherwise")
    return caveats


def _correction(config: Config, tokens: dict[str, Any]) -> FrontEndCorrection | None:
    """How these tokens differ from those that release 0.1 made of this config, if they do."""
    cleaners: dict[str | None, list[str]] = {
        None: [],
        "basic_cleaners": ["lowercase", *_TIDYING],
        "portuguese_cleaners": ["lowercase", "replace_symbols", *_ENDING],
    }
    released = {
        "phonemizer": "espeak" if config.get("use_phonemes") else "none",
        "cleaners": cleaners.get(config.get("text_cleaner"), ["lowercase", "simplify_punctuation", *_ENDING]),
        "blanks": "between" if config.get("add_blank") else "none",
        "language": config["phoneme_language"] if config.get("use_phonemes") else "en-us",
    }
    if _class_name(config) == "IPAPhonemes" and tokens.get("characters"):
        released["characters"] = config["characters"].get("characters") or ""
    before = {key: value for key, value in released.items() if tokens.get(key, value) != value}
    telltales = {key: value for key, value in tokens.items() if key not in (*before, "symbols", "normalize")}
    return FrontEndCorrection("Coqui", telltales, before, {key: tokens[key] for key in before}) if before else None
