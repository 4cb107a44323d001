"""Making a dataset's damaged or lost files again, from its other files and from the audio that it was packed from.

A file that comes out as it was takes its old place, and the version stays. If values come out otherwise, as a model's
may by rounding, they become a new version. Audio, transcripts and labels never may.
"""

import functools
from collections.abc import Iterator, Sequence, Set
from contextlib import ExitStack, contextmanager, suppress

from msgspec.structs import replace

from shardtts.building.commands.describing import describe_command
from shardtts.building.draft import with_layer_replaced
from shardtts.building.options import BuildResult, Notices, RunOptions
from shardtts.building.output.likeness import with_likeness
from shardtts.building.plan.imported_codes import CodesImport
from shardtts.building.plan.intake import take_in
from shardtts.building.plan.recipes.matching import Given, graph_over
from shardtts.building.plan.shards.from_dataset import Listed
from shardtts.building.steps.codebooks import fit_units
from shardtts.building.steps.layers import describe_layer, describe_layer_again
from shardtts.building.steps.shards import describe_shards
from shardtts.building.transaction import Build, transact
from shardtts.corpus.source import CorpusSource
from shardtts.errors import DamageError, MissingFileError, UsageError
from shardtts.fields.builtin.subwords import SubwordTokens
from shardtts.fields.builtin.units import Units
from shardtts.format import names
from shardtts.format.hashing import hex_checksum, new_hasher
from shardtts.format.manifest import Manifest
from shardtts.format.members import TEXT, encode_array
from shardtts.format.versions import VersionName, kept_versions, read_version
from shardtts.maintenance.remake import Mending, remake_tars
from shardtts.maintenance.remake_corrections import remake_corrections
from shardtts.maintenance.verify import damage_to_tables, find_damage
from shardtts.reading.packed import Packed
from shardtts.recipes.recipe import load_recipe
from shardtts.storage import Location, Range, open_store
from shardtts.storage.store import stream
from shardtts.terminal import command_line


def mend_dataset(
    dataset: Location, corpora: Sequence[CorpusSource], given: Given, version: VersionName | None, options: RunOptions
) -> BuildResult:
    """Mend one version. `corpora` are needed only if the dataset does not know where a lost tar's audio is."""
    notify = Notices(options)
    codes = CodesImport.of_manifest(read_version(open_store(dataset), version)) if corpora else None
    with _open_corpora(corpora, notify, codes) as listed:
        steps = functools.partial(_mend, dataset, listed, given, version)
        return transact(open_store(dataset), steps, describe_command("mend"), options, notify)


@contextmanager
def _open_corpora(corpora: Sequence[CorpusSource], notify: Notices, codes: CodesImport | None) -> Iterator[Listed]:
    """A function that finds an id in the first of the corpora that has it."""
    with ExitStack() as stack:
        listings = [stack.enter_context(take_in(corpus, notify, codes=codes)) for corpus in corpora]
        yield lambda utterance_id: next(filter(None, (rows.get(utterance_id) for rows in listings)), None)


def _mend(dataset: Location, listed: Listed, given: Given, version: VersionName | None, build: Build) -> None:
    current = build.draft
    if version is not None:
        chosen = read_version(build.store, version)
        if chosen.version != current.version:
            build.draft = chosen
    before = build.draft

    damaged = {fault.name for fault in damage_to_tables(Packed(dataset, version=before.version.number))}
    _require_whole(build, damaged, [patch.table.path for patch in before.patches.values()])
    _mend_tables(build, damaged)
    if build.draft == before:  # Otherwise the other files can be checked only once the new table is committed.
        build.store.flush()  # What was mended is read through another store.
        packed = Packed(dataset, version=before.version.number)
        for fault in find_damage(packed, progress=build.options.progress):
            if fault.name in (names.MANIFEST, names.TAGS):
                raise DamageError(fault.text)
            damaged.add(fault.name)
        _mend_other_files(Mending(build, packed.unedited(), damaged, listed, given))
        _require_whole(build, damaged, [file.path for file in before.edits.log])

    if damaged:
        others = f" and {len(damaged) - 1:,} more" if len(damaged) > 1 else ""
        build.outcome.append(f"mended {min(damaged)}{others}")
    else:
        build.outcome.append("no tar, index, table or list of rejects is damaged")
    if build.draft == before:
        build.draft = current
    elif before is current:
        build.outcome.append("some files came out otherwise than they were, and make a new version; verify that one")
    else:
        raise DamageError(f"some files came out otherwise, so version {before.version.number} stays damaged")


def _require_whole(build: Build, damaged: Set[str], files: Sequence[str]) -> None:
    """Fail if one of these patches or logs is damaged. They record decisions, which cannot be computed."""
    lost = [name for name in files if name in damaged]
    if not lost:
        return
    store, advice = build.store, "take it from a copy of the dataset"
    whole = (manifest for manifest in kept_versions(store) if manifest.file_sizes().keys().isdisjoint(lost))
    if earlier := next(whole, None):
        command = command_line("restore", store.url(), earlier.version.number)
        advice += f", or go back to a version without it and make the later changes again: {command}"
    raise DamageError(f"{store.url(lost[0])} is damaged, and it records edits, which cannot be computed; {advice}")


