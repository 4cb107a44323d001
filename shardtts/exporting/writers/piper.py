"""Piper 1.3 and later: one list of `file|text` or `file|speaker|text`, which the trainer splits by itself."""

import shlex
from collections.abc import Mapping, Sequence

from shardtts.exporting.clips import Clip
from shardtts.exporting.languages import main_language, without_region
from shardtts.exporting.lists import json_file, on_one_line, quoted_list
from shardtts.exporting.writers.base import SPEAKERS, Measures, Output, Settings, Writer, about_one_list
from shardtts.format.hashing import fingerprint
from shardtts.format.names import key_for
from shardtts.recipes.recipe import load_recipe

_LIST = "metadata.csv"
_VOICES = {
    "en": "en-us",
    "en-us": "en-us",
    "en-gb": "en",
    "pt-br": "pt-br",
    "es-419": "es-419",
    "zh": "cmn",
    "no": "nb",
}


class Piper(Writer):
    min_samples = 385  # Its spectrogram pads by reflecting 384.
    recipe_keys = ("audio.sample_rate",)
    keeps_pipes = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        tables = (
            settings.packed.manifest.recipe if settings.recipe is None else load_recipe(settings.recipe).to_tables()
        )
        tokens = tables.get("tokens", {})
        is_from_a_voice = (tokens.get("bos"), tokens.get("eos")) == ("^", "$")
        self._voice_tokens = tokens if is_from_a_voice else {}
        usual_rate = tables["audio"]["sample_rate"] if is_from_a_voice else 22050
        self.sample_rate = settings.audio(sample_rate=usual_rate).sample_rate

    def output(self, clips: Sequence[Clip], measures: Mapping[str, Measures]) -> Output:
        ids = self.settings.speaker_ids(clips)
        clips = sorted(clips, key=lambda clip: ids[clip.speaker])  # Piper numbers speakers as it meets them.
        speakers = list(dict.fromkeys(map(on_one_line, ids)))
        rows = ([clip.path, *([clip.speaker] if len(speakers) > 1 else []), clip.listed] for clip in clips)
        listing = quoted_list(rows)
        language, about_languages = main_language(clips, self.settings.language)
        # Piper's cache goes by a row's number and first words, so after any change it would serve other clips.
        contents = fingerprint(listing, [clip.audio for clip in clips])
        notices = [*about_one_list(clips), *about_languages, *self._instructions(language, len(speakers), contents)]
        return Output({_LIST: listing}, {SPEAKERS: json_file({name: n for n, name in enumerate(speakers)})}, notices)

    def _instructions(self, language: str, num_speakers: int, contents: str) -> list[str]:
        root, base = self.settings.absolute_root, without_region(language)
        flags = {
            "data.voice_name": key_for(root.name).lstrip("-") or "voice",
            "data.csv_path": root / _LIST,
            "data.espeak_voice": self._voice_tokens.get("language") or _VOICES.get(language, _VOICES.get(base, base)),
            "data.cache_dir": f"{root}-cache-{contents[:8]}",
            "data.config_path": f"{root}.onnx.json",
            "model.sample_rate": self.sample_rate,
            "model.num_speakers": num_speakers,
        }
        if self._voice_tokens.get("phonemizer") == "none":
            flags["data.phoneme_type"] = "text"
        words = [word for flag, value in flags.items() for word in (f"--{flag}", str(value))]
        return [
            "train with this, and add --ckpt_path to start from a voice's checkpoint:",
            f"  {shlex.join(['python3', '-m', 'piper.train', 'fit', *words])}",
        ]
