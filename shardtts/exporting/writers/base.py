"""What a writer is. By default it lists transcripts beside a WAV file for each clip."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from shardtts.audio.pcm import Pcm
from shardtts.audio.settings import AudioSettings
from shardtts.building.plan.shards.assign import TRAIN
from shardtts.errors import Rejected, UsageError
from shardtts.exporting.clips import ExportClip
from shardtts.exporting.lists import as_bare_cell, on_one_line
from shardtts.exporting.names import file_stems
from shardtts.fields.base import AUDIO
from shardtts.fields.builtin.tokens import Tokens
from shardtts.format.members import encode_audio
from shardtts.reading.packed import Packed
from shardtts.reasons import Kind, Reason
from shardtts.recipes.recipe import Recipe, RecipeSource, Tables, load_recipe

Measures = tuple[float, ...]

WAVS = "wavs"
SPEAKERS = "speakers.json"


@dataclasses.dataclass(frozen=True)
class ExportSettings:
    """What the user has asked for."""

    packed: Packed
    root: Path  # As it was given.
    recipe: RecipeSource | None
    overrides: Mapping[str, Any]
    notices: list[str] = dataclasses.field(default_factory=list)  # Of the recipes that were loaded.

    @property
    def absolute_root(self) -> Path:
        return self.root.resolve()

    @property
    def stored_tokens(self) -> dict[str, Any]:
        """The `tokens` table of the dataset's recipe, which is empty if it has none."""
        return dict(self.packed.manifest.recipe.get("tokens", {}))

    @functools.cached_property
    def language(self) -> str:
        """The language of utterances that name none: the user's, or else the one that `pack` read them in."""
        stored = self.stored_tokens.get("language", Tokens.language)
        tables = self.load([AUDIO], {"tokens": {"language": stored}}).to_tables()
        return str(tables["tokens"].get("language", stored)).lower()

    @property
    def is_language_given(self) -> bool:
        return "tokens.language" in self.overrides

    def load(self, fields: list[str], defaults: Tables) -> Recipe:
        """The user's recipe and keys, laid over the writer's defaults."""
        recipe = load_recipe(self.recipe, fields=fields, overrides=self.overrides, dataset_tables=defaults)
        self.notices.extend(recipe.notices)
        return recipe

    def audio(self, **defaults: Any) -> AudioSettings:
        return self.load([AUDIO], {AUDIO: defaults}).audio

    def tokens(self, defaults: Tables) -> Tokens:
        recipe = self.load(["tokens"], defaults)
        tokens = recipe.field("tokens")
        if not isinstance(tokens, Tokens):
            raise UsageError("this trainer has symbols of its own, and cannot use tokens.tokenizer; leave that out")
        tokens.check(recipe.audio.sample_rate, recipe.stft)
        return tokens

    def speaker_ids(self, clips: Sequence[ExportClip]) -> dict[str, int]:
        """The clips' speakers in the order of the dataset's ids, numbered without gaps."""
        names = sorted({clip.speaker for clip in clips}, key=self.packed.manifest.speakers.__getitem__)
        return {name: number for number, name in enumerate(names)}


class WriterOutput(NamedTuple):
    """A writer's files that hold no audio, by name, and what it tells the user."""

    lists: dict[str, bytes]  # They pair audio with text. An export with any also gets a listing that `pack` reads.
    others: dict[str, bytes]
    notices: list[str]  # They end with how to point the trainer at the files.


