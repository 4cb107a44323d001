"""Trainers' own config files as recipes: the tables that they amount to, and the settings that are not honoured."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from shardtts.errors import UsageError

Config = dict[str, Any]
Translation = tuple[dict[str, Any], list[str]]

CONFIG_SUFFIXES = (".json", ".yaml", ".yml")

_VITS_CLEANERS: dict[str, dict[str, Any]] = {
    "english_cleaners2": {},
    "english_cleaners": {"stress": False, "punctuation": ""},
    "basic_cleaners": {"phonemizer": "none", "cleaners": ["lowercase", "collapse_whitespace"]},
    "transliteration_cleaners": {"phonemizer": "none", "cleaners": ["ascii", "lowercase", "collapse_whitespace"]},
}
_COQUI_ENDING = ["remove_brackets_and_quotes", "collapse_whitespace", "strip"]
_COQUI_CLEANERS = {
    "basic_cleaners": ["lowercase", "collapse_whitespace", "strip"],
    "multilingual_cleaners": ["lowercase", "simplify_punctuation", *_COQUI_ENDING],
    "portuguese_cleaners": ["lowercase", "replace_symbols", *_COQUI_ENDING],
}
_COQUI_SETS = {"Graphemes": "coqui_graphemes", "IPAPhonemes": "coqui_ipa", "VitsCharacters": "coqui_vits"}
# Each with the value at which it changes nothing.
_COQUI_UNSUPPORTED = {
    **dict.fromkeys(("use_noise_augment", "use_weighted_sampler", "start_by_longest", "use_d_vector_file"), False),
    **dict.fromkeys(("compute_f0", "compute_energy"), False),
    "speakers_file": None,
    "language_ids_file": None,
    "r": 1,
    "min_text_len": 1,
    "max_text_len": float("inf"),
}


def read_config(path: Path) -> Translation:
    import yaml

    try:
        text = path.read_text(encoding="utf-8-sig")
        config = json.loads(text) if path.suffix.lower() == ".json" else yaml.safe_load(text)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise UsageError(f"cannot read the config {path}: {' '.join(str(error).split())}") from None
    for telltale, (trainer, translate) in _TRAINERS.items():
        if isinstance(config, dict) and telltale in config:
            try:
                return translate(config)
            except (KeyError, TypeError, AttributeError, IndexError) as error:
                raise UsageError(f"{path} looks like a {trainer} config, but lacks or misspells {error}") from None
    raise UsageError(f"{path} is not a config of {', '.join(trainer for trainer, _ in _TRAINERS.values())}")


def _spectra(settings: Config, *keys: str) -> dict[str, Any]:
    """`keys` are the trainer's names for the rate, n_fft, window, hop, bands, fmin and fmax."""
    rate, n_fft, window, hop, bands, fmin, fmax = (settings[key] for key in keys)
    return {
        "audio": {"sample_rate": rate},
        "stft": {"n_fft": n_fft, "window_samples": window or n_fft, "hop_samples": hop},
        "mel": {"bands": bands, "fmin": fmin or 0, "fmax": fmax},
    }


def _unusual(settings: Config, neutral: dict[str, Any]) -> list[str]:
    return [f"{key} = {settings[key]!r}" for key, usual in neutral.items() if settings.get(key) not in (None, usual)]


def _vits(config: Config) -> Translation:
    data = config["data"]
    keys = ("sampling_rate", "filter_length", "win_length", "hop_length", "n_mel_channels", "mel_fmin", "mel_fmax")
    tokens = {"blanks": "between" if data["add_blank"] else "none"}
    ignored = _unusual(data, {"max_wav_value": 32768, "training_files": None, "validation_files": None})
    if len(cleaners := data["text_cleaners"]) == 1 and cleaners[0] in _VITS_CLEANERS:
        tokens |= _VITS_CLEANERS[cleaners[0]]
    else:
        ignored.append(f"text_cleaners = {cleaners!r}; english_cleaners2 is used")
    return {"base": "vits", **_spectra(data, *keys), "tokens": tokens}, ignored


