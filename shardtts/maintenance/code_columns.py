"""The table's columns for codes that were stored without them. Only the codes are read, and no tar is written."""

from msgspec.structs import replace

from shardtts.building.commands.describing import describe_command
from shardtts.building.draft import with_layer_replaced, with_patch
from shardtts.building.options import BuildResult, RunOptions
from shardtts.building.output.columns import GrowingColumns, publish_table
from shardtts.building.output.patches import write_patch
from shardtts.building.transaction import Build, transact
from shardtts.format import names
from shardtts.format.code_shape import CodeShape, code_columns
from shardtts.format.patches import ROW
from shardtts.progress import Progress
from shardtts.reading.code_shapes import has_code_columns, read_code_shapes
from shardtts.reading.records import index_of
from shardtts.storage import Location, open_store
from shardtts.storage.spill import open_spill


def add_code_columns(dataset: Location, options: RunOptions) -> BuildResult:
    return transact(open_store(dataset), _add_where_lacking, describe_command("mend", code_columns=True), options)


def _add_where_lacking(build: Build) -> None:
    lacking = [name for name in build.packed.num_classes if not has_code_columns(build.packed, name)]
    for name in lacking:
        _add_to_table(build, name)
        _add_to_patch(build, name)
        build.outcome.append(f"added the columns of {name}")
    if not lacking:
        build.outcome.append("no field of codes lacks its columns")
    if build.base and build.draft.table != build.base.table:
        build.outcome.append(f"a loader's state from before resumes with version={build.base.version.number}")


def _add_to_table(build: Build, name: str) -> None:
    packed, draft = build.packed.unedited(), build.draft
    layer, table = packed.layer_of(name), packed.table_of(name)
    with open_spill() as spill, Progress(name, draft.num_rows, visible=build.options.progress) as shown:
        added = GrowingColumns(spill)
        for position, tar in enumerate(draft.tars(layer)):
            rows = packed.rows_in_shard(position)
            shapes = read_code_shapes(packed, name, rows)
            _add_to_index(build, tar.path, name, dict(zip(packed.ids(rows), shapes, strict=True)))
            for column, values in code_columns(shapes).items():
                added.extend(f"{name}.{column}", values)
            shown.advance(len(rows), tar.samples / draft.sample_rate)
        columns = {column: table.streamed(column) for column in table.column_names} | added.columns()
        file = publish_table(build.destination, columns, layer)
    if layer is None:
        build.draft = replace(draft, table=file)
    else:
        build.draft = with_layer_replaced(draft, layer, replace(draft.layers[layer], table=file))


def _add_to_index(build: Build, tar: str, name: str, shapes_by_id: dict[str, CodeShape]) -> None:
    """Give the tar's index the shapes too, as later commands make their tables from the indexes."""
    index = index_of(build.store, tar)
    if name not in index.code_shapes:
        index.code_shapes[name] = [shapes_by_id[record.id] for record in index.records]
        build.destination.write(names.index_name(tar), [index.to_bytes()])


def _add_to_patch(build: Build, name: str) -> None:
    packed = build.packed
    if name in packed.patches:
        entries = packed.patches[name].entries()
        entries |= code_columns(read_code_shapes(packed, name, entries[ROW]))
        patch = write_patch(build.destination, packed.table, entries, build.draft.patches[name].tars)
        build.draft = with_patch(build.draft, name, patch)
