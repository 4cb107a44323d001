"""The real model classes with small random weights, and what transformers itself gives for a clip alone."""

import contextlib
import copy
import json
import math
import string

import numpy as np
import pytest
import snac
import soxr
import torch
import transformers as hf

import shardtts
from tests.corpora import voice

_SPEECH = {
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 48,
    "conv_dim": [16] * 7,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 2,
    "initializer_range": 0.2,
}
_STABLE = {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}
_XVECTOR = {"tdnn_dim": [16] * 5, "xvector_output_dim": 12, "use_weighted_layer_sum": True}
_ENCODEC = {"hidden_size": 16, "num_filters": 4, "codebook_size": 64, "target_bandwidths": [0.9, 1.8]}
_MIMI = {
    **dict.fromkeys(("hidden_size", "intermediate_size", "upsample_groups"), 16),
    **dict.fromkeys(("codebook_dim", "vector_quantization_hidden_dimension"), 8),
    **dict.fromkeys(("num_hidden_layers", "num_attention_heads", "num_key_value_heads"), 2),
    "num_filters": 4,
    "num_quantizers": 4,
    "codebook_size": 512,
    "sliding_window": 10,
}
_DAC = {"encoder_hidden_size": 4, "decoder_hidden_size": 32, "n_codebooks": 4, "downsampling_ratios": [2, 4, 5, 8]}
_SNAC = {  # The strides and rates are those of the published models for 24 and 32 kHz.
    "sampling_rate": 24000,
    "encoder_dim": 4,
    "encoder_rates": [2, 4, 8, 8],
    "decoder_dim": 64,
    "decoder_rates": [8, 8, 4, 2],
    "attn_window_size": None,
    "codebook_size": 4096,
    "vq_strides": [4, 2, 1],
}
_SNAC_WITH_ATTENTION = _SNAC | {
    "sampling_rate": 32000,
    "encoder_rates": [2, 3, 8, 8],
    "decoder_rates": [8, 8, 3, 2],
    "attn_window_size": 32,
    "vq_strides": [8, 4, 2, 1],
}
_TRANSFORMER = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
_XCODEC2 = {
    **_TRANSFORMER,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "encoder_hidden_size": 2,
    "quantization_dim": 64,
    "semantic_model_config": {"model_type": "wav2vec2-bert", **_TRANSFORMER},
}
_WAVTOKENIZER = {
    **dict.fromkeys(("hidden_size", "codebook_dim"), 16),
    **dict.fromkeys(("decoder_hidden_size", "decoder_intermediate_size"), 32),
    "num_filters": 4,
    "decoder_num_layers": 1,
}

SNAC_KINDS = {"snac": _SNAC, "snac-attention": _SNAC_WITH_ATTENTION}
SINGLE_CODEBOOK_KINDS = {  # By the start of their classes' names, as an older transformers lacks them.
    "xcodec2": ("Xcodec2", _XCODEC2, {}),
    "neucodec": ("NeuCodec", _XCODEC2, {}),
    "wavtokenizer": ("WavTokenizer", _WAVTOKENIZER, {"normalize_audio": True}),
}
KINDS = {
    "wav2vec2": (hf.Wav2Vec2ForCTC, _SPEECH),
    "wav2vec2-stable": (hf.Wav2Vec2Model, _SPEECH | _STABLE),
    "hubert": (hf.HubertModel, _SPEECH),
    "hubert-batch-norm": (hf.HubertModel, _SPEECH | {"conv_pos_batch_norm": True}),
    "wavlm": (hf.WavLMModel, _SPEECH),
    "wavlm-stable": (hf.WavLMModel, _SPEECH | _STABLE),
    "xvector": (hf.WavLMForXVector, _SPEECH | _XVECTOR),
    "encodec": (hf.EncodecModel, _ENCODEC),
    "encodec-group-norm": (hf.EncodecModel, _ENCODEC | {"norm_type": "time_group_norm", "use_causal_conv": False}),
    "encodec-chunks": (hf.EncodecModel, _ENCODEC | {"chunk_length_s": 1.0, "overlap": 0.01}),
    "mimi": (hf.MimiModel, _MIMI),
    "dac": (hf.DacModel, _DAC),
    "dac-wrong-hop": (hf.DacModel, _DAC | {"sampling_rate": 24000, "hop_length": 512}),  # As the published one.
    "mimi-slow": (hf.MimiModel, _MIMI | {"frame_rate": 6.25}),
}
SPEECH_KINDS = [kind for kind in KINDS if kind.startswith(("wav", "hubert"))]
CODEC_KINDS = ["encodec", "encodec-group-norm", "mimi", "mimi-slow", "dac", "dac-wrong-hop"]


