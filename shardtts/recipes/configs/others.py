"""The configs of VITS, Bert-VITS2, StyleTTS2, HiFi-GAN, BigVGAN and FastSpeech 2."""

from typing import Any

from shardtts.recipes.configs.base import Config, Translation, spectral_tables, unusual, without_tokens
from shardtts.recipes.corrections import FrontEndCorrection
from shardtts.text.front_end import UNAVAILABLE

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
    tables = {"base": "vits", "fields": ["audio", "tokens", "mel"], **spectral_tables(data, *keys), "tokens": tokens}
    ignored = unusual(data, {"max_wav_value": 32768, "training_files": None, "validation_files": None})
    if data.get("spk2id"):
        ignored.append("spk2id; save it as a file and give that as --speaker_map")
    if "text_cleaners" not in data:
        return without_tokens(tables, ignored, "Bert-VITS2's phones, tones and BERT features")
    cleaners = data["text_cleaners"]
    if len(cleaners) == 1 and cleaners[0] in _VITS_CLEANERS:
        tokens |= _VITS_CLEANERS[cleaners[0]]
        return Translation(tables, ignored)
    if data.get("cleaned_text"):
        tokens["phonemized"] = True
    # A fork with cleaners of its own has symbols of its own too, in its code.
    translation = without_tokens(tables, ignored, f"text_cleaners = {cleaners!r}")
    released = FrontEndCorrection("the trainer", tokens, {"phonemizer": "espeak"}, {"phonemizer": UNAVAILABLE})
    return translation._replace(correction=released)


def from_styletts2(config: Config) -> Translation:
    settings = config["preprocess_params"]
    sizes = settings["spect_params"]
    stft = {"n_fft": sizes["n_fft"], "window_samples": sizes["win_length"], "hop_samples": sizes["hop_length"]}
    tables = {"base": "none", "fields": ["audio"], "audio": {"sample_rate": settings["sr"]}}
    ignored = [
        "its mel, which is of powers, after 5,000 zeros at each end, with a filterbank built for 16 kHz",
        *unusual(config, {"max_len": None}),
        *unusual(config.get("data_params", {}), dict.fromkeys(("train_data", "val_data", "OOD_data"))),
    ]
    return without_tokens(tables | {"stft": stft | {"centered": True}}, ignored, "the phonemes in its lists")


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
    ]
    for name, field in (("pitch", "f0"), ("energy", "energy")):
        if settings[name]["feature"] == "phoneme_level":
            ignored.append(f"{name}.feature; ask the loader for phone_{field}")
    for name in ("pitch", "energy"):
        if settings[name]["normalization"]:
            ignored.append(f"{name}.normalization; the manifest has the statistics")
    ignored += unusual(flat | settings, {"max_wav_value": 32768, "val_size": None})
    tables = {"base": "tacotron2", "fields": ["audio", "mel", "f0", "energy"], **spectral_tables(flat, *keys)}
    return Translation(tables, ignored)
