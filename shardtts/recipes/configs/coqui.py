"""Coqui's configs, of its VITS, its other acoustic models and its vocoders."""

from typing import Any

from shardtts.errors import UsageError
from shardtts.recipes.configs.base import Config, Translation, spectral_tables, unusual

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


def from_coqui(config: Config) -> Translation:
    audio, is_vits = config["audio"], config.get("model") == "vits"
    tables = spectral_tables(
        audio, "sample_rate", "fft_size", "win_length", "hop_length", "num_mels", "mel_fmin", "mel_fmax"
    )
    ignored = unusual(config, _COQUI_UNSUPPORTED)
    if not is_vits:
        ignored += _coqui_audio_processor(audio, tables)
    if "seq_len" in config:
        return _coqui_vocoder(config, tables, ignored)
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
    return Translation(
        {"base": "coqui_vits" if is_vits else "wavernn", "fields": ["audio", "tokens", "mel"], **tables}, ignored
    )


def _coqui_vocoder(config: Config, tables: dict[str, Any], ignored: list[str]) -> Translation:
    fields, for_collate = ["audio", "mel"], ("pad_short", "conv_pad")
    if config.get("model") != "wavernn":
        tables["loader"] = {"segment_samples": config["seq_len"]}
    elif isinstance(bits := config["mode"], int):
        fields.append("mulaw" if config.get("mulaw", True) else "quantized")
        tables[fields[-1]] = {"bits": bits}
    if config.get("model") == "wavernn":
        mode = {"mulaw": "mulaw", "quantized": "bits"}.get(fields[-1], config["mode"])
        settings = f"mode={mode!r}, seq_len={config['seq_len']}, pad={config.get('model_args', config).get('pad', 2)}"
        ignored.append(f'mode, seq_len and pad; give the loader Collate("wavernn", {settings})')
    return Translation(
        {"base": "wavernn", "fields": fields, **tables}, ignored + unusual(config, dict.fromkeys(for_collate, 0))
    )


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
    return unusual(audio, neutral | ({"log_func": "np.log10", "spec_gain": 20} if levels["log"] == "db" else {}))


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
    if kind not in _COQUI_SETS and not given.get("vocab_dict"):
        raise UsageError(
            f"the config's characters_class {kind} is not one of Coqui's own; list tokens.symbols in a recipe"
        )
    tokens["symbols"] = given.get("vocab_dict") or _COQUI_SETS[kind]
    if use_phonemes and not given:
        ignored.append("characters is not set; the phonemes of TTS 0.22 are used, and coqui-tts numbers them otherwise")
    if given:
        tokens |= {key: given.get(key) or "" for key in ("pad", "eos", "bos", "blank", "characters")}
        tokens |= {
            "marks": given["punctuations"],
            "unique": given.get("is_unique", True),
            "sorted": given.get("is_sorted", True),
        }
    if kind == "VitsCharacters":
        tokens |= {"characters": tokens["characters"] + (given.get("phonemes") or ""), "blank": "<BLNK>"}
    return tokens | {"characters": ""} if given.get("vocab_dict") else tokens