@torch.no_grad()
def save_model(kind, folder, seed=0):
    torch.manual_seed(seed)
    if kind in SNAC_KINDS:
        return _save_snac(SNAC_KINDS[kind], folder)
    if kind in SINGLE_CODEBOOK_KINDS:
        return _save_single_codebook(*SINGLE_CODEBOOK_KINDS[kind], folder)
    cls, settings = KINDS[kind]
    model = cls(cls.config_class(**settings)).eval()
    if "conv_dim" in settings:
        hf.Wav2Vec2FeatureExtractor(do_normalize="hubert" not in kind).save_pretrained(folder)
    else:
        _make_codes_vary(model)
    for name, values in model.named_buffers():
        if name.endswith("running_mean"):
            values.normal_()
    model.save_pretrained(folder)
    if "frame_rate" in settings:  # Published configs have this key, which transformers reads but does not write.
        config = json.loads((folder / "config.json").read_text())
        config.pop("_frame_rate", None)
        (folder / "config.json").write_text(json.dumps(config | {"frame_rate": settings["frame_rate"]}))
    return folder


def _save_snac(settings, folder):
    model = snac.SNAC(**settings)
    with _standardizing(model):
        model(_calibration_audio()[None, None])
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(settings))
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    return folder


def _save_single_codebook(name, settings, extractor_settings, folder):
    if not hasattr(hf, f"{name}Model"):
        pytest.skip(f"this transformers has no {name}")
    cls = getattr(hf, f"{name}Model")
    model = cls(cls.config_class(**copy.deepcopy(settings))).eval()
    extractor = getattr(hf, f"{name}FeatureExtractor")(**extractor_settings)
    inputs = extractor(_calibration_audio().numpy(), sampling_rate=extractor.sampling_rate, return_tensors="pt")
    for buffer_name, values in model.named_buffers():
        if buffer_name.endswith("codebook.embed"):
            values.copy_(torch.nn.functional.normalize(torch.randn_like(values)))
    with _standardizing(model):
        model(**inputs)
    model.save_pretrained(folder)
    extractor.save_pretrained(folder)
    return folder


@torch.no_grad()
def save_recogniser(kind, folder):
    """With its tokenizer. The Whisper has windows of 2 s, and knows English and Chinese."""
    torch.manual_seed(0)
    if kind == "ctc":
        symbols = ["<pad>", "<s>", "</s>", "<unk>", "|", "'", *string.ascii_uppercase]
        (folder / "vocab.json").write_text(json.dumps({symbol: label for label, symbol in enumerate(symbols)}))
        tokenizer = hf.Wav2Vec2CTCTokenizer(folder / "vocab.json")
        hf.Wav2Vec2Processor(hf.Wav2Vec2FeatureExtractor(), tokenizer).save_pretrained(folder)
        hf.Wav2Vec2ForCTC(hf.Wav2Vec2Config(**_SPEECH)).save_pretrained(folder)
        return folder
    special = ["<|endoftext|>", "<|startoftranscript|>", "<|en|>", "<|zh|>", "<|transcribe|>", "<|notimestamps|>"]
    ids = {symbol: label for label, symbol in enumerate([*string.ascii_letters, *special])}
    end, start, english, chinese, transcribe, no_times = map(ids.get, special)
    hf.WhisperTokenizer(vocab=ids, merges=[], additional_special_tokens=special[1:]).save_pretrained(folder)
    hf.WhisperFeatureExtractor(chunk_length=2).save_pretrained(folder)
    marks = {"pad_token_id": end, "bos_token_id": end, "eos_token_id": end, "decoder_start_token_id": start}
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    config = hf.WhisperConfig(
        **{f"{half}_{key}": size for half in ("encoder", "decoder") for key, size in sizes.items()},
        **marks,
        vocab_size=len(ids),
        d_model=32,
        max_source_positions=100,
        init_std=0.5,
        begin_suppress_tokens=None,
    )
    model = hf.WhisperForConditionalGeneration(config)
    model.generation_config = hf.GenerationConfig(
        **marks,
        max_length=8,
        is_multilingual=True,
        lang_to_id={"<|en|>": english, "<|zh|>": chinese},
        task_to_id={"transcribe": transcribe},
        no_timestamps_token_id=no_times,
        suppress_tokens=[start, english, chinese, transcribe, no_times],
    )
    model.save_pretrained(folder)
    return folder


