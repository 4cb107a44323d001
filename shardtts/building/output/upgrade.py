"""A manifest of format 1 as one of today's. No tar or table changes."""

from contextlib import suppress

from msgspec.structs import replace

from shardtts.building.output.destination import Destination
from shardtts.building.output.rejects import StagedRejects, stage_rejects
from shardtts.errors import MissingFileError
from shardtts.format.manifest import FORMAT_VERSION, Manifest
from shardtts.format.rejects import rejects_of
from shardtts.recipes.axes import with_declarations
from shardtts.storage import Store


def upgraded(manifest: Manifest, source: Store, destination: Destination) -> Manifest:
    """Its rejects, which format 1 kept in a file that later builds replace, are staged as files that never change."""
    if manifest.format_version == FORMAT_VERSION:
        return manifest

    def staged(layer: str | None) -> StagedRejects:
        with suppress(MissingFileError):  # Readers never needed it, so a copy of the dataset may lack it.
            return stage_rejects(destination, layer, rejects_of(source, manifest, layer))
        return StagedRejects(None, {})

    layers = {}
    for name, layer in manifest.layers.items():
        file, tallies = staged(name)
        layers[name] = replace(layer, rejects=file, rejected=tallies)
    file, tallies = staged(None)
    declared = with_declarations(manifest)
    return replace(declared, format_version=FORMAT_VERSION, rejects=file, rejected=tallies, layers=layers)
