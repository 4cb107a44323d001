"""Hugging Face datasets: Parquet files with the audio in them, and a card that names the splits."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from shardtts.audio.pcm import Pcm
from shardtts.building.plan.shards.assign import TRAIN
from shardtts.corpus.names import Roles
from shardtts.corpus.utterance import UNKNOWN_LANGUAGE
from shardtts.exporting.clips import ExportClip, in_handfuls, seconds_of
from shardtts.exporting.languages import language_of
from shardtts.exporting.table import PARQUET_TYPES, label_type
from shardtts.exporting.writers.base import ExportSettings, Measures, Writer, WriterOutput
from shardtts.extras import optional_import
from shardtts.format.hashing import fingerprint, hash_text
from shardtts.format.members import encode_audio
from shardtts.format.names import key_for
from shardtts.format.patches import LABEL_PREFIX
from shardtts.text.languages import base_language

_FILE_SECONDS = 3600  # At most, on average. An edit writes one file again, and a worker writes one at a time.
_OWN_COLUMNS = {"id": str, "text": str, "speaker": str, "language": str, "split": str, "duration": float}


class HuggingFace(Writer):
    recipe_keys = ("audio.sample_rate", "audio.format")
    audio_suffix = ".parquet"

    def __init__(self, settings: ExportSettings) -> None:
        super().__init__(settings)
        optional_import("pyarrow.parquet")
        packed = settings.packed
        audio = settings.audio(sample_rate=packed.manifest.sample_rate, format="flac")
        self.sample_rate = audio.sample_rate
        self._format = "wav" if audio.format == "wav" else "flac"
        self._labels = {_column_of(name): name for name in sorted(packed.label_names)}
        self._types = _OWN_COLUMNS | {column: label_type(packed, name) for column, name in self._labels.items()}
        self._splits = _split_names(packed.manifest.splits)

    def prepare(self, clip: ExportClip) -> None:
        """Parquet holds any transcript, or none."""

    def audio_names(self, clips: Sequence[ExportClip]) -> list[str]:
        """A hash of the id chooses the file, so that a clip stays in its file while others come and go."""
        samples: Counter[str] = Counter()
        for clip in clips:
            samples[clip.split] += clip.num_samples
        bits = {split: (total // (_FILE_SECONDS * self.sample_rate)).bit_length() for split, total in samples.items()}
        names = []
        for clip in clips:
            num_files = 1 << bits[clip.split]
            number = hash_text(clip.id) >> (64 - bits[clip.split])
            names.append(f"data/{self._splits[clip.split]}-{number:05d}-of-{num_files:05d}.parquet")
        return names

    def order_in_file(self, clips: list[ExportClip]) -> list[ExportClip]:
        """By id. In the dataset's order, a reader that streams would meet all the short clips first."""
        return sorted(clips, key=lambda clip: clip.id)

    def fingerprint(self, clips: Sequence[ExportClip]) -> str:
        rows = [(clip.audio_fingerprint, self._cells(clip)) for clip in clips]
        return fingerprint(self._format, self._features(), rows)

    def write_audio(self, clips: Sequence[ExportClip], audio: Iterator[Pcm], path: Path) -> Measures:
        parquet, arrow = optional_import("pyarrow.parquet"), optional_import("pyarrow")
        columns = [("audio", arrow.struct([("bytes", arrow.binary()), ("path", arrow.string())]))]
        columns += [(name, PARQUET_TYPES[kind]) for name, kind in self._types.items()]
        schema = arrow.schema(columns, {"huggingface": json.dumps({"info": {"features": self._features()}})})
        options = {"compression": "none", "use_dictionary": False, "write_statistics": list(self._types)}
        with open(path, "wb") as file, parquet.ParquetWriter(file, schema, **options) as writer:
            for some in in_handfuls(clips, self.sample_rate):
                rows = [{"audio": self._audio_cell(clip, next(audio)), **self._cells(clip)} for clip in some]
                writer.write_table(arrow.Table.from_pylist(rows, schema))
        return ()

    def output(self, clips: Sequence[ExportClip], measures: Mapping[str, Measures]) -> WriterOutput:
        by_split: dict[str, list[ExportClip]] = {}
        for clip in sorted(clips, key=lambda clip: (clip.split != TRAIN, clip.split)):
            by_split.setdefault(self._splits[clip.split], []).append(clip)
        header = yaml.safe_dump(self._card_header(clips, by_split), sort_keys=False)
        card = f"---\n{header}---\n{self._card(by_split)}"
        notices = [f"the split {old} is called {new} there" for old, new in self._splits.items() if old != new]
        notices += ["load it with:", f"  datasets.load_dataset({str(self.settings.absolute_root)!r})"]
        return WriterOutput({}, {"README.md": card.encode()}, notices)

    def _features(self) -> dict[str, Any]:
        values = {name: {"dtype": PARQUET_TYPES[kind], "_type": "Value"} for name, kind in self._types.items()}
        return {"audio": {"sampling_rate": self.sample_rate, "_type": "Audio"}, **values}

    def _audio_cell(self, clip: ExportClip, pcm: Pcm) -> dict[str, Any]:
        return {
            "bytes": encode_audio(self._format, pcm, self.sample_rate),
            "path": f"{key_for(clip.id)}.{self._format}",
        }

    def _cells(self, clip: ExportClip) -> dict[str, Any]:
        own = (clip.id, clip.text, clip.speaker, clip.language, clip.split, clip.num_samples / self.sample_rate)
        cells: dict[str, Any] = dict(zip(_OWN_COLUMNS, own, strict=True))
        for column, label in self._labels.items():
            if label in clip.labels:
                cells[column] = self._types[column](clip.labels[label])
        return cells

    def _card_header(self, clips: Sequence[ExportClip], splits: Iterable[str]) -> dict[str, Any]:
        codes = {base_language(language_of(clip, "")) for clip in clips if clip.language != UNKNOWN_LANGUAGE}
        languages = sorted(filter(re.compile("[a-z]{2,3}").fullmatch, codes))  # The hub refuses any other.
        files = [{"split": split, "path": f"data/{split}-*.parquet"} for split in splits]
        header: dict[str, Any] = {"task_categories": ["text-to-speech"]}
        if languages:
            header["language"] = languages
        header["configs"] = [{"config_name": "default", "data_files": files}]
        return header

    def _card(self, by_split: Mapping[str, Sequence[ExportClip]]) -> str:
        """The card's Markdown. Of the user's text it has only the splits' names, which hold no markup."""
        lines = ["", "# Speech with transcripts", "", "| Split | Utterances | Hours | Speakers |", "|---|--:|--:|--:|"]
        for split, clips in by_split.items():
            hours, speakers = seconds_of(clips, self.sample_rate) / 3600, {clip.speaker for clip in clips}
            lines.append(f"| `{split}` | {len(clips):,} | {hours:,.2f} | {len(speakers):,} |")
        lines += [
            "",
            f"`audio` is mono 16-bit {self._format.upper()} at {self.sample_rate} Hz, and `duration` is in seconds.",
            "Each row also has `id`, `text`, `speaker`, `language` and `split`. Any other column is a label.",
            "",
            "Exported with shardtts.",
        ]
        return "\n".join(lines) + "\n"


def _column_of(label: str) -> str:
    """A label's column has the label's name, unless a reader would take that for the audio, the text or the like."""
    is_taken = bool(Roles().among((label,))) or label.startswith(LABEL_PREFIX) or not label
    return LABEL_PREFIX + label if is_taken else label


def _split_names(splits: Iterable[str]) -> dict[str, str]:
    """The name of each split in `datasets`, which allows no hyphen and keeps `all` for itself.

    No two differ only in case, as a disk may ignore that.
    """
    names: dict[str, str] = {}
    taken = {"all"}
    for split in sorted(splits, key=lambda split: ("-" in split, split != split.lower(), split)):
        name = split.replace("-", "_")
        while name.lower() in taken:
            name += "_"
        names[split] = name
        taken.add(name.lower())
    return names
