"""What the user tells `segment`. The command line imports this, so it imports no model."""

import dataclasses
import os

from shardtts.errors import require

DEFAULT_WHISPER = "openai/whisper-small"

_SHORTEST_CLIP_SECONDS, _LONGEST_CLIP_SECONDS = 0.5, 600


@dataclasses.dataclass(frozen=True, kw_only=True)
class SegmentOptions:
    """How `segment` cuts recordings into clips.

    Args:
        min_seconds: The length of the shortest clip, in seconds. It must be 0.5 or more.
        max_seconds: The length of the longest clip, in seconds. It must be 600 or less.
        language: The spoken language, as a code such as en. Without it, each recording's language is detected.
        text: One book or subtitle file for all the recordings. Without it, texts are looked for beside them.
        transcribe: Transcribe the recordings and use no text, even where there is one.
        encoding: The encoding of the texts, such as cp1252. Without it, they must be in UTF-8 or UTF-16.
        voice: An audio file in which one person speaks. Only that person's clips are kept. Without it, everyone's are.
        num_speakers: How many people speak in all the recordings together. Without it, that is found out.
        whisper_model: The Whisper model that transcribes, and that times the words where there is no CTC model.
        ctc_model: A CTC model for the language, such as a wav2vec2, whose cuts are more exact than Whisper's. Without
            it, English gets facebook/wav2vec2-base-960h, and other languages get none.
        speaker_model: The model that tells voices apart, which may be any that the field dvector takes. Without it,
            that is openai/whisper-tiny.
        device: Where models run: cpu, cuda for every GPU, or some, such as cuda:0,cuda:1. auto prefers CUDA.
        workers: How many processes to use, where 0 works in this process. They share one copy of a model on each GPU.
            Without it, there is one for each core.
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
        shortest, longest = self.min_seconds, self.max_seconds
        require(shortest >= _SHORTEST_CLIP_SECONDS, "min_seconds", shortest, f"{_SHORTEST_CLIP_SECONDS} or more")
        rule = f"above min_seconds, and at most {_LONGEST_CLIP_SECONDS}"
        require(shortest < longest <= _LONGEST_CLIP_SECONDS, "max_seconds", longest, rule)
        require(self.text is None or not self.transcribe, "text", self.text, "left out with transcribe")
        if self.num_speakers is not None:
            require(self.num_speakers > 0, "num_speakers", self.num_speakers, "1 or more")
            require(self.voice is None, "num_speakers", self.num_speakers, "left out with a voice")
        require(self.voice is None or os.path.isfile(self.voice), "voice", self.voice, "an audio file")
