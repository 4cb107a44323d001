"""The command that mends what `verify` found, with what the user has to fill in."""

from collections.abc import Iterator, Set

from shardtts.building.plan.imported_codes import CodesImport
from shardtts.building.plan.recipes.matching import is_users_code
from shardtts.building.plan.sources import is_still_there, remembered_clip
from shardtts.fields.base import AUDIO
from shardtts.format import names
from shardtts.format.index import read_index
from shardtts.format.manifest import Manifest
from shardtts.reading.packed import Packed
from shardtts.terminal import command_line


def how_to_mend(packed: Packed, damaged: Set[str], version: str | None) -> str:
    manifest = packed.manifest
    words, notes = ["mend", packed.store.url()], []
    if version is not None:
        words += ["--version", version]
    lost = _damaged_tars(manifest, damaged)
    refitted = {name for name, spec in manifest.fields.items() if spec.codebook and spec.codebook.path in damaged}
    has_audio = AUDIO in manifest.fields
    to_decode = {position for layer, position in lost if layer is None or not has_audio}
    if (refitted and not has_audio) or not all(_knows_its_clips(packed, position, damaged) for position in to_decode):
        words += ["--corpus", "CORPUS"]
        notes.append("what it was packed from as CORPUS (with commas between several)")
    if any(is_users_code(manifest, name) for name in refitted | _fields_in_damaged_tars(manifest, damaged)):
        words += ["--recipe", "RECIPE"]
        notes.append("the recipe that names your code as RECIPE")
    filled_in = f", with {' and '.join(notes)}" if notes else ""
    return f"To mend it{filled_in}: {command_line(*words)}"


def _damaged_tars(manifest: Manifest, damaged: Set[str]) -> Iterator[tuple[str | None, int]]:
    for layer in [None, *manifest.layers]:
        yield from ((layer, position) for position, tar in enumerate(manifest.tars(layer)) if tar.path in damaged)


def _fields_in_damaged_tars(manifest: Manifest, damaged: Set[str]) -> set[str]:
    fields: set[str] = set()
    for layer, _ in _damaged_tars(manifest, damaged):
        fields.update(manifest.shard_fields if layer is None else [layer])
    for name, patch in manifest.patches.items():
        if name in manifest.fields and any(tar.path in damaged for tar in patch.tars):
            fields.add(name)
    return fields


def _knows_its_clips(packed: Packed, position: int, damaged: Set[str]) -> bool:
    name = names.index_name(packed.manifest.shards[position].path)
    if name in damaged or CodesImport.of_manifest(packed.manifest):  # No index says where codes were read.
        return False
    clips = (remembered_clip(record.clip) for record in read_index(packed.store, name).records)
    return all(clip is not None and is_still_there(clip) for clip in clips)
