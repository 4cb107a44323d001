"""Every model that shardtts runs on a GPU."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.cuda import peers
from shardtts.segmenting.recognisers import CtcWords, SpokenLanguage, WhisperWords


class Case(NamedTuple):
    weights: str | None  # A kind for `save_weights`.
    peer: Callable[[Path, str], peers.Peer]
    field: Any  # The name of a field that is packed, or the class of one of `segment`'s.
    precision: str = "float32"

    @property
    def hears_windows(self) -> bool:
        """Whether each clip costs as much as 30 s."""
        return self.peer in (peers.whisper, peers.whisper_language)

    def recipe_keys(self, folder: Path, batch_seconds: float) -> dict[str, Any]:
        if self.field == "mel":
            return {"mel.on_device": True}
        if self.peer is peers.units:
            codes = {"codes.codebook_file": folder / peers.CODEBOOK_FILE, "codes.batch_seconds": batch_seconds}
            return {"ssl.model": folder, **codes}
        keys = {"batch_seconds": batch_seconds, "precision": self.precision}
        if self.weights:
            keys["model"] = folder
        if self.field == "ssl":
            keys["dtype"] = "float16"
        return {f"{self.field}.{key}": value for key, value in keys.items()}


CASES = {
    "wav2vec2": Case("ctc", peers.features, "ssl"),
    "wav2vec2_bfloat16": Case("ctc", peers.features, "ssl", "bfloat16"),
    "hubert_units": Case("hubert", peers.units, "codes"),
    "wavlm_xvector": Case("xvector", peers.xvector, "dvector"),
    "encodec": Case("encodec", peers.residual_codec, "codes"),
    "dac": Case("dac", peers.residual_codec, "codes"),
    "mimi": Case("mimi", peers.residual_codec, "codes"),
    "snac": Case("snac", peers.snac_codec, "codes"),
    "xcodec2": Case("xcodec2", peers.single_codec, "codes"),
    "neucodec": Case("neucodec", peers.single_codec, "codes"),
    "wavtokenizer": Case("wavtokenizer", peers.single_codec, "codes"),
    "mel": Case(None, peers.mel, "mel"),
    "aligner": Case("ctc", peers.ctc, "word_times"),
    "score_ctc": Case("ctc", peers.ctc, "heard"),
    "score_whisper": Case("whisper-small", peers.whisper, "heard"),
    "score_voice": Case("whisper-tiny", peers.voice, "score_voice"),  # `segment` tells speakers apart with it too.
    "score_mos": Case(None, peers.dnsmos, "score_mos"),
    "segment_ctc": Case("ctc", peers.ctc, CtcWords),
    "segment_whisper": Case("whisper-small", peers.whisper, WhisperWords),
    "segment_language": Case("whisper-small", peers.whisper_language, SpokenLanguage),
}