def _make_codes_vary(model):
    """As initialised, a codec gives one code for any audio, and every comparison would hold."""
    for name, values in [*model.named_parameters(), *model.named_buffers()]:
        if name.endswith("bias"):
            values.zero_()
        elif values.ndim == 3 and not name.endswith(("alpha", "original0")):
            values.normal_(std=values[0].numel() ** -0.5)
        elif name.endswith(("codebook.embed", "embed_sum", "codebook.weight")):
            values.copy_(torch.nn.functional.normalize(torch.randn_like(values)) * 0.1)


def _calibration_audio():
    return torch.tensor(voice(2) / 32768, dtype=torch.float32)


@contextlib.contextmanager
def _standardizing(model):
    """In a pass, each layer is changed so that its channels have mean 0 and deviation 0.5.

    Codes then vary with the audio. The biases that this gives also keep a batch's padding from staying zero by itself.
    """

    def standardize(layer, inputs, output):
        channels = (output if isinstance(layer, torch.nn.Linear) else output.mT).flatten(end_dim=-2)
        scale = 0.5 / channels.std(dim=0).clamp(min=1e-9)
        weight = layer.parametrizations.weight.original0 if hasattr(layer, "parametrizations") else layer.weight
        weight.mul_(scale.reshape(-1, *[1] * (weight.ndim - 1)))
        if layer.bias is not None:
            layer.bias.sub_(channels.mean(dim=0)).mul_(scale)
        return layer.forward(*inputs)

    with contextlib.ExitStack() as stack:
        for layer in model.modules():
            if isinstance(layer, torch.nn.Conv1d | torch.nn.Linear):
                stack.enter_context(layer.register_forward_hook(standardize))
        yield


def audio_at(data, rate):
    for item in data:
        yield item["id"], soxr.resample(item["audio"], data.sample_rate, rate)


@torch.no_grad()
def outputs_alone(folder, dataset, auto_class="AutoModel"):
    model = getattr(hf, auto_class).from_pretrained(folder)
    extractor = hf.AutoFeatureExtractor.from_pretrained(folder)
    return {
        name: model(extractor(audio, sampling_rate=16000, return_tensors="pt").input_values, output_hidden_states=True)
        for name, audio in audio_at(shardtts.Dataset(dataset, fields=["audio"]), 16000)
    }


@torch.no_grad()
def codes_alone(folder, dataset):
    model, codes = hf.AutoModel.from_pretrained(folder), {}
    config = model.config
    for name, audio in audio_at(shardtts.Dataset(dataset, fields=["audio"]), config.sampling_rate):
        if config.model_type == "dac":
            hop_samples = math.prod(config.downsampling_ratios)
            extractor = hf.DacFeatureExtractor(sampling_rate=config.sampling_rate, hop_length=hop_samples)
            audio = extractor(audio, sampling_rate=config.sampling_rate).input_values[0].ravel()
        options = {"bandwidth": config.target_bandwidths[-1]} if config.model_type == "encodec" else {}
        found = model.encode(torch.tensor(audio)[None, None], **options).audio_codes
        codes[name] = found.reshape(found.shape[-2:]).numpy()
    return codes


def values_of(dataset, field):
    return {item["id"]: item[field] for item in shardtts.Dataset(dataset, fields=[field])}


def largest_difference(found, expected):
    assert {name: value.shape for name, value in found.items()} == {
        name: value.shape for name, value in expected.items()
    }
    return max(np.abs(found[name].astype(float) - np.asarray(expected[name], float)).max() for name in found)


def share_equal(found, expected):
    largest_difference(found, expected)
    return np.concatenate([(found[name] == expected[name]).ravel() for name in found]).mean()
