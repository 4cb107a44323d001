"""What the translations of all trainers' configs share."""

from typing import Any

Config = dict[str, Any]
Translation = tuple[dict[str, Any], list[str]]


def spectral_tables(settings: Config, *keys: str) -> dict[str, Any]:
    """`keys` are the trainer's names for the rate, n_fft, window, hop, bands, fmin and fmax."""
    rate, n_fft, window, hop, bands, fmin, fmax = (settings[key] for key in keys)
    return {
        "audio": {"sample_rate": rate},
        "stft": {"n_fft": n_fft, "window_samples": window or n_fft, "hop_samples": hop},
        "mel": {"bands": bands, "fmin": fmin or 0, "fmax": fmax},
    }


def unusual(settings: Config, neutral: dict[str, Any]) -> list[str]:
    return [f"{key} = {settings[key]!r}" for key, usual in neutral.items() if settings.get(key) not in (None, usual)]
