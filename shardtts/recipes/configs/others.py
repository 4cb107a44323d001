"""The configs of VITS, HiFi-GAN and FastSpeech 2."""

from typing import Any

from shardtts.recipes.configs.base import Config, Translation, spectral_tables, unusual

_VITS_CLEANERS: dict[str, dict[str, Any]] = {
    "english_cleaners2": {},
    "english_cleaners": {"stress": False, "punctuation": ""},
    "basic_cleaners": {"phonemizer": "none", "cleaners": ["lowercase", "collapse_whitespace"]},
    "transliteration_cleaners": {"phonemizer": "none", "cleaners": ["ascii", "lowercase", "collapse_whitespace"]},
}


def from_vits(config: Config) -> Translation:
    data = config["data"]
    keys = ("sampling_rate", "filter_length", "win_length", "hop_length", "n_mel_channels", "mel_fmin", "mel_fmax")
    tokens: dict[str, Any] = {"blanks": "between" if data["add_blank"] else "none"}
    ignored = unusual(data, {"max_wav_value": 32768, "training_files": None, "validation_files": None})
    if len(cleaners := data["text_cleaners"]) == 1 and cleaners[0] in _VITS_CLEANERS:
        tokens |= _VITS_CLEANERS[cleaners[0]]
    elif data.get("cleaned_text"):
        tokens["phonemized"] = True
        ignored.append(
            f"text_cleaners = {cleaners!r}; give the cleaned list, and tokens.symbols if they are not VITS's"
        )
    else:
        ignored.append(f"text_cleaners = {cleaners!r}; english_cleaners2 is used")
    return Translation({"base": "vits", **spectral_tables(data, *keys), "tokens": tokens}, ignored)


def from_hifigan(config: Config) -> Translation:
    tables = spectral_tables(config, "sampling_rate", "n_fft", "win_size", "hop_size", "num_mels", "fmin", "fmax")
    loader = {"segment_samples": config["segment_size"]}
    ignored = [f"{setting}; give the gan collate loss_fmax" for setting in unusual(config, {"fmax_for_loss": None})]
    return Translation({"base": "hifigan", **tables, "loader": loader}, ignored)


def from_fastspeech2(config: Config) -> Translation:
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
        *unusual(flat | settings, {"max_wav_value": 32768, "val_size": None}),
    ]
    return Translation(
        {"base": "tacotron2", "fields": ["audio", "mel", "f0", "energy"], **spectral_tables(flat, *keys)}, ignored
    )
