"""What the user tells `segment`. The command line imports this, so it imports no model."""

import dataclasses
import os

from shardtts.errors import require

DEFAULT_WHISPER = "openai/whisper-small"

_SHORTEST_CLIP_SECONDS, _LONGEST_CLIP_SECONDS = 0.5, 600


@dataclasses.dataclass(frozen=True, kw_only=True)
class SegmentOptions:
    """How recordings are cut.

    Args:
        min_seconds: The length of the shortest clip.
        max_seconds: The length of the longest clip.
        language: A code such as en. By default each recording's is detected.
        text: One book or subtitle file for all the recordings.
        transcribe: Use no text, even where there is one.
        encoding: That of texts that are not in UTF-8 or UTF-16.
        voice: A file in which one person speaks. Only that person's clips are kept.
        num_speakers: How many people speak in all. By default that is found out.
        whisper_model: The Whisper that transcribes, and that listens where there is no CTC model.
        ctc_model: A CTC model for the language, such as a wav2vec2, whose cuts are more exact. English has a default.
        speaker_model: A model that the field dvector takes, to tell voices apart.
        device: Where models run: cpu, cuda for every GPU, or some, such as cuda:0,cuda:1. auto prefers CUDA.
        workers: Processes to use, by default one per core. They share one copy of a model on each GPU. 0 works in
            this process.
        progress: Show progress, and print notices as they come.
    """

    min_seconds: float = 2.0
    max_seconds: float = 15.0
    language: str | None = None
    text: str | os.PathLike[str] | None = None
    transcribe: bool = False
    encoding: str | None = None
    voice: str | os.PathLike[str] | None = None
    num_speakers: int | None = None
    whisper_model: str = DEFAULT_WHISPER
    ctc_model: str | None = None
    speaker_model: str | None = None
    device: str = "auto"
    workers: int | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        shortest, longest, count = self.min_seconds, self.max_seconds, self.num_speakers
        require(shortest >= _SHORTEST_CLIP_SECONDS, "min_seconds", shortest, f"{_SHORTEST_CLIP_SECONDS} or more")
        rule = f"above min_seconds, and at most {_LONGEST_CLIP_SECONDS}"
        require(shortest < longest <= _LONGEST_CLIP_SECONDS, "max_seconds", longest, rule)
        require(self.text is None or not self.transcribe, "text", self.text, "left out with transcribe")
        require(count is None or count > 0, "num_speakers", count, "1 or more")
        require(count is None or self.voice is None, "num_speakers", count, "left out with a voice")
        require(self.voice is None or os.path.isfile(self.voice), "voice", self.voice, "an audio file")
