"""Parquet tables with the audio in them, as Hugging Face publishes datasets, with paths to it, or with codes."""

import itertools
import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from shardtts.corpus.names import listed_stem_of
from shardtts.corpus.rows import Reading
from shardtts.corpus.tables import parquet_codes
from shardtts.corpus.utterance import Row
from shardtts.errors import CorpusError, UsageError
from shardtts.extras import optional_import
from shardtts.format.hashing import fingerprint
from shardtts.format.rejects import LeftOut
from shardtts.reasons import Kind, Reason
from shardtts.storage.files import StoredFile
from shardtts.storage.origins import ParquetCell, ParquetColumn

_ROWS_AT_A_TIME = 4096
_BUFFER_BYTES = 4 << 20
_BINARY = ("binary", "large_binary", "binary_view")


def is_parquet(head: bytes) -> bool:
    return head.startswith(b"PAR1")


def read(location: str, reading: Reading) -> Iterator[Row]:
    stored = StoredFile.at(location)
    parquet, size = optional_import("pyarrow.parquet"), stored.stamp().size
    try:
        table = parquet.ParquetFile(stored.open(size), buffer_size=_BUFFER_BYTES, pre_buffer=False)
        codes = parquet_codes.find_column(table, stored, reading)
        audio = _audio_column(table, stored, reading)
        listed = _rows(table, reading.notify, audio, codes)
        rows = enumerate(parquet_codes.with_codes(listed, table, codes) if codes else listed, 1)
        if audio is None:
            yield from (reading.from_codes(row, f"{stored}:{number}") for number, row in rows)
        elif (leaf := _leaf_with_files(table, audio)) is not None:
            yield from _with_audio(rows, audio, _cells(table, leaf, location, size), stored, reading)
        elif reading.codes.needs_audio and stored.store.is_remote and reading.corpus.audio_root is None:
            raise CorpusError(
                f"{stored} only names its audio files; give the folder that has them as --audio_root"
                f"{reading.codes.advice()}"
            )
        else:
            locator = reading.locator(Path(location).parent)
            yield from (reading.from_listed(row, f"{stored}:{number}", locator) for number, row in rows)
    except UsageError:
        raise
    except (OSError, ValueError) as error:  # pyarrow's derive from these.
        raise CorpusError(f"cannot read {stored} as Parquet: {error}") from None


def plain_rows(path: Path, notify: Callable[[str], None]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The single values in each row of a table that is not read for its audio, with the file and the row's number."""
    parquet = optional_import("pyarrow.parquet")
    try:
        with parquet.ParquetFile(path, pre_buffer=False) as table:
            for number, row in enumerate(_rows(table, notify), 1):
                yield f"{path}:{number}", row
    except (OSError, ValueError) as error:
        raise CorpusError(f"cannot read {path} as Parquet: {error}") from None


def _audio_column(table: Any, stored: StoredFile, reading: Reading) -> str | None:
    """None if there is none that can be read, and none is needed."""
    names = tuple(table.schema_arrow.names)
    by_role = {role: name for name, role in reading.roles.among(names).items()}
    if "audio" not in by_role:
        problem = f"{stored}: none of {', '.join(names)} is known as audio; say which with --columns audio=NAME"
    elif any(leaf.path.startswith(f"{by_role['audio']}.array") for leaf in table.schema):
        problem = f"{stored} holds arrays of samples, not files; cast the column to datasets.Audio and save it"
    else:
        return by_role["audio"]
    if not reading.codes.needs_audio:
        return None
    without_audio = ". Without audio, --fields can have only those that need none, such as tokens,codes"
    raise CorpusError(problem + (without_audio if reading.codes.column else reading.codes.advice()))


def _leaf_with_files(table: Any, audio: str) -> int | None:
    """Its position. Hugging Face leaves it empty if the table only has paths."""
    for position, leaf in enumerate(table.schema):
        if leaf.path == f"{audio}.bytes" or (
            leaf.path == audio and str(table.schema_arrow.field(audio).type) in _BINARY
        ):
            groups = (table.metadata.row_group(group).column(position) for group in range(table.num_row_groups))
            is_empty = all(chunk.statistics and chunk.statistics.null_count == chunk.num_values for chunk in groups)
            return None if is_empty else position
    return None


def _rows(
    table: Any, notify: Callable[[str], None], audio: str | None = None, codes: str | None = None
) -> Iterator[dict[str, Any]]:
    """Without the bytes, nor arrays such as tokens or embeddings."""
    schema = table.schema_arrow
    plain = [field.name for field in schema if not field.type.num_fields and str(field.type) not in _BINARY]
    if unused := [name for name in schema.names if name not in (*plain, audio, codes)]:
        notify(f"the columns {', '.join(unused)} are not used, as they hold no single values")
    columns = [name for name in plain if name != codes]
    columns += [leaf.path for leaf in table.schema if audio and leaf.path == f"{audio}.path"]
    classes = _class_names(schema)
    for batch in table.iter_batches(_ROWS_AT_A_TIME, columns=columns, use_threads=False):
        for row in batch.to_pylist():
            values = {name: _plain(value, classes.get(name)) for name, value in row.items()}
            yield values if audio is None else values | {audio: row.get(audio)}


def _class_names(schema: Any) -> dict[str, dict[int, str]]:
    """Hugging Face stores a class, such as a speaker, as a number, and its name in the footer."""
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {name: dict(enumerate(feature["names"])) for name, feature in features.items() if "names" in feature}
    return {}


def _plain(value: Any, classes: dict[int, str] | None) -> Any:
    if classes:
        return classes.get(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def _cells(table: Any, leaf: int, location: str, size: int) -> Iterator[tuple[ParquetCell, int]]:
    """Each row's, with the mean size in its group."""
    footer_bytes = table.metadata.serialized_size + 8
    footer = fingerprint(StoredFile.at(location).read_at(size - footer_bytes, footer_bytes))
    for number in range(table.num_row_groups):
        group = table.metadata.row_group(number)
        chunk = group.column(leaf)
        column = ParquetColumn(location, size, chunk.path_in_schema, number, footer)
        for row in range(group.num_rows):
            yield ParquetCell(column, row), chunk.total_uncompressed_size // group.num_rows


def _with_audio(
    rows: Iterator[tuple[int, dict[str, Any]]],
    audio: str,
    cells: Iterator[tuple[ParquetCell, int]],
    stored: StoredFile,
    reading: Reading,
) -> Iterator[Row]:
    def file_name(row: dict[str, Any]) -> str:
        return listed_stem_of(os.path.basename((row[audio] or {}).get("path") or ""))

    first_rows = list(itertools.islice(rows, _ROWS_AT_A_TIME))
    names_differ = len({file_name(row) for _, row in first_rows}) == len(first_rows)  # Some are all audio.wav.
    for (number, row), (cell, mean_bytes) in zip(itertools.chain(first_rows, rows), cells, strict=True):
        name = (names_differ and file_name(row)) or f"{Path(stored.name).stem}/{number}"
        if mean_bytes > (limit := reading.corpus.max_member_bytes):
            reason = Reason.of(
                Kind.TOO_LARGE, f"its group has {mean_bytes:,} bytes a row, and --max_member_bytes is {limit:,}"
            )
            yield LeftOut(name, f"{stored}:{number}", reason)
        else:
            yield reading.from_embedded(row, f"{stored}:{number}", cell, name)