def _hifigan(config: Config) -> Translation:
    tables = _spectra(config, "sampling_rate", "n_fft", "win_size", "hop_size", "num_mels", "fmin", "fmax")
    loader = {"segment_samples": config["segment_size"]}
    return {"base": "hifigan", **tables, "loader": loader}, _unusual(config, {"fmax_for_loss": None})


def _coqui(config: Config) -> Translation:
    audio, is_vits = config["audio"], config.get("model") == "vits"
    tables = _spectra(audio, "sample_rate", "fft_size", "win_length", "hop_length", "num_mels", "mel_fmin", "mel_fmax")
    ignored = _unusual(config, _COQUI_UNSUPPORTED)
    if not is_vits:
        ignored += _coqui_audio_processor(audio, tables)
    tables["tokens"] = _coqui_tokens(config, is_vits, ignored)
    tables["limits"] = {"frame_per_token": is_vits}
    balanced = [by for by in ("speaker", "language", "length") if config.get(f"use_{by}_weighted_sampler")]
    if len(balanced) > 1:
        ignored.append("the alphas of the weighted samplers; they apply in turn and are not summed")
    tables["loader"] = {"balance": balanced}
    for bound in ("min", "max"):
        if 0 < (samples := config.get(f"{bound}_audio_len") or 0) < float("inf"):
            tables["loader"][f"{bound}_utterance_seconds"] = samples / audio["sample_rate"]
    ignored += [f"{key}; give the corpus and --val" for key in ("datasets", "eval_split_size") if config.get(key)]
    return {"base": "coqui_vits" if is_vits else "wavernn", "fields": ["audio", "tokens", "mel"], **tables}, ignored


def _coqui_audio_processor(audio: Config, tables: dict[str, Any]) -> list[str]:
    limit = audio.get("max_norm", 4.0)
    levels = {"reference_db": audio.get("ref_level_db", 20), "min_db": audio.get("min_level_db", -100)}
    levels["normalize_to"] = [-limit if audio.get("symmetric_norm", True) else 0, limit] * audio.get(
        "signal_norm", True
    )
    style = (audio.get("log_func", "np.log10"), audio.get("spec_gain", 20))
    levels["log"] = {("np.log", 1): "ln", ("np.log10", 1): "log10"}.get(style, "db")
    tables["mel"] |= levels
    tables["linear"] = levels
    tables["stft"]["preemphasis"] = audio.get("preemphasis", 0.0)
    steps = {"trim": audio.get("do_trim_silence", True), "peak": audio.get("do_sound_norm", False)}
    tables["audio"] |= {"steps": [step for step, is_on in steps.items() if is_on]}
    tables["audio"]["trim"] = {
        "db": audio.get("trim_db", 45),
        "frame_samples": audio["win_length"],
        "hop_samples": audio["hop_length"],
    }
    neutral = {"stats_path": None, "do_rms_norm": False, "clip_norm": True, "stft_pad_mode": "reflect"}
    neutral |= {"do_amp_to_db_linear": True, "do_amp_to_db_mel": True}
    return _unusual(audio, neutral | ({"log_func": "np.log10", "spec_gain": 20} if levels["log"] == "db" else {}))


