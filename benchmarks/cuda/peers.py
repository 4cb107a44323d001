"""Each model as its own library runs it. A function takes the model's folder and a device."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import snac
import torch
import torchaudio
import transformers as hf

from shardtts.fields.builtin.scores import PredictedMos, VoiceVector
from shardtts.models.running import place

SPEECH_RATE = 16000
CODEBOOK_FILE, _CLUSTERS = "codebook.npy", 500


class Peer(NamedTuple):
    rate: int
    prepare: Callable[[list[np.ndarray]], Any]  # Clips of one length become the model's input, on the device.
    run: Callable[[Any], torch.Tensor]


def _load(auto_class: Any, folder: Path, device: str) -> Any:
    return auto_class.from_pretrained(folder).to(device).eval()


def _stacking(device: str) -> Callable[[list[np.ndarray]], torch.Tensor]:
    return lambda clips: torch.from_numpy(np.stack(clips)).to(device)


def _extracting(folder: Path, device: str, run: Callable[[Any], torch.Tensor]) -> Peer:
    extractor = hf.AutoFeatureExtractor.from_pretrained(folder)
    rate = extractor.sampling_rate
    return Peer(rate, lambda clips: extractor(clips, sampling_rate=rate, return_tensors="pt").to(device), run)


def features(folder: Path, device: str) -> Peer:
    model = _load(hf.AutoModel, folder, device)
    return _extracting(folder, device, lambda inputs: model(**inputs).last_hidden_state.half())


def units(folder: Path, device: str) -> Peer:
    """It also leaves its codebook in the folder."""
    model = _load(hf.AutoModel, folder, device)
    centroids = torch.randn(_CLUSTERS, model.config.hidden_size, device=device)
    np.save(folder / CODEBOOK_FILE, centroids.cpu().numpy())
    return _extracting(
        folder, device, lambda inputs: torch.cdist(model(**inputs).last_hidden_state, centroids[None]).argmin(-1)
    )


def xvector(folder: Path, device: str) -> Peer:
    model = _load(hf.AutoModelForAudioXVector, folder, device)
    return _extracting(folder, device, lambda inputs: model(**inputs).embeddings)


def ctc(folder: Path, device: str) -> Peer:
    model = _load(hf.AutoModelForCTC, folder, device)
    return _extracting(folder, device, lambda inputs: model(**inputs).logits.argmax(-1))


def whisper(folder: Path, device: str) -> Peer:
    model = _load(hf.AutoModelForSpeechSeq2Seq, folder, device)
    return _extracting(folder, device, lambda inputs: model.generate(**inputs, language="en", task="transcribe"))


def whisper_language(folder: Path, device: str) -> Peer:
    model = _load(hf.AutoModelForSpeechSeq2Seq, folder, device)
    return _extracting(folder, device, lambda inputs: model.detect_language(inputs.input_features))


def residual_codec(folder: Path, device: str) -> Peer:
    model = _load(hf.AutoModel, folder, device)
    config = model.config
    every_codebook = {"bandwidth": config.target_bandwidths[-1]} if config.model_type == "encodec" else {}
    return Peer(
        config.sampling_rate,
        _stacking(device),
        lambda audio: model.encode(audio[:, None], **every_codebook).audio_codes,
    )


def single_codec(folder: Path, device: str) -> Peer:
    model = _load(hf.AutoModel, folder, device)
    return _extracting(folder, device, lambda inputs: model.encode(**inputs).audio_codes)


def snac_codec(folder: Path, device: str) -> Peer:
    model = snac.SNAC.from_pretrained(str(folder)).to(device)
    return Peer(model.sampling_rate, _stacking(device), lambda audio: torch.cat(model.encode(audio[:, None]), dim=1))


def mel(folder: Path, device: str) -> Peer:
    transform = torchaudio.transforms.MelSpectrogram(22050, 1024, hop_length=256, n_mels=80, power=1).to(device)
    return Peer(transform.sample_rate, _stacking(device), lambda audio: transform(audio).clamp(min=1e-5).log())


def _own(field: Any, device: str) -> Peer:
    """No library runs these in torch, so the peer is shardtts's module, without the workers."""
    model = place(lambda: field.load(device), device)
    return Peer(SPEECH_RATE, list, lambda clips: torch.stack(model(clips)))


def voice(folder: Path, device: str) -> Peer:
    return _own(VoiceVector(model=str(folder)), device)


def dnsmos(folder: Path, device: str) -> Peer:
    return _own(PredictedMos(), device)
