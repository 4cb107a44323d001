"""A purge's conditions in every kept version, since an earlier one may hold what the current one has lost."""

import warnings
from collections.abc import Callable, Iterator, Set
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from shardtts.building.draft import extend_numbering
from shardtts.building.plan.provenance.moves import Moves, homes_of
from shardtts.errors import DamageError, MissingFileError, UsageError
from shardtts.format.manifest import Manifest
from shardtts.format.members import Array
from shardtts.format.patches import SPEAKER
from shardtts.format.versions import as_ranges, kept_versions
from shardtts.maintenance.choice import Choice
from shardtts.reading.packed import Packed


class JudgedVersion(NamedTuple):
    packed: Packed
    chosen: Array  # A mask of its rows.


def judge_versions(current: Packed, choice: Choice, notify: Callable[[str], None]) -> list[JudgedVersion]:
    """The chosen rows of each kept version, the current one first.

    Conditions may name a label or a value that only some versions have.
    """
    named = choice.named_ids()
    judged, refusals = [], {}
    for packed in (current, *_earlier_versions(current)):
        chosen = np.zeros(packed.manifest.num_rows, bool)
        try:
            if packed is current:
                chosen = choice.rows_in(current)
            elif named:
                chosen[packed.table.rows_of(_as_named_then(named, packed.manifest, current.manifest))] = True
            else:
                with warnings.catch_warnings(action="ignore"):
                    chosen = choice.rows_in(_WithTodaysSpeakers.of_version(packed, current.manifest))
        except UsageError as refusal:
            refusals[packed.manifest.version.number] = refusal
        except (DamageError, MissingFileError):
            if packed is current:
                raise
            continue  # Such a version is deleted.
        judged.append(JudgedVersion(packed, chosen))
    if len(refusals) == len(judged):
        raise refusals[current.manifest.version.number]
    if refusals:
        notify(f"the conditions choose nothing in {as_ranges(sorted(refusals))}, which lacks something that they name")
    return judged


def _earlier_versions(current: Packed) -> Iterator[Packed]:
    """The other kept versions. Of several with the same rows it gives the latest, whose edits are what counts."""
    seen = {current.manifest.table}
    for manifest in kept_versions(current.store):
        if manifest.table not in seen:
            seen.add(manifest.table)
            yield Packed.of(current.store, manifest)


def _as_named_then(ids: Set[str], earlier: Manifest, current: Manifest) -> set[str]:
    back = Moves(homes_of(current), homes_of(earlier))
    return {*ids, *(old for utterance_id in ids for old in back.ids_for(utterance_id))}


class _WithTodaysSpeakers(Packed):
    """An earlier version in which each speaker has the name that the user knows now."""

    _new_numbers: Array

    @staticmethod
    def of_version(earlier: Packed, current: Manifest) -> Packed:
        moves, renamed = Moves(homes_of(earlier.manifest), homes_of(current)), current.edits.renamed_speakers

        def name_now(name: str) -> str:
            guesses = (renamed.get(guess, guess) for guess in (*moves.speakers_for(name), name))
            return next((guess for guess in guesses if guess in current.speakers), name)

        new_names = {number: name_now(name) for name, number in earlier.manifest.speakers.items()}
        speakers = extend_numbering(current.speakers, new_names.values())
        view = _WithTodaysSpeakers.of(earlier.store, replace(earlier.manifest, speakers=speakers))
        view._new_numbers = np.zeros(max(new_names) + 1, np.int32)
        view._new_numbers[list(new_names)] = [speakers[name] for name in new_names.values()]
        return view

    def column(self, name: str, rows: Array | None = None) -> Array:
        values = super().column(name, rows)
        return self._new_numbers[values] if name == SPEAKER else values