class Writer:
    """One kind of export: its sample rate, the clips that it takes, and the files that it makes of them.

    An export calls `prepare` for each clip, then `audio_names`, then `write_audio` for each file that is out of date,
    and last `output`. `prepare` and `write_audio` run in the workers, each of which has a copy of the writer.
    """

    sample_rate: int
    min_samples: ClassVar[int] = 1
    max_samples: ClassVar[float] = math.inf
    fields: ClassVar[tuple[str, ...]] = (AUDIO,)
    recipe_keys: ClassVar[tuple[str, ...]] = ("tokens.language",)  # The keys, or whole tables, that a user may set.
    audio_suffix: ClassVar[str] = ".wav"
    keeps_pipes: ClassVar[bool] = False  # Whether its lists can hold a pipe.
    needs_val: ClassVar[bool] = False  # Whether clips are held out if the dataset has no val split.
    is_slow_to_prepare: ClassVar[bool] = False  # Whether `prepare` is worth workers and a progress bar.
    names_each_left_out: ClassVar[bool] = False  # Otherwise the notices count them by kind.

    def __init__(self, settings: ExportSettings) -> None:
        self.settings = settings

    @classmethod
    def refuse_unused_settings(cls, kind: str, recipe: RecipeSource | None, overrides: Mapping[str, Any]) -> None:
        if recipe is not None and cls.recipe_keys == Writer.recipe_keys:
            raise UsageError(f"an export for {kind} takes no recipe, as its settings are fixed")
        for key in overrides:
            if key not in cls.recipe_keys and key.partition(".")[0] not in cls.recipe_keys:
                usable = " and ".join(name if "." in name else f"the keys of {name}" for name in cls.recipe_keys)
                raise UsageError(f"an export for {kind} does not use {key}; it takes {usable}")

    def prepare(self, clip: ExportClip) -> None:
        """Set `clip.listed`, or raise `Rejected` if the trainer could not use the clip."""
        self.require_length(clip)
        clip.listed = self.as_cell(clip.text)
        if not clip.listed:
            raise Rejected.because(Kind.EMPTY_TRANSCRIPT, "the trainer needs one")
        if clip.listed != clip.text.strip():
            signs = "line breaks and tabs" if self.keeps_pipes else "pipes, line breaks and tabs"
            clip.warn(Reason(Kind.CHANGED_FOR_A_LIST, f"{signs} became spaces"))

    def as_cell(self, text: str) -> str:
        """The text as this trainer's lists can hold it."""
        return on_one_line(text) if self.keeps_pipes else as_bare_cell(text)

    def require_length(self, clip: ExportClip) -> None:
        lasts = f"it lasts {clip.num_samples / self.sample_rate:.3f} s, and the trainer"
        if clip.num_samples < self.min_samples:
            raise Rejected.because(Kind.TOO_SHORT, f"{lasts} needs {self.min_samples / self.sample_rate:.3f} s")
        if clip.num_samples > self.max_samples:
            raise Rejected.because(Kind.TOO_LONG, f"{lasts} takes at most {self.max_samples / self.sample_rate:.3f} s")

    def audio_names(self, clips: Sequence[ExportClip]) -> list[str]:
        """For each clip, in the dataset's order, the file that holds its audio."""
        return [f"{WAVS}/{stem}.wav" for stem in file_stems([clip.id for clip in clips])]

    def order_in_file(self, clips: list[ExportClip]) -> list[ExportClip]:
        return clips

    def fingerprint(self, clips: Sequence[ExportClip]) -> str:
        """A fingerprint of all that decides the bytes of the file that holds these clips."""
        return clips[0].audio_fingerprint

    def write_audio(self, clips: Sequence[ExportClip], audio: Iterator[Pcm], path: Path) -> Measures:
        """Write the file that holds these clips. The result is kept, for `output` in this run and later ones."""
        path.write_bytes(encode_audio("wav", next(audio), self.sample_rate))
        return ()

    def text_to_pack(self, clip: ExportClip) -> str:
        """The transcript that `pack` reads back."""
        return clip.text

    def output(self, clips: Sequence[ExportClip], measures: Mapping[str, Measures]) -> WriterOutput:
        """The lists and other files. `clips` are in the order of their ids, and `measures` go by a clip's path."""
        raise NotImplementedError


def about_one_list(clips: Sequence[ExportClip]) -> list[str]:
    """A notice if held-out clips are among the others, for a trainer that takes only one list."""
    held_out = sum(clip.split != TRAIN for clip in clips)
    notice = (
        f"there is one list, so it has the {held_out:,} held-out utterances too; --where split=train leaves them out"
    )
    return [notice] if 0 < held_out < len(clips) else []
