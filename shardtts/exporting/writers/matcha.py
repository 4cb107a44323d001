"""Matcha-TTS: lists of `path|text` or `path|speaker's number|text`, and the mean and deviation of the mels."""

import math
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from shardtts.audio.pcm import Pcm, to_float
from shardtts.building.plan.shards.assign import TRAIN, VAL
from shardtts.exporting.clips import ExportClip, by_use
from shardtts.exporting.languages import language_of, warn_if_guessed
from shardtts.exporting.lists import bare_list, json_file, require_listable
from shardtts.exporting.writers.base import SPEAKERS, ExportSettings, Measures, Writer, WriterOutput
from shardtts.recipes.recipe import load_recipe
from shardtts.text.languages import base_language


class Matcha(Writer):
    sample_rate = 22050
    min_samples = 385  # Its spectrogram pads by reflecting 384.
    needs_val = True

    def __init__(self, settings: ExportSettings) -> None:
        super().__init__(settings)
        require_listable(settings.absolute_root)
        recipe = load_recipe("hifigan")  # Matcha's vocoder, and so its mel.
        self._mel, self._stft = recipe.field("mel"), recipe.stft

    def prepare(self, clip: ExportClip) -> None:
        super().prepare(clip)
        warn_if_guessed(clip, self.settings.language, is_given=self.settings.is_language_given)

    def write_audio(self, clips: Sequence[ExportClip], audio: Iterator[Pcm], path: Path) -> Measures:
        """Also measure the clip's mel: its number of values, their sum, and the sum of their squares."""
        pcm = next(audio)
        super().write_audio(clips, iter([pcm]), path)
        mel = self._mel.compute(audio=to_float(pcm), sample_rate=self.sample_rate, stft=self._stft).astype(np.float64)
        return float(mel.size), float(mel.sum()), float(np.square(mel).sum())

    def output(self, clips: Sequence[ExportClip], measures: Mapping[str, Measures]) -> WriterOutput:
        root = self.settings.absolute_root
        speakers = self.settings.speaker_ids(clips)
        groups = by_use(clips)

        def cells(clip: ExportClip) -> list[object]:
            path = f"{root}/{clip.path}"
            return [path, speakers[clip.speaker], clip.listed] if len(speakers) > 1 else [path, clip.listed]

        lists = {f"{use}.txt": bare_list(map(cells, some)) for use, some in groups.items()}
        statistics = _statistics([measures[clip.path] for clip in groups[TRAIN]])
        others = {"data_statistics.json": json_file(statistics), SPEAKERS: json_file(speakers)}
        return WriterOutput(
            lists, others, [*self._about_languages(clips), *self._instructions(len(speakers), statistics)]
        )

    def _about_languages(self, clips: Sequence[ExportClip]) -> list[str]:
        others = sum(base_language(language_of(clip, self.settings.language)) != "en" for clip in clips)
        return [f"Matcha's cleaners read all as English, and {others:,} are not; set data.cleaners"] if others else []

    def _instructions(self, num_speakers: int, statistics: Mapping[str, float]) -> list[str]:
        words = [
            "experiment=ljspeech",
            f"data.train_filelist_path={_for_hydra(self.settings.absolute_root / f'{TRAIN}.txt')}",
            f"data.valid_filelist_path={_for_hydra(self.settings.absolute_root / f'{VAL}.txt')}",
            f"data.n_spks={num_speakers}",
            *(f"data.data_statistics.{name}={value}" for name, value in statistics.items()),
        ]
        return ["in a clone of Matcha-TTS, train with:", f"  {shlex.join(['python', 'matcha/train.py', *words])}"]


def _statistics(measures: Sequence[Measures]) -> dict[str, float]:
    count, total, squares = map(math.fsum, zip(*measures, strict=True))
    mean = total / count
    return {"mel_mean": round(mean, 6), "mel_std": round(math.sqrt(max(squares / count - mean**2, 0)), 6)}


def _for_hydra(path: Path) -> str:
    """The path in quotes, escaping what Hydra would take for their end or for a reference to another setting."""
    text = re.sub(r'(\\*)("|\$\{)', r"\1\1\\\2", str(path))
    return f'"{text}"'
