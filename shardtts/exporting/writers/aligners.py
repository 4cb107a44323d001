"""A corpus and a dictionary for the Montreal Forced Aligner, and NATSpeech's files around them."""

import bisect
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from shardtts.corpus.utterance import UNKNOWN_LANGUAGE
from shardtts.errors import Rejected, UsageError
from shardtts.exporting.clips import ExportClip
from shardtts.exporting.lists import json_file
from shardtts.exporting.writers.base import ExportSettings, Measures, Writer, WriterOutput
from shardtts.fields.builtin.tokens import Tokens
from shardtts.fields.builtin.words import framed_words
from shardtts.format.names import key_for
from shardtts.reading.decode import Item, read_items
from shardtts.reasons import Kind, Reason
from shardtts.recipes.recipe import Recipe, load_recipe
from shardtts.terminal import counted
from shardtts.text.cleaners import clean
from shardtts.text.ipa import looks_like_ipa

_CORPUS, _DICTIONARY = "mfa_inputs", "mfa_dict.txt"
_GROUP_UTTERANCES = 1000


class Mfa(Writer):
    """A word is written as its phones, so the aligner needs no G2P model.

    Words come from the dataset's front end if it knows words, else from NATSpeech's.
    """

    recipe_keys = ("tokens",)
    is_slow_to_prepare = True
    names_each_left_out = True

    def __init__(self, settings: ExportSettings) -> None:
        super().__init__(settings)
        manifest = settings.packed.manifest
        self.sample_rate = manifest.sample_rate
        tables = manifest.recipe if settings.stored_tokens and not manifest.tokenizer else None
        recipe = load_recipe(settings.recipe, fields=["tokens"], overrides=settings.overrides, dataset_tables=tables)
        tokens = _tokens_by_word(recipe)
        if tokens is None and settings.recipe is None:
            tokens = _tokens_by_word(load_recipe("natspeech", overrides=settings.overrides))
        if tokens is None:
            raise UsageError("an export needs a recipe whose phonemizer knows words, such as natspeech or magvits")
        self.tokens = tokens

    def prepare(self, clip: ExportClip) -> None:
        is_english = clip.language.lower().startswith(("en", UNKNOWN_LANGUAGE))
        if self.tokens.phonemizer == "cmudict" and not is_english:
            raise Rejected(Reason(Kind.NOT_EXPORTABLE, f"its language is {clip.language}, and CMUdict is English"))
        if looks_like_ipa(clip.text, is_english):
            raise Rejected(Reason(Kind.NOT_EXPORTABLE, "its transcript is phonemes, and an export needs words"))
        clip.listed = framed_words(self.tokens, clip.text, clip.language, clip.labels)
        if all(word.is_silent for word in clip.listed):
            raise Rejected(Reason(Kind.NOT_EXPORTABLE, "it has no spoken word"))

    def audio_names(self, clips: Sequence[ExportClip]) -> list[str]:
        """A TextGrid is found by the key, so one that differs from another only in case gets a folder instead."""
        names = []
        seen: Counter[tuple[int, str]] = Counter()
        for clip in clips:
            key, group = key_for(clip.id), clip.row // _GROUP_UTTERANCES
            namesakes = seen[group, key.lower()]
            seen[group, key.lower()] += 1
            folder = f"{group}-{namesakes}" if namesakes else str(group)
            names.append(f"{_CORPUS}/{folder}/{key}.wav")
        return names

    def output(self, clips: Sequence[ExportClip], measures: Mapping[str, Measures]) -> WriterOutput:
        files: dict[str, bytes] = {}
        entries: set[str] = set()
        for clip in clips:
            spoken = ["_".join(word.phones) for word in clip.listed if not word.is_silent]
            entries.update(spoken)
            files[clip.path.removesuffix(".wav") + ".lab"] = " ".join(spoken).encode()
        files[_DICTIONARY] = "".join(f"{entry} {entry.replace('_', ' ')}\n" for entry in sorted(entries)).encode()
        notices = [
            f"wrote {counted(len(clips), 'utterance')} to {self.settings.root / _CORPUS}",
            f"wrote {counted(len(entries), 'word')} to {self.settings.root / _DICTIONARY}",
        ]
        return WriterOutput({}, files, notices)


class NatSpeech(Mfa):
    fields = ("audio", "tokens", "words", "ph2word")

    def output(self, clips: Sequence[ExportClip], measures: Mapping[str, Measures]) -> WriterOutput:
        aligner = super().output(clips, measures)
        in_order = sorted(clips, key=lambda clip: clip.row)
        contents = {
            "phone_set": self._symbol_set("tokens"),
            "word_set": self._symbol_set("words"),
            "spk_map": self.settings.packed.manifest.speakers,
            "metadata": list(map(self._describe, in_order, self._stored(in_order))),
        }
        own = {f"{name}.json": json_file(content) for name, content in contents.items()}
        return aligner._replace(others=aligner.others | own)

    def _symbol_set(self, field: str) -> list[str]:
        """The field's symbols in the order of their ids, which is sorted until a pack appends.

        The reserved ones are left out, as NATSpeech puts its own first.
        """
        packed = self.settings.packed
        settings = packed.manifest.recipe[field]
        reserved = [settings.get(key) for key in ("pad", "eos", "unk")]
        symbols = [symbol for symbol in packed.vocabularies[field] if symbol not in reserved]
        bisect.insort(symbols, settings["eos"])
        return symbols

    def _stored(self, clips: Sequence[ExportClip]) -> Iterator[Item]:
        packed = self.settings.packed
        request = packed.request(["tokens", "words", "ph2word"])
        for start in range(0, len(clips), _GROUP_UTTERANCES):
            rows = np.array([clip.row for clip in clips[start : start + _GROUP_UTTERANCES]])
            yield from read_items(packed, rows, request)

    def _describe(self, clip: ExportClip, stored: Item) -> dict[str, Any]:
        words, audio = clip.listed, str(self.settings.root / clip.path)
        return {
            "item_name": clip.id,
            "spk_name": clip.speaker,
            "spk_id": stored["speaker_id"],
            "txt_raw": clip.text,
            "txt": clean(clip.text, self.tokens.cleaners, clip.language),
            "ph": " ".join(phone for word in words for phone in word.phones),
            "word": " ".join(word.text for word in words),
            "ph2word": stored["ph2word"].tolist(),
            "ph_gb_word": " ".join("_".join(word.phones) for word in words),
            "ph_token": stored["tokens"].tolist(),
            "word_token": stored["words"].tolist(),
            "wav_fn": audio,
            "wav_align_fn": audio,
        }


def _tokens_by_word(recipe: Recipe) -> Tokens | None:
    tokens = recipe.field("tokens")
    return tokens if isinstance(tokens, Tokens) and tokens.knows_words else None
