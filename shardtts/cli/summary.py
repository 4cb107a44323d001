"""Datasets and utterances as text for people."""

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from shardtts.cli.edits_summary import describe_edits, describe_gaps, names_in_use
from shardtts.fields.builtin.heard import heard_text
from shardtts.format import names
from shardtts.format.manifest import Manifest, Tally
from shardtts.format.members import Array
from shardtts.format.patches import LANGUAGE, SPEAKER
from shardtts.format.versions import UNFINISHED_PURGE, has_unfinished_purge
from shardtts.loading.dataset import Dataset
from shardtts.progress import format_bytes, format_duration
from shardtts.reading.column_names import score_columns
from shardtts.reading.decode import Item
from shardtts.reading.packed import Packed
from shardtts.recipes.recipe import Recipe
from shardtts.storage import Store
from shardtts.terminal import counted, printable

if TYPE_CHECKING:
    from shardtts.maintenance.history import Version

_NAMES_SHOWN = 8


def summarise(store: Store, manifest: Manifest, *, is_current: bool = True) -> str:
    size = format_bytes(sum(manifest.file_sizes().values()))
    packed = Packed.of(store, manifest)
    rows = [("recipe", manifest.provenance.recipe)] if manifest.provenance.recipe else []
    for name, split in manifest.splits.items():
        shards = sum(shard.split == name for shard in manifest.shards)
        duration = format_duration(split.samples / manifest.sample_rate)
        rows.append((name, f"{counted(split.utterances, 'utterance')}, {duration}, {counted(shards, 'shard')}"))
    rows += [
        ("fields", ", ".join(_field(manifest, name) for name in manifest.fields)),
        *([("scores", ", ".join(score_columns(packed)))] if manifest.scores else []),
        ("speakers", _some(names_in_use(packed, SPEAKER, manifest.speakers))),
        ("languages", _some(names_in_use(packed, LANGUAGE, manifest.languages))),
        *zip(("edits", ""), describe_edits(packed), strict=False),
        *(("lacking", line) for line in describe_gaps(packed)),
    ]
    for layer in [None, *manifest.layers]:
        part = manifest.holder(layer)
        if count := sum(tally.count for tally in part.rejected.values()):
            # rejected.jsonl is a copy of the current version's list.
            name = names.in_layer(layer, names.REJECTED) if is_current or not part.rejects else part.rejects.path
            rows.append(("rejected", f"{count:,}, listed in {store.url(name)}"))
            rows += [("", line) for line in describe_tallies(part.rejected)]
        rows += [("warning", line) for line in describe_tallies(manifest.warnings_of(layer))]
    if has_unfinished_purge(store):
        rows.append(("warning", UNFINISHED_PURGE))
    versions = f"version {manifest.version.number}, format {manifest.format_version}"
    return f"{store.url()}: {size}, {manifest.sample_rate} Hz, {versions}\n{_aligned(rows)}"


def describe_version(version: "Version") -> str:
    tags = f" ({', '.join(version.tags)})" if version.tags else ""
    time = f"{version.time:%Y-%m-%d %H:%M:%S} UTC" if version.time else "time unknown"
    size = f"{counted(version.utterances, 'utterance')}, {format_duration(version.hours * 3600)}"
    details = [version.command or "packed before there were versions", *(f"- {change}" for change in version.changes)]
    return "\n".join([f"version {version.number}{tags}  {time}  {size}", *(f"  {printable(line)}" for line in details)])


def describe_utterance(data: Dataset, item: Item) -> str:
    rows = [(name, item[name]) for name in ("id", "text")]
    rows += [(name, f"{item[name]} (id {item[f'{name}_id']})") for name in ("speaker", "language")]
    rows += [(f"label {name}", str(label)) for name, label in item["labels"].items()]
    for name, value in item.items():
        if name == "heard":
            rows.append((name, heard_text(value)))
        elif isinstance(value, np.ndarray):
            length = f", {len(value) / data.sample_rate:.2f} s" if name == "audio" else ""
            rows.append((name, f"{value.dtype} {value.shape}{_span(value)}{length}"))
            if symbols := data.vocabularies.get(name):
                spelt = [symbols[symbol_id] for symbol_id in value]
                rows.append(("", ("" if max(map(len, spelt), default=1) == 1 else " ").join(spelt)))
    return _aligned(rows)


def recipe_as_toml(recipe: Recipe) -> str:
    """It gives the same recipe when read back, so it names a base that sets nothing."""
    lines = [f"# {notice}" for notice in recipe.notices] + ['base = "none"']

    def add(name: str, table: dict[str, Any]) -> None:
        lines.extend(["", f"[{name}]"] if name else [])
        for key, value in table.items():
            if value is not None and not isinstance(value, dict):  # JSON spells these as TOML does.
                lines.append(f"{key} = {json.dumps(value, ensure_ascii=False)}")
        for key, value in table.items():
            if isinstance(value, dict):
                add(f"{name}.{key}".lstrip("."), value)

    add("", recipe.to_tables())
    return "\n".join(lines) + "\n"


def _span(value: Array) -> str:
    form = "d" if value.dtype.kind in "iu" else ".4g"
    if value.size == 1:
        return f", {value.item():{form}}"
    return f", from {value.min():{form}} to {value.max():{form}}" if value.size else ""


def _field(manifest: Manifest, name: str) -> str:
    if name in manifest.layers:
        return f"{name} (layer)"
    return name if manifest.fields[name].suffix else f"{name} (derived when read)"


def _some(values: list[str]) -> str:
    shown = values if len(values) <= _NAMES_SHOWN else [*values[:_NAMES_SHOWN], "..."]
    return f"{len(values):,}: {', '.join(shown)}"


def describe_tallies(tallies: Mapping[str, Tally]) -> Iterator[str]:
    for kind, tally in list(tallies.items())[:_NAMES_SHOWN]:
        yield printable(f"{tally.count:,} x {kind}" + (f", such as {tally.example}" if tally.example else ""))
    if len(tallies) > _NAMES_SHOWN:
        yield f"and {len(tallies) - _NAMES_SHOWN:,} more kinds, all in {names.MANIFEST}"


def _aligned(rows: list[tuple[str, str]]) -> str:
    width = max(len(name) for name, _ in rows)
    return "\n".join(f"  {name:<{width}}  {printable(text)}" for name, text in rows)
