"""A table: named one-dimensional columns in a safetensors file, each with a checksum.

The safetensors library copies what it loads. Here columns are memory-mapped, or fetched, when first used.
"""

import json
import struct
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from shardtts.errors import DamageError
from shardtts.format import names
from shardtts.format.hashing import hex_checksum
from shardtts.format.manifest import TableFile
from shardtts.format.members import Array
from shardtts.storage import Range, Store

_DTYPES = {"U8": "|u1", "I32": "<i4", "U32": "<u4", "U64": "<u8", "F64": "<f8"}
_DTYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}


def string_columns(name: str, strings: Sequence[str]) -> dict[str, Array]:
    """Strings as their joined UTF-8 bytes and the end of each, so that none is a Python object until asked for."""
    encoded = [string.encode() for string in strings]
    return {
        f"{name}.utf8": np.frombuffer(b"".join(encoded), np.uint8),
        f"{name}.ends": np.cumsum([len(raw) for raw in encoded], dtype=np.uint64),
    }


def write_table(path: Path, columns: Mapping[str, Array], layer: str | None) -> TableFile:
    """Write `columns` to `path`, and return the entry for the manifest, which has the file's proper name."""
    # Widest first keeps every column aligned, as the format allows no gaps.
    ordered = sorted(columns.items(), key=lambda item: (-item[1].itemsize, item[0]))
    header: dict[str, Any] = {"__metadata__": {name: hex_checksum(column.data) for name, column in ordered}}
    end = 0
    for name, column in ordered:
        span = [end, end + column.nbytes]
        header[name] = {"dtype": _DTYPE_NAMES[column.dtype.str], "shape": [len(column)], "data_offsets": span}
        end = span[1]
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    head = struct.pack("<Q", len(text)) + text
    with open(path, "wb") as file:
        file.write(head)
        for _, column in ordered:
            file.write(column.data)
    return TableFile(names.table_name(layer, hex_checksum(head)), len(head) + end, len(head))


class Table:
    """Read-only columns by name. Each is checked against its checksum when first used."""

    def __init__(self, store: Store, file: TableFile) -> None:
        self._store = store
        self._file = file
        self._columns: dict[str, Array] = {}

    def __reduce__(self) -> tuple[type, tuple[Store, TableFile]]:
        return Table, (self._store, self._file)  # A worker process maps the file itself.

    @cached_property
    def _header(self) -> dict[str, Any]:
        def is_whole(head: memoryview) -> bool:
            return self._file.path.endswith(names.table_name(None, hex_checksum(head)))

        head = self._store.view(Range(self._file.path, 0, self._file.header_bytes), is_whole)
        if head is None:
            raise self._damage("its header does not match its name")
        return dict(json.loads(bytes(head[8:])))

    @property
    def column_names(self) -> list[str]:
        return list(self._header["__metadata__"])

    def check(self) -> None:
        """Read every column, which raises if one is damaged."""
        for name in self.column_names:
            self[name]

    def __getitem__(self, name: str) -> Array:
        if name not in self._columns:
            if name not in self._header:
                raise self._damage(f"it has no column {name!r}")
            start, end = self._header[name]["data_offsets"]
            part = Range(self._file.path, self._file.header_bytes + start, end - start)
            data = self._store.view(part, lambda found: hex_checksum(found) == self._header["__metadata__"][name])
            if data is None:
                raise self._damage(f"column {name!r} fails its checksum")
            self._columns[name] = np.frombuffer(data, _DTYPES[self._header[name]["dtype"]])
        return self._columns[name]

    def strings(self, name: str, rows: Array) -> list[str]:
        """Rows of a column that `string_columns` made."""
        text, ends = self[f"{name}.utf8"].data, self[f"{name}.ends"]
        starts = np.where(rows > 0, ends[np.maximum(rows, 1) - 1], 0)
        return [str(text[start:end], "utf-8") for start, end in zip(starts.tolist(), ends[rows].tolist(), strict=True)]

    def _damage(self, cause: str) -> DamageError:
        return DamageError(f"{self._store.url(self._file.path)} is damaged: {cause}")
