"""What the translations of all trainers' configs share."""

from typing import Any, NamedTuple

from shardtts.recipes.corrections import FrontEndCorrection
from shardtts.text.front_end import UNAVAILABLE

Config = dict[str, Any]


class Translation(NamedTuple):
    """A trainer's config as a recipe's tables, with the settings that those do not honour."""

    tables: dict[str, Any]
    ignored: list[str]
    correction: FrontEndCorrection | None = None  # If release 0.1 made other tokens of this very config.


def without_tokens(tables: dict[str, Any], ignored: list[str], cause: str) -> Translation:
    """A translation that makes no tokens, for a front end that shardtts lacks.

    Tokens that are nearly the trainer's would ruin a fine-tune unnoticed.
    """
    fields = [name for name in tables["fields"] if name != "tokens"]
    tokens = {**tables.get("tokens", {}), "phonemizer": UNAVAILABLE}
    notice = f"{cause}; no tokens are made unless you choose tokens.phonemizer and name the field"
    return Translation({**tables, "fields": fields, "tokens": tokens}, [*ignored, notice])


def spectral_tables(settings: Config, *keys: str) -> dict[str, Any]:
    """The tables of a mel. `keys` are the trainer's names for the rate, n_fft, window, hop, bands, fmin and fmax."""
    rate, n_fft, window, hop, bands, fmin, fmax = (settings[key] for key in keys)
    return {
        "audio": {"sample_rate": rate},
        "stft": {"n_fft": n_fft, "window_samples": window or n_fft, "hop_samples": hop},
        "mel": {"bands": bands, "fmin": fmin or 0, "fmax": fmax},
    }


def unusual(settings: Config, neutral: dict[str, Any]) -> list[str]:
    """Each setting, as text, that is given and differs from its `neutral` value."""
    return [f"{key} = {settings[key]!r}" for key, usual in neutral.items() if settings.get(key) not in (None, usual)]
