"""One version of the dataset, as columns to filter and sort by. Nothing in it knows of pending changes."""

import functools
from collections.abc import Iterable

import msgspec
import numpy as np

from shardtts.building.plan.recipes.matching import Given
from shardtts.errors import UnknownIdError
from shardtts.fields.base import AUDIO
from shardtts.format.hashing import hex_checksum
from shardtts.format.index import Record
from shardtts.format.members import TEXT, Array
from shardtts.format.patches import LABEL_PREFIX
from shardtts.reading.axes import scalar_values
from shardtts.reading.column_names import label_columns, scalar_fields
from shardtts.reading.decode import Item, read_items
from shardtts.reading.labels import LabelColumn
from shardtts.reading.packed import LABELS, Packed
from shardtts.report.columns import GOOD, Columns
from shardtts.report.suspects import find_suspects
from shardtts.review.columns import Names, Numbers
from shardtts.review.spelling import Speller, Spelling
from shardtts.review.transcripts import Transcripts

_SOUNDS_REMEMBERED = 8  # The page asks for a clip's audio, waveform and mel apart, and for the next clip's.
_SPELLINGS_REMEMBERED = 1 << 16


class Snapshot:
    def __init__(self, packed: Packed, given: Given, earlier: "Snapshot | None" = None) -> None:
        manifest = packed.manifest
        self.packed = packed
        # A number alone would not tell a dataset from one that has taken its place.
        self.stamp = hex_checksum(msgspec.json.encode([manifest.version, manifest.table]))
        self.kept = packed.kept
        self.removed = packed.removed
        self.good = Columns(packed).is_good
        self.has_other_label_good = not _has_only_marks(packed.label(GOOD))
        self.seconds = packed.table["num_samples"] / manifest.sample_rate
        self.suspects = find_suspects(packed)
        self.numbers = {"seconds": Numbers("seconds", self.seconds, self.kept)}
        self.names = {
            "speaker": Names("speaker", packed.column("speaker"), packed.speaker_names),
            "split": _splits(packed),
            "language": Names("language", packed.column("language"), packed.language_names),
        }
        self._add_scalars_and_labels()
        self.transcripts: Transcripts = Transcripts(packed, earlier.transcripts if earlier else None)
        self._speller = Speller(packed, given)
        self.sound = functools.lru_cache(_SOUNDS_REMEMBERED)(self._sound)
        self.spelling = functools.lru_cache(_SPELLINGS_REMEMBERED)(self._spelling)
        self._utterances: dict[int, Item] = {}  # Only those that a person has opened.

    def _add_scalars_and_labels(self) -> None:
        packed, scalars = self.packed, scalar_fields(self.packed)
        for name in scalars:
            self.numbers[name] = Numbers(name, scalar_values(packed, name), self.kept)
        for title, name in label_columns(packed, scalars).items():
            values, texts = packed.label(name)
            if texts is not None:
                self.names[LABEL_PREFIX + name] = Names(title, values, dict(enumerate(texts)))
            elif name != GOOD or self.has_other_label_good:
                self.numbers[LABEL_PREFIX + name] = Numbers(title, values, self.kept)

    def row_of(self, clip_id: str) -> int:
        rows = self.packed.rows_of([clip_id])
        if len(rows) == 0:
            raise UnknownIdError(f"the dataset has no clip {clip_id!r} any more")
        return int(rows[0])

    def utterance(self, row: int) -> Item:
        """A row with its text, its labels, and what a recogniser heard."""
        self.read_ahead([row])
        return self._utterances[row]

    def read_ahead(self, rows: Iterable[int]) -> None:
        """Fetch these rows for `utterance` together, which from a URL is much quicker than one by one."""
        if missing := sorted({row for row in rows if row not in self._utterances}):
            items = self._read(missing, [TEXT, LABELS, *self._available("heard")])
            self._utterances.update(zip(missing, items, strict=True))

    def _sound(self, row: int) -> Item:
        """A row with its audio and its mel, as far as the dataset has them."""
        return self._read([row], self._available(AUDIO, "mel"))[0]

    def _spelling(self, row: int, text: str, speaker: str) -> Spelling:
        item = self.utterance(row)
        clip = Record(item["id"], text, speaker, item["language"], item[LABELS], "", num_samples=item["num_samples"])
        return self._speller.check(clip)

    def _available(self, *fields: str) -> list[str]:
        return [name for name in fields if name in self.packed.manifest.fields]

    def _read(self, wanted: list[int], fields: list[str]) -> list[Item]:
        rows, request = np.array(wanted), self.packed.request(fields)
        return read_items(self.packed, rows, request)


def _has_only_marks(label: LabelColumn) -> bool:
    """Whether every value of the label reads as true or false, so that it can serve as the mark `good`."""
    codes, texts = label.as_texts()
    assert texts is not None
    return all(texts[code].lower() in ("0", "1", "false", "true") for code in np.unique(codes[codes >= 0]))


def _splits(packed: Packed) -> Names:
    names = list(dict.fromkeys(shard.split for shard in packed.manifest.shards))
    of_shards = [names.index(shard.split) for shard in packed.manifest.shards]
    codes: Array = np.repeat(of_shards, np.diff(packed.shard_starts))
    return Names("split", codes, dict(enumerate(names)))
