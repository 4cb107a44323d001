"""The real model classes with small random weights, and what transformers itself gives for a clip alone."""

import json
import math
import string

import numpy as np
import soxr
import torch
import transformers as hf

import shardtts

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


def _audio_at(data, rate):
    for item in data:
        yield item["id"], soxr.resample(item["audio"], data.sample_rate, rate)


@torch.no_grad()
def outputs_alone(folder, dataset, auto_class="AutoModel"):
    model = getattr(hf, auto_class).from_pretrained(folder)
    extractor = hf.AutoFeatureExtractor.from_pretrained(folder)
    return {
        name: model(extractor(audio, sampling_rate=16000, return_tensors="pt").input_values, output_hidden_states=True)
        for name, audio in _audio_at(shardtts.Dataset(dataset, fields=["audio"]), 16000)
    }


@torch.no_grad()
def codes_alone(folder, dataset):
    model, codes = hf.AutoModel.from_pretrained(folder), {}
    config = model.config
    for name, audio in _audio_at(shardtts.Dataset(dataset, fields=["audio"]), config.sampling_rate):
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
