"""Speech from the same eSpeak NG library that makes the phonemes."""

import ctypes
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shardtts.audio.pcm import Pcm
from shardtts.errors import Error
from shardtts.storage.local import temporary_folder
from shardtts.text.espeak import find_espeak, load_espeak

# From eSpeak's speak_lib.h.
_OUTPUT_SYNCHRONOUS = 2
_INITIALIZE_DONT_EXIT = 0x8000
_POSITION_CHARACTER = 1
_TEXT_UTF8 = 1
_END_PAUSE = 0x1000
_Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.c_void_p)


class Synthesiser(NamedTuple):
    speak: Callable[[str, str], Pcm]  # From a text and the name of a voice.
    sample_rate: int


@contextmanager
def synthesiser() -> Iterator[Synthesiser]:
    library = load_espeak()
    chunks: list[bytes] = []

    def receive(samples: "ctypes._Pointer[ctypes.c_short]", count: int, events: int) -> int:
        if count > 0:
            chunks.append(ctypes.string_at(samples, 2 * count))
        return 0

    def speak(text: str, voice: str) -> Pcm:
        chunks.clear()
        raw = text.encode() + b"\0"
        failed = library.espeak_SetVoiceByName(voice.encode()) or library.espeak_Synth(
            raw, ctypes.c_size_t(len(raw)), 0, _POSITION_CHARACTER, 0, _TEXT_UTF8 | _END_PAUSE, None, None
        )
        if failed:
            raise Error(f"eSpeak NG cannot speak with the voice {voice!r}")
        return np.frombuffer(b"".join(chunks), np.int16)

    with temporary_folder() as short_path:
        path = None
        if data := find_espeak().data:  # eSpeak cuts this path at 160 bytes, which a virtual environment can pass.
            Path(short_path, "espeak-ng-data").symlink_to(data)
            path = os.fsencode(short_path)
        sample_rate = library.espeak_Initialize(_OUTPUT_SYNCHRONOUS, 0, path, _INITIALIZE_DONT_EXIT)
        if sample_rate <= 0:
            raise Error("eSpeak NG cannot find its data; set PHONEMIZER_ESPEAK_DATA_PATH to its espeak-ng-data folder")
        if hasattr(library, "espeak_ng_SetRandSeed"):  # Since 1.52. Otherwise the clock seeds the voices' breath.
            library.espeak_ng_SetRandSeed(ctypes.c_long(1))
        callback = _Callback(receive)
        library.espeak_SetSynthCallback(callback)
        yield Synthesiser(speak, sample_rate)
