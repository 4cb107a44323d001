"""Models with random weights, of their published size or tiny, so that nothing is downloaded."""

import copy
import json
from pathlib import Path

import snac
import torch
import transformers as hf

from tests import small_models

_WHISPER_TOKENS = 32  # About those of an utterance. Random weights would not know when to stop.
_WHISPER_SIZES = {"whisper-small": (768, 12, 12), "whisper-tiny": (384, 4, 6)}  # Width, layers, heads.
_TINY_WHISPER = (32, 1, 2)
_SNAC_SIZE = {"encoder_dim": 48, "decoder_dim": 1024}  # Of the one for 24 kHz.


def save_weights(kind: str, folder: Path, is_tiny: bool) -> None:
    """`kind` is a Whisper's name, ctc, or one of `tests.small_models`."""
    folder.mkdir()
    if kind in _WHISPER_SIZES:
        _save_whisper(folder, *(_TINY_WHISPER if is_tiny else _WHISPER_SIZES[kind]))
    elif kind == "snac":
        settings = small_models.SNAC_KINDS[kind] | ({} if is_tiny else _SNAC_SIZE)
        (folder / "config.json").write_text(json.dumps(settings))
        torch.save(snac.SNAC(**settings).state_dict(), folder / "pytorch_model.bin")
    else:
        cls, tiny_settings = _save_companions(kind, folder)
        config = cls.config_class(**copy.deepcopy(tiny_settings if is_tiny else {}))
        cls(config).save_pretrained(folder)


def _save_companions(kind: str, folder: Path) -> tuple[type, dict]:
    """Its feature extractor and tokenizer. Returns its class, and the settings that make that tiny."""
    if kind == "ctc":
        small_models.save_recogniser("ctc", folder)
        return small_models.KINDS["wav2vec2"]
    if kind in small_models.SINGLE_CODEBOOK_KINDS:
        name, settings, extractor_settings = small_models.SINGLE_CODEBOOK_KINDS[kind]
        getattr(hf, f"{name}FeatureExtractor")(**extractor_settings).save_pretrained(folder)
        return getattr(hf, f"{name}Model"), settings
    if "conv_dim" in small_models.KINDS[kind][1]:
        hf.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return small_models.KINDS[kind]


def _save_whisper(folder: Path, width: int, layers: int, heads: int) -> None:
    """Its vocabulary is the letters."""
    small_models.save_recogniser("whisper", folder)
    config, generation = hf.WhisperConfig.from_pretrained(folder), hf.GenerationConfig.from_pretrained(folder)
    sizes = {"layers": layers, "attention_heads": heads, "ffn_dim": 4 * width}
    config.update({f"{half}_{key}": size for half in ("encoder", "decoder") for key, size in sizes.items()})
    config.update({"d_model": width, "max_source_positions": 1500, "init_std": 0.02})
    generation.max_length = _WHISPER_TOKENS
    generation.suppress_tokens.append(generation.eos_token_id)
    model = hf.WhisperForConditionalGeneration(config)
    model.generation_config = generation
    model.save_pretrained(folder)
    hf.WhisperFeatureExtractor().save_pretrained(folder)
