"""Blocks of rows into numbered files of one format."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from easyinput.columns import Column, Text, byte_array, splits_of
from easyinput.errors import DataError
from easyinput.kernels import encode
from easyinput.kernels.example import BYTES, FLOAT, INT

REMAINDER = "remainder.tfrecord"

Fields = Mapping[str, Column]

_ROW_GROUP_BYTES = 4 << 20
_NO_BYTES = np.empty(0, np.uint8)
_AS_STRINGS = {pa.binary(): pa.string(), pa.list_(pa.binary()): pa.list_(pa.string())}


class Parts(ABC):
    """A writer of numbered files. Each ends with the first block that brings it to `part_bytes`."""

    suffix: str

    def __init__(self, folder: Path, part_bytes: int, stem: str = "part") -> None:
        self.names: list[str] = []
        self._stem = stem
        self._folder = folder
        self._part_bytes = part_bytes
        self._open = contextlib.ExitStack()
        self._file: Any = None

    @abstractmethod
    def write(self, fields: Fields, rows: int) -> None: ...

    def flush(self) -> None:  # noqa: B027
        """Write the rows that were held back."""

    def close(self) -> None:
        self._open.close()
        self._file = None

    def _needs_part(self) -> bool:
        return self._file is None or self._file.tell() >= self._part_bytes

    def _start(self, name: str = "") -> None:
        self.close()
        self.names.append(name or f"{self._stem}_{len(self.names):05d}{self.suffix}")
        self._folder.mkdir(parents=True, exist_ok=True)
        self._file = self._open.enter_context((self._folder / self.names[-1]).open("wb"))


class ExampleParts(Parts):
    """A writer of TFRecord files, with `rows_per_record` rows in each Example.

    A shorter last record gets a file of its own.
    """

    suffix = ".tfrecord"

    def __init__(self, folder: Path, part_bytes: int, longest: int, rows_per_record: int = 1) -> None:
        super().__init__(folder, part_bytes)
        self._longest = longest
        self._rows_per_record = rows_per_record

    def write(self, fields: Fields, rows: int) -> None:
        bounds = np.arange(0, rows + 1, self._rows_per_record)
        if len(bounds) > 1:
            if self._needs_part():
                self._start()
            self._file.write(self._records(fields, bounds))
        if bounds[-1] < rows:
            self._start(REMAINDER)
            self._file.write(self._records(fields, np.array([bounds[-1], rows])))

    def _records(self, fields: Fields, bounds: np.ndarray) -> np.ndarray:
        features = [
            (byte_array(name.encode()), *_cells(column.values), _value_bounds(column, bounds))
            for name, column in fields.items()
        ]
        sizes, ends = np.zeros((2, len(bounds) - 1), np.int64)
        for feature in features:
            encode.add_feature(*feature, sizes, _NO_BYTES)
        # The message around the features adds a tag and a length.
        largest = int(sizes.max()) + 6
        if largest > self._longest:
            raise DataError(
                f"a record of {largest:,} bytes could not be read back under max_row_bytes"
                f" ({self._longest:,}). Raise that, or put fewer rows in a record."
            )
        out = np.empty(encode.lay_out(sizes, ends), np.uint8)
        for feature in features:
            encode.add_feature(*feature, ends, out)
        encode.frame(sizes, out)
        return out


class ParquetParts(Parts):
    """A writer of Parquet files.

    Text is typed as strings. From the first that is not UTF-8 on, its column is binary, in a new file.
    """

    suffix = ".parquet"

    def __init__(
        self, folder: Path, part_bytes: int, stem: str = "part", metadata: Mapping[bytes, bytes] | None = None
    ) -> None:
        super().__init__(folder, part_bytes, stem)
        self._metadata = metadata
        self._binary: set[str] = set()
        self._held: list[pa.Table] = []
        self._held_bytes = 0
        self._writer: Any = None

    def write(self, fields: Fields, rows: int) -> None:
        self.write_table(pa.table({name: arrow_array(column) for name, column in fields.items()}))

    def write_table(self, table: pa.Table) -> None:
        """Its text is bytes."""
        if not len(table):
            return
        table = pa.table({name: self._as_strings(name, table[name]) for name in table.column_names})
        if self._held and table.schema != self._held[0].schema:
            self.flush()
        self._held.append(table)
        self._held_bytes += table.nbytes
        if self._held_bytes >= min(_ROW_GROUP_BYTES, self._part_bytes):
            self.flush()

    def flush(self) -> None:
        if not self._held:
            return
        table = pa.concat_tables(self._held).replace_schema_metadata(self._metadata)
        self._held = []
        self._held_bytes = 0
        if self._needs_part() or table.schema != self._writer.schema:
            self._start()
            writer = pq.ParquetWriter(self._file, table.schema, write_page_checksum=True)
            self._writer = self._open.enter_context(writer)
        self._writer.write_table(table, row_group_size=len(table))

    def _as_strings(self, name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        # Lists whose items have different names are equal, but do not hash alike.
        strings = next((new for old, new in _AS_STRINGS.items() if old == column.type), None)
        if strings is not None and name not in self._binary:
            with contextlib.suppress(pa.ArrowInvalid):
                return column.cast(strings)
            self._binary.add(name)
        return column


def arrow_array(column: Column, missing: np.ndarray | None = None) -> pa.Array:
    """Single values or flat lists, with text as bytes. `missing` marks the values that become nulls."""
    values = column.values
    if isinstance(values, Text):
        texts = values.packed()
        validity = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
        buffers = [validity, pa.py_buffer(splits_of(texts.lengths)), pa.py_buffer(texts.data)]
        array = pa.Array.from_buffers(pa.large_binary(), len(texts), buffers).cast(pa.binary())
    else:
        array = pa.array(values, mask=missing)
    return pa.ListArray.from_arrays(pa.array(column.splits[0], pa.int32()), array) if column.splits else array


def _cells(values: np.ndarray | Text) -> tuple[int, np.ndarray, np.ndarray]:
    if isinstance(values, Text):
        return BYTES, values.flat, values.data
    if values.dtype == np.float32:
        return FLOAT, values.ravel().view(np.uint32).astype(np.int64), _NO_BYTES
    return INT, values.ravel().astype(np.int64), _NO_BYTES


def _value_bounds(column: Column, rows: np.ndarray) -> np.ndarray:
    return column.splits[0][rows] if column.splits else rows * int(np.prod(column.values.shape[1:]))
