"""StyleTTS2: lists of `file|phonemes|speaker's number`."""

import dataclasses
import json
import re
from collections.abc import Mapping, Sequence

from shardtts.building.plan.shards.assign import TRAIN, VAL
from shardtts.errors import Rejected, require
from shardtts.exporting.clips import ExportClip, by_use
from shardtts.exporting.languages import language_of, warn_if_guessed
from shardtts.exporting.lists import bare_list, json_file
from shardtts.exporting.writers.base import SPEAKERS, ExportSettings, Measures, Writer, WriterOutput
from shardtts.fields.symbolic import FROM_CORPUS
from shardtts.reasons import Kind
from shardtts.recipes.recipe import load_recipe
from shardtts.text.front_end import UNAVAILABLE

_MARK = re.compile(r'\.{2,}|[;:,.!?"«»“”]')
_MAX_SYMBOLS = 510  # PL-BERT has 512 positions, and the trainer pads each end.


class StyleTts2(Writer):
    sample_rate = 24000
    min_samples = 14_300  # The trainer skips a whole batch that has a clip of under 82 frames, with its 10,000 zeros.
    recipe_keys = ("tokens",)
    needs_val = True
    is_slow_to_prepare = True

    def __init__(self, settings: ExportSettings) -> None:
        super().__init__(settings)
        tables = load_recipe("vits").to_tables()  # The same symbols and eSpeak settings, without the cleaners.
        tables["tokens"] |= {"cleaners": [], "language": settings.language, "unknown": "drop"}
        tables["tokens"]["ignore"] = ["_"]  # The one symbol that differs: StyleTTS2 pads with $.
        if settings.recipe and load_recipe(settings.recipe).to_tables()["tokens"].get("phonemizer") == UNAVAILABLE:
            settings = dataclasses.replace(settings, recipe=None)  # StyleTTS2's own config has no text settings.
        self._tokens = settings.tokens(tables)
        require(self._tokens.symbols != FROM_CORPUS, "tokens.symbols", FROM_CORPUS, "the symbols that the model has")

    def prepare(self, clip: ExportClip) -> None:
        super().prepare(clip)
        warn_if_guessed(clip, self._tokens.language, is_given=self.settings.is_language_given)
        symbols = self._tokens.spell(clip.listed, language_of(clip, self._tokens.language), clip.warn)
        ids = self._tokens.look_up(symbols, clip.warn, self._tokens.ignore)
        phonemes = "".join(self._tokens.table.symbols[symbol_id] for symbol_id in ids)
        clip.listed = " ".join(_MARK.sub(r" \g<0> ", phonemes).split())  # At inference too, each mark is a word.
        if not any(map(str.isalpha, clip.listed)):
            raise Rejected.because(Kind.NO_TOKENS, f"no phoneme is left of {clip.text[:60]!r}")
        if len(clip.listed) > _MAX_SYMBOLS:
            details = f"it has {len(clip.listed):,} symbols, and StyleTTS2 takes {_MAX_SYMBOLS}"
            raise Rejected.because(Kind.TRANSCRIPT_TOO_LONG, details)

    def text_to_pack(self, clip: ExportClip) -> str:
        return str(clip.listed)

    def output(self, clips: Sequence[ExportClip], measures: Mapping[str, Measures]) -> WriterOutput:
        root, speakers = self.settings.absolute_root, self.settings.speaker_ids(clips)
        lists = {
            f"{use}_list.txt": bare_list((clip.path, clip.listed, speakers[clip.speaker]) for clip in some)
            for use, some in by_use(clips).items()
        }
        paths = {"train_data": root / f"{TRAIN}_list.txt", "val_data": root / f"{VAL}_list.txt", "root_path": root}
        notices = [
            "in StyleTTS2's Configs/config_ft.yml, set these under data_params, and keep its own OOD_data:",
            *(f"  {key}: {json.dumps(str(path), ensure_ascii=False)}" for key, path in paths.items()),
        ]
        return WriterOutput(lists, {SPEAKERS: json_file(speakers)}, notices)