def _coqui_tokens(config: Config, is_vits: bool, ignored: list[str]) -> dict[str, Any]:
    use_phonemes, given = config.get("use_phonemes", False), config.get("characters") or {}
    tokens: dict[str, Any] = {
        "phonemizer": "espeak" if use_phonemes else "none",
        "blanks": "between" if config.get("add_blank") else "none",
        "add_bos": bool(config.get("enable_eos_bos_chars")),
        "add_eos": bool(config.get("enable_eos_bos_chars")),
        "cleaners": _COQUI_CLEANERS.get(
            str(cleaner := config.get("text_cleaner")), _COQUI_CLEANERS["multilingual_cleaners"]
        ),
    }
    if cleaner is None:
        tokens["cleaners"] = []
    elif cleaner not in _COQUI_CLEANERS:
        ignored.append(f"text_cleaner = {cleaner!r}; multilingual_cleaners is used")
    if use_phonemes:
        tokens["language"] = config["phoneme_language"]
        ignored.append(
            f"phonemizer = {config.get('phonemizer')!r}; eSpeak NG is called directly, and its phonemes may differ"
        )
    kind = (given.get("characters_class") or ("IPAPhonemes" if use_phonemes else "Graphemes")).rpartition(".")[2]
    tokens["symbols"] = given.get("vocab_dict") or _COQUI_SETS[kind]
    if given:
        tokens |= {key: given.get(key) or "" for key in ("pad", "eos", "bos", "blank", "characters")}
        tokens |= {
            "marks": given["punctuations"],
            "unique": given.get("is_unique", True),
            "sorted": given.get("is_sorted", True),
        }
    if kind == "VitsCharacters":
        tokens |= {"characters": tokens["characters"] + (given.get("phonemes") or ""), "blank": "<BLNK>"}
    return tokens


def _piper(config: Config) -> Translation:
    ids = {symbol: numbers[0] for symbol, numbers in config["phoneme_id_map"].items()}
    by_id = {number: symbol for symbol, number in ids.items()}
    symbols = [by_id.get(number, f"<{number}>") for number in range(max(config.get("num_symbols", 0), max(by_id) + 1))]
    tokens = {
        "symbols": symbols,
        "cleaners": [],
        "bos": "^",
        "eos": "$",
        "add_bos": True,
        "add_eos": True,
        "unknown": "drop",
    }
    ignored = [f"{key}, which is not empty" for key in ("phoneme_map", "speaker_id_map") if config.get(key)]
    if len(by_id) < len(ids) or any(len(numbers) != 1 for numbers in config["phoneme_id_map"].values()):
        ignored.append("phoneme_id_map, where symbols share an id or have several")
    if config.get("phoneme_type") == "text":
        tokens |= {"phonemizer": "none", "cleaners": ["lowercase"]}
    else:
        tokens |= {"language": config["espeak"]["voice"], "punctuation": ";:,.!?"}
        ignored.append("Piper's own build of eSpeak, whose phonemes and spaces around marks may differ")
    return {"base": "vits", "audio": {"sample_rate": config["audio"]["sample_rate"]}, "tokens": tokens}, ignored


def _fastspeech2(config: Config) -> Translation:
    settings = config["preprocessing"]
    flat = settings["audio"] | settings["stft"] | settings["mel"]
    keys = ("sampling_rate", "filter_length", "win_length", "hop_length", "n_mel_channels", "mel_fmin", "mel_fmax")
    ignored = [
        "its symbol table and text settings; give phones.textgrids, and add durations to the fields",
        "its pitch from DIO, interpolated; f0 is Praat's, and 0 where unvoiced",
        "its cutting of silence from the ends of each alignment",
        *(
            f"{name}.feature; ask the loader for phone_{field}"
            for name, field in (("pitch", "f0"), ("energy", "energy"))
            if settings[name]["feature"] == "phoneme_level"
        ),
        *(
            f"{name}.normalization; the manifest has the statistics"
            for name in ("pitch", "energy")
            if settings[name]["normalization"]
        ),
        *_unusual(flat | settings, {"max_wav_value": 32768, "val_size": None}),
    ]
    return {"base": "tacotron2", "fields": ["audio", "mel", "f0", "energy"], **_spectra(flat, *keys)}, ignored


# By a key that only that trainer's config has at its top.
_TRAINERS: dict[str, tuple[str, Callable[[Config], Translation]]] = {
    "phoneme_id_map": ("Piper", _piper),
    "preprocessing": ("FastSpeech 2", _fastspeech2),
    "hop_size": ("HiFi-GAN", _hifigan),
    "audio": ("Coqui", _coqui),
    "data": ("VITS", _vits),
}
