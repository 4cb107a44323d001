"""A writer for each kind of export: what one trainer reads, and what it would pass over."""

from shardtts.errors import unknown_name
from shardtts.exporting.writers.aligners import Mfa, NatSpeech
from shardtts.exporting.writers.base import Writer
from shardtts.exporting.writers.f5 import F5
from shardtts.exporting.writers.gpt_sovits import GptSovits
from shardtts.exporting.writers.huggingface import HuggingFace
from shardtts.exporting.writers.ljspeech import LjSpeech
from shardtts.exporting.writers.matcha import Matcha
from shardtts.exporting.writers.piper import Piper
from shardtts.exporting.writers.styletts2 import StyleTts2
from shardtts.exporting.writers.xtts import Xtts

WRITERS: dict[str, type[Writer]] = {
    "ljspeech": LjSpeech,
    "piper": Piper,
    "f5": F5,
    "xtts": Xtts,
    "styletts2": StyleTts2,
    "matcha": Matcha,
    "gpt_sovits": GptSovits,
    "huggingface": HuggingFace,
    "mfa": Mfa,
    "natspeech": NatSpeech,
}


def writer_class(kind: str) -> type[Writer]:
    if kind not in WRITERS:
        raise unknown_name("export", kind, WRITERS)
    return WRITERS[kind]