def _mend_tables(build: Build, damaged: Set[str]) -> None:
    """Make damaged tables from the indexes. The statistics stay, as those of an append may differ by rounding."""
    draft = build.draft
    try:
        if draft.table.path in damaged:
            describe_shards(build, _index_names(draft, None))
            build.draft = replace(draft, table=build.draft.table)
        for name, layer in draft.layers.items():
            if layer.table.path in damaged:
                table = describe_layer(build, name, _index_names(draft, name), max_rejected=1).table
                build.draft = with_layer_replaced(build.draft, name, replace(layer, table=table))
    except (DamageError, MissingFileError) as error:
        raise DamageError(
            f"{error}. Its table is damaged too, and each is made from the other; take one from a copy of the dataset, "
            "or pack or extract again"
        ) from None


def _mend_other_files(mending: Mending) -> None:
    draft = mending.build.draft
    for layer in [None, *draft.layers]:
        _mend_rejects(mending, layer)
    _mend_tokenizer(mending)
    for name in draft.shard_fields:
        _mend_codebook(mending, name)
    _mend_tars(mending, None)
    remake_corrections(mending, TEXT)
    for name in draft.stored_fields_in_order:
        if name in draft.layers:
            _mend_codebook(mending, name)
            _mend_tars(mending, name)
        remake_corrections(mending, name)
    if draft.likeness and draft.likeness.path in mending.damaged:
        build = mending.build
        build.draft = with_likeness(build.destination, build.draft, None)


def _mend_rejects(mending: Mending, layer: str | None) -> None:
    """Take a damaged list from rejected.jsonl. After an append, that starts with the earlier version's list."""
    store, file = mending.build.store, mending.build.draft.holder(layer).rejects
    if file is None or file.path not in mending.damaged:
        return
    copy = names.in_layer(layer, names.REJECTED)

    def checked_start_of_copy() -> Iterator[bytes]:
        hasher = new_hasher()
        with suppress(MissingFileError):
            for piece in stream(store, Range(copy, 0, file.bytes)):
                hasher.update(piece)
                yield piece
        if names.rejects_name(layer, hasher.hexdigest()) != file.path:
            raise DamageError(
                f"{store.url(file.path)} is damaged, and {copy} is not a copy of it; "
                "the command that rejected those utterances lists them again"
            )

    mending.build.destination.write(file.path, checked_start_of_copy())


def _mend_tars(mending: Mending, layer: str | None) -> None:
    build, remade = mending.build, remake_tars(mending, layer)
    earlier = _index_names(build.draft, layer)
    index_names = [remade.get(position, name) for position, name in enumerate(earlier)]
    if index_names == earlier:  # They are named by their content.
        return
    if layer is None:
        describe_shards(build, index_names)
    else:
        old, new = build.draft.layers[layer], describe_layer_again(build, layer, index_names)
        new = replace(new, rejects=old.rejects, rejected=old.rejected)  # The indexes lack those of the edits.
        build.draft = with_layer_replaced(build.draft, layer, new)


def _index_names(manifest: Manifest, layer: str | None) -> list[str]:
    return [names.index_name(tar.path) for tar in manifest.tars(layer)]


def _mend_tokenizer(mending: Mending) -> None:
    """Take a damaged tokenizer from where it came, or from where the user says, if it is still the same."""
    build, given, file = mending.build, mending.given, mending.build.draft.tokenizer
    if file is None or file.path not in mending.damaged:
        return
    recipe = load_recipe(given.source, fields=["tokens"], overrides=given.overrides, dataset_tables=build.draft.recipe)
    tokens = recipe.field("tokens")
    problem = "the recipe names another tokenizer, or it has changed"
    try:
        if isinstance(tokens, SubwordTokens) and tokens.file == file:
            build.destination.write(file.path, [tokens.content()])
            return
    except UsageError as error:
        problem = str(error)
    raise DamageError(
        f"{build.store.url(file.path)} is damaged, and {problem}; take the file from a copy of the dataset, or give "
        "mend --tokens.tokenizer with the tokenizer as it was"
    )


def _mend_codebook(mending: Mending, name: str) -> None:
    """Fit a damaged codebook again to the version that it was first fitted to. It must come out the same."""
    build, draft = mending.build, mending.build.draft
    file = draft.fields[name].codebook
    if file is None or file.path not in mending.damaged:
        return
    build.draft = [manifest for manifest in kept_versions(build.store) if file in manifest.codebooks()][-1]
    graph = graph_over(build.draft, mending.given.for_layer(build.store, build.draft, name), name)
    units = graph.code[name]
    assert isinstance(units, Units)
    data = fit_units(build, graph, mending.listed) if units.centroids is None else encode_array(units.centroids)
    build.draft = draft
    if not file.path.endswith(f"-{hex_checksum(data)}.npy"):
        raise DamageError(
            f"{build.store.url(file.path)} is damaged, and fitting it again gives other units; take it from a copy of "
            f"the dataset, or delete it and extract {name} again, which changes every unit's id"
        )
    build.destination.write(file.path, [data])
