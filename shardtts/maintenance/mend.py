"""Making a dataset's damaged or lost files again, from its other files and from the audio that it was packed from.

A file that comes out as it was takes its old place, and the version stays. If values come out otherwise, as a model's
may by rounding, they become a new version. Audio, transcripts and labels never may.
"""

import functools
from collections.abc import Set
from contextlib import ExitStack

from msgspec.structs import replace

from shardtts.building.commands.provenance import describe_command
from shardtts.building.options import BuildResult, Notices, RunOptions
from shardtts.building.plan.intake import take_in
from shardtts.building.plan.matching import Given, graph_over
from shardtts.building.plan.rows import Rows
from shardtts.building.steps.codebooks import fit_units
from shardtts.building.steps.layers import describe_layer
from shardtts.building.steps.shards import describe_shards
from shardtts.building.transaction import Build, transact
from shardtts.corpus.source import CorpusSource
from shardtts.errors import DamageError, MissingFileError
from shardtts.fields.builtin.units import Units
from shardtts.format import names
from shardtts.format.hashing import hex_checksum
from shardtts.format.manifest import Manifest
from shardtts.format.members import encode_array
from shardtts.format.rejects import stream_rejects
from shardtts.format.versions import VersionName, kept_versions, read_version
from shardtts.maintenance.remake import remake_layer_tars, remake_shards
from shardtts.maintenance.verify import damage_to_tables, find_damage
from shardtts.reading.packed import Packed
from shardtts.storage import Location, open_store


def mend_dataset(
    dataset: Location, corpus: CorpusSource | None, given: Given, version: VersionName | None, options: RunOptions
) -> BuildResult:
    """`corpus` is needed only where the dataset does not know, or no longer knows, where a lost tar's audio is."""
    notify = Notices(options)
    with ExitStack() as stack:
        rows = stack.enter_context(take_in(corpus, notify)) if corpus else None
        steps = functools.partial(_mend, dataset, rows, given, version)
        return transact(open_store(dataset), steps, describe_command("mend"), options, notify)


def _mend(dataset: Location, rows: Rows | None, given: Given, version: VersionName | None, build: Build) -> None:
    current = build.draft
    if version is not None and (chosen := read_version(build.store, version)).version != current.version:
        build.draft = chosen
    before = build.draft

    def reopen() -> Packed:
        return Packed(dataset, version=before.version.number)

    damaged = {fault.name for fault in damage_to_tables(reopen())}
    _mend_tables(build, damaged)
    if build.draft != before:
        raise DamageError("the table came out otherwise than it was, so it cannot be mended; `pack` again")
    packed = reopen()
    faults = list(find_damage(packed, progress=build.options.progress))
    for fault in faults:
        if fault.name in (names.MANIFEST, names.TAGS):
            raise DamageError(fault.text)
    damaged |= {fault.name for fault in faults}

    _mend_rejects(build, damaged)
    _mend_shards(build, packed, damaged, rows, given)
    # A layer's inputs come first, as it has more than each of them.
    for name in sorted(before.layers, key=lambda name: len(before.fields[name].recipe_inputs)):
        _mend_codebook(build, name, damaged, rows, given)
        _mend_layer(build, packed, name, damaged, rows, given)

    if before is not current:
        if build.draft != before:
            raise DamageError(f"some values came out otherwise, so version {before.version.number} stays damaged")
        build.draft = current
    if damaged:
        build.outcome.append(f"mended {min(damaged)}" + (f" and {len(damaged) - 1:,} more" if len(damaged) > 1 else ""))
    else:
        build.outcome.append("no tar, index, table or list of rejects is damaged")


def _mend_tables(build: Build, damaged: Set[str]) -> None:
    """They follow from the indexes. Only the table is taken, as an append's statistics may differ by rounding."""
    draft = build.draft
    if draft.table.path in damaged:
        describe_shards(build, [names.index_name(shard.path) for shard in draft.shards])
        build.draft = replace(draft, table=build.draft.table)
    for name, layer in draft.layers.items():
        if layer.table.path in damaged:
            table = describe_layer(build, name, [names.index_name(tar.path) for tar in layer.tars], 1).table
            build.draft = replace(build.draft, layers=build.draft.layers | {name: replace(layer, table=table)})


def _mend_rejects(build: Build, damaged: Set[str]) -> None:
    for layer in [None, *build.draft.layers]:
        file = build.draft.holder(layer).rejects
        if file and file.path in damaged:
            copy = names.in_layer(layer, names.REJECTED)
            try:
                build.destination.write(file.path, stream_rejects(build.store, file, copy))
            except (DamageError, MissingFileError):
                raise DamageError(
                    f"{build.store.url(file.path)} is damaged, and {copy} is not a copy of it; "
                    "the command that rejected those utterances lists them again"
                ) from None


def _positions_of(manifest: Manifest, layer: str | None, damaged: Set[str]) -> list[int]:
    tars = enumerate(manifest.tars(layer))
    return [position for position, tar in tars if {tar.path, names.index_name(tar.path)} & damaged]


def _with_remade(manifest: Manifest, layer: str | None, remade: dict[int, str]) -> list[str] | None:
    """The names of all the indexes. None if every tar came out as it was."""
    earlier = [names.index_name(tar.path) for tar in manifest.tars(layer)]
    now = [remade.get(position, name) for position, name in enumerate(earlier)]
    return None if now == earlier else now


def _mend_shards(build: Build, packed: Packed, damaged: Set[str], rows: Rows | None, given: Given) -> None:
    if positions := _positions_of(build.draft, None, damaged):
        remade = remake_shards(build, packed, positions, damaged, rows, given)
        if index_names := _with_remade(build.draft, None, remade):
            describe_shards(build, index_names)


def _mend_layer(build: Build, packed: Packed, name: str, damaged: Set[str], rows: Rows | None, given: Given) -> None:
    if positions := _positions_of(build.draft, name, damaged):
        remade = remake_layer_tars(build, packed, name, positions, damaged, rows, given)
        if index_names := _with_remade(build.draft, name, remade):
            old = build.draft.layers[name]
            layer = describe_layer(build, name, index_names, 1)
            layer = replace(layer, settings=old.settings, earlier_fingerprints=old.earlier_fingerprints)
            build.draft = replace(build.draft, layers=build.draft.layers | {name: layer})


def _mend_codebook(build: Build, name: str, damaged: Set[str], rows: Rows | None, given: Given) -> None:
    """It is fitted again to the version that it was first fitted to, and counts only if it comes out the same."""
    draft, file = build.draft, build.draft.fields[name].codebook
    if file is None or file.path not in damaged:
        return
    build.draft = [manifest for manifest in kept_versions(build.store) if file in manifest.codebooks()][-1]
    graph = graph_over(build.draft, given.for_layer(build.draft, name), name)
    units = graph.code[name]
    assert isinstance(units, Units)
    data = fit_units(build, graph, rows) if units.centroids is None else encode_array(units.centroids)
    build.draft = draft
    if not file.path.endswith(f"-{hex_checksum(data)}.npy"):
        raise DamageError(
            f"{build.store.url(file.path)} is damaged, and fitting it again gives other units; take it from a copy of "
            f"the dataset, or delete it and extract {name} again, which changes every unit's id"
        )
    build.destination.write(file.path, [data])
