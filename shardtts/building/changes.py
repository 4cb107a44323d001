"""What differs between two versions, for the log and so that no loss goes unsaid."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shardtts.errors import DamageError, MissingFileError
from shardtts.fields.base import AUDIO
from shardtts.format.manifest import Manifest
from shardtts.format.members import META, TEXT, Array
from shardtts.format.table import Table
from shardtts.recipes.recipe import SHARED_TABLES
from shardtts.storage import Store


class Change(NamedTuple):
    summary: str  # For the log.
    loss: str | None = None  # What to tell the user, if the earlier version had something that this one has not.


def find_changes(store: Store, before: Manifest | None, after: Manifest) -> list[Change]:
    if before is None:
        return [Change(f"added {after.utterances:,} utterances with {', '.join(after.fields)}")]
    changes = [*_of_fields(before, after), *_of_utterances(store, before, after), *_of_settings(before, after)]
    rejects = [sum(tally.count for tally in manifest.rejected.values()) for manifest in (before, after)]
    if rejects[0] != rejects[1]:
        changes.append(Change(f"rejects went from {rejects[0]:,} to {rejects[1]:,}"))
    return changes or [Change("stored the same utterances and fields anew")]


def shared_rows(before: Table, after: Table) -> tuple[Array, Array]:
    """The rows in each table of the ids that both have."""
    hashes, other_hashes = before.load("id.sorted_hashes"), after.load("id.sorted_hashes")
    places = other_hashes.searchsorted(hashes).clip(max=len(other_hashes) - 1).astype(np.uint32)
    is_shared = other_hashes[places] == hashes
    return before.load("id.sorted_rows")[is_shared], after.load("id.sorted_rows")[places[is_shared]]


def count_differing(tables: tuple[Table, Table], rows: tuple[Array, Array], column: str) -> int:
    return int(np.count_nonzero(tables[0].load(column)[rows[0]] != tables[1].load(column)[rows[1]]))


def _of_utterances(store: Store, before: Manifest, after: Manifest) -> list[Change]:
    shared = before.utterances
    changes: list[Change] = []
    if after.shards[: len(before.shards)] != before.shards:
        tables = Table(store, before.table), Table(store, after.table)
        try:
            rows = shared_rows(*tables)
            changes += _of_shared_utterances(before, after, tables, rows)
        except (DamageError, MissingFileError):
            return [Change("replaced the utterances", "the earlier dataset's table is damaged, so it was not compared")]
        shared = len(rows[0])
    if lost := before.utterances - shared:
        loss = f"{lost:,} of the earlier dataset's {before.utterances:,} utterances are not in this one"
        changes.insert(0, Change(f"lost {lost:,} utterances", loss))
    if added := after.utterances - shared:
        changes.insert(0, Change(f"added {added:,} utterances"))
    return changes


def _of_shared_utterances(
    before: Manifest, after: Manifest, tables: tuple[Table, Table], rows: tuple[Array, Array]
) -> Iterator[Change]:
    compared = {TEXT: "transcript", META: "speaker, language, labels or length"}
    if AUDIO in before.fields and AUDIO in after.fields and before.fields[AUDIO].suffix == after.fields[AUDIO].suffix:
        compared[AUDIO] = "audio"
    counts = {what: count_differing(tables, rows, f"{member}.checksum") for member, what in compared.items()}
    split_names = sorted({*before.splits, *after.splits})
    splits = [_splits_by_row(manifest, split_names)[own] for manifest, own in zip((before, after), rows, strict=True)]
    counts["split"] = int(np.count_nonzero(splits[0] != splits[1]))
    for what, count in counts.items():
        if count:
            yield _loss(f"changed the {what} of {count:,} utterances")


def _splits_by_row(manifest: Manifest, split_names: list[str]) -> Array:
    of_shards = np.array([split_names.index(shard.split) for shard in manifest.shards], np.int32)
    return np.repeat(of_shards, [shard.utterances for shard in manifest.shards])


def _of_fields(before: Manifest, after: Manifest) -> Iterator[Change]:
    if added := ", ".join(name for name in after.fields if name not in before.fields):
        yield Change(f"added {added}")
    if dropped := ", ".join(name for name in before.fields if name not in after.fields):
        yield Change(f"dropped {dropped}", f"the earlier dataset also had {dropped}")
    if merged := ", ".join(name for name in before.layers if name in after.shard_fields):
        yield Change(f"merged {merged} into the shards")
    if stored := ", ".join(name for name in after.layers if name in before.fields and name not in before.layers):
        yield Change(f"stored {stored} as a layer")
    if any(after.speakers.get(name, number) != number for name, number in before.speakers.items()):
        yield Change("renumbered the speakers", "the ids of the speakers are not those of the earlier dataset")


def _of_settings(before: Manifest, after: Manifest) -> Iterator[Change]:
    kept = [name for name in before.fields if name in after.fields]
    explained = set()
    for name in dict.fromkeys([*SHARED_TABLES, *kept]):
        for change in _of_table(name, before, after):
            explained.add(name)
            yield change
    for name in kept:
        spec = after.fields[name]
        has_changed_input = spec.recipe_inputs != before.fields[name].recipe_inputs
        is_explained = name in explained or (has_changed_input and bool(explained))
        if spec.fingerprint != before.fields[name].fingerprint and not is_explained:
            yield _loss(f"made {name} again, with other code, weights or inputs")


def _of_table(name: str, before: Manifest, after: Manifest) -> Iterator[Change]:
    earlier, now = before.recipe.get(name, {}), after.recipe.get(name, {})
    if name in before.vocabularies and name in after.vocabularies:
        symbols, new_symbols = before.vocabularies[name].symbols, after.vocabularies[name].symbols
        if new_symbols[: len(symbols)] != symbols:
            yield Change(f"renumbered {name}", f"the ids of {name} are not those of the earlier dataset")
        elif new_symbols != symbols:
            yield Change(f"added {len(new_symbols) - len(symbols):,} symbols to {name}")
        earlier = {key: value for key, value in earlier.items() if key != "symbols"}
    for key, value in earlier.items():
        if now.get(key, value) != value:
            yield _loss(f"changed {name}.{key} from {value!r:.60} to {now[key]!r:.60}")


def _loss(summary: str) -> Change:
    return Change(summary, summary)
