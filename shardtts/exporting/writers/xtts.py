"""Coqui's XTTS: the lists of its `coqui` formatter, one for training and one for evaluation."""

from collections.abc import Mapping, Sequence

from shardtts.building.plan.shards.assign import TRAIN, VAL
from shardtts.errors import Rejected
from shardtts.exporting.clips import TEST, ExportClip, by_use
from shardtts.exporting.languages import main_language, require_language, warn_if_guessed
from shardtts.exporting.lists import as_bare_cell, quoted_list
from shardtts.exporting.writers.base import Measures, Writer, WriterOutput
from shardtts.reasons import Kind
from shardtts.text.languages import base_language

_LISTS = {TRAIN: "metadata_train.csv", VAL: "metadata_eval.csv", TEST: "metadata_test.csv"}
_HEADER = ("audio_file", "text", "speaker_name")
# The trainer replaces a clip of over 200 tokens, and only a checkpoint's vocabulary can count those. These are the
# lengths in characters beyond which its tokenizer warns, for each language that it knows.
_MAX_CHARACTERS = {
    "ar": 166, "cs": 186, "de": 253, "en": 250, "es": 239, "fr": 273, "hi": 150, "hu": 224, "it": 213,
    "ja": 71, "ko": 95, "nl": 251, "pl": 224, "pt": 203, "ru": 182, "tr": 226, "zh": 82,
}  # fmt: skip


class Xtts(Writer):
    sample_rate = 22050
    min_samples = 11_025
    max_samples = 255_995
    needs_val = True

    def prepare(self, clip: ExportClip) -> None:
        super().prepare(clip)
        language = require_language(clip, self.settings.language, _MAX_CHARACTERS)
        warn_if_guessed(clip, self.settings.language, is_given=self.settings.is_language_given)
        limit = _MAX_CHARACTERS[language]
        if len(clip.listed) > limit:
            details = f"it has {len(clip.listed):,} characters, and XTTS takes {limit} in {language}"
            raise Rejected.because(Kind.TRANSCRIPT_TOO_LONG, details)

    def output(self, clips: Sequence[ExportClip], measures: Mapping[str, Measures]) -> WriterOutput:
        # The formatter reads quotes as csv does, and yet warns of every line with a pipe too many.
        lists = {}
        for use, some in by_use(clips).items():
            rows = [(clip.path, clip.listed, as_bare_cell(clip.speaker)) for clip in some]
            lists[_LISTS[use]] = quoted_list([_HEADER, *rows])
        language, about_languages = main_language(clips, self.settings.language)
        config = {
            "formatter": "coqui",
            "path": str(self.settings.absolute_root),
            "meta_file_train": _LISTS[TRAIN],
            "meta_file_val": _LISTS[VAL],
            "language": "zh-cn" if base_language(language) == "zh" else base_language(language),
        }
        arguments = ", ".join(f"{key}={value!r}" for key, value in config.items())
        instructions = [
            "in XTTS's recipe, train_gpt_xtts.py, give this as the dataset:",
            f"  BaseDatasetConfig({arguments})",
        ]
        return WriterOutput(lists, {}, [*about_languages, *instructions])
