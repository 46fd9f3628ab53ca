"""The rows of one split of a Parquet file."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from easyinput.coded_text import CodedText
from easyinput.columns import Column, Text, dtype_name, splits_of
from easyinput.decode.source import Dictionaries, Raw, Records, Source
from easyinput.formats.arrow_columns import as_sent
from easyinput.formats.field_uses import FieldUse
from easyinput.formats.parquet.values import CodedNumbers, Lists, as_decimals, side_by_side

Arrays = Mapping[str, Any]
"""Each field as an Arrow array, a Text, CodedNumbers or Lists."""

# Shorter texts are ids, which take no more once decoded than a number does.
_LONG_TEXT_BYTES = 32
_LEAST_ROWS_PER_ENTRY = 4


class ParquetSource(Source):
    """The columns of one split by field, each converted when it is asked for."""

    def __init__(self, arrays: Arrays, uses: Mapping[str, FieldUse], ids_as_stored: bool) -> None:
        self._ids_as_stored = ids_as_stored
        self._arrays = arrays
        self._uses = uses

    def field(self, name: str) -> Raw:
        array = self._arrays[name]
        if isinstance(array, CodedNumbers):
            return Raw(Column(array.decoded()), array.is_null())
        if isinstance(array, Lists):
            return Raw(array.column())
        if isinstance(array, Text):
            return Raw(Column(array))
        use = self._uses[name]
        return use.raw_of(array if self._ids_as_stored or use.is_float else as_sent(array))

    def stored(self, name: str) -> pa.Array | None:
        """The column in the file's own type, unless `field` gives it unchanged."""
        array = self._arrays[name]
        return array if isinstance(array, pa.Array) else None

    def matrix(self, names: Sequence[str]) -> Raw | None:
        arrays = [self._arrays[name] for name in names]
        return side_by_side(arrays) if len(arrays) > 1 and _coded_dtype(arrays) else None

    def decimals(self, names: Sequence[str]) -> Text | None:
        arrays = [self._arrays[name] for name in names]
        if _coded_dtype(arrays) != "int64":
            return None
        return CodedText([each.table.decimals for each in arrays], [each.codes for each in arrays], True)

    def decimal_lists(self, name: str) -> Column | None:
        lists = self._arrays[name]
        if not isinstance(lists, Lists) or (items := as_decimals(lists.items)) is None:
            return None
        return Column(items, (lists.splits,))

    def dictionaries(self, names: Sequence[str]) -> Dictionaries | None:
        arrays = [self._arrays[name] for name in names]
        if not _coded_dtype(arrays):
            return None
        count = max(len(each.table.numbers) for each in arrays)
        if count * _LEAST_ROWS_PER_ENTRY > len(arrays[0]):
            return None
        # A shorter table is filled up with its last entry.
        lasts = np.array([[len(each.table.numbers) - 1] for each in arrays], np.uint32)
        places = np.minimum(np.arange(count, dtype=np.uint32), lasts)
        entries = {
            name: CodedNumbers(each.table, codes)
            for name, each, codes in zip(names, arrays, places, strict=True)
        }
        source = ParquetSource(entries, self._uses, self._ids_as_stored)
        return Dictionaries(source, [each.codes for each in arrays])


def _coded_dtype(arrays: Sequence[Any]) -> str:
    """The type of numbers that all the arrays have as codes, if there is one."""
    dtypes = {dtype_name(each.table.numbers) if isinstance(each, CodedNumbers) else "" for each in arrays}
    return dtypes.pop() if len(dtypes) == 1 else ""


class ParquetRecords(Records):
    """Some rows of one row group."""

    def __init__(self, arrays: Arrays, source: Source, rows: range, path: str, content_bytes: int) -> None:
        super().__init__(source, len(rows))
        self._arrays = arrays
        self._path = path
        self._before = rows.start
        self._content_bytes = content_bytes

    def place(self, record: int) -> str:
        return f"{self._path}: record {self._before + record + 1}"

    def addresses(self) -> np.ndarray:
        return self._before + np.arange(self.rows)

    def content(self, record: int) -> bytes:
        row = {name: array[record : record + 1].tolist()[0] for name, array in self._arrays.items()}
        return json.dumps(row, ensure_ascii=False, default=_as_text).encode()

    def content_bytes(self) -> int:
        return self._content_bytes

    def text_bytes(self) -> np.ndarray | int:
        total: Any = 0
        for array in self._arrays.values():
            text = array.items if isinstance(array, Lists) else array
            if isinstance(text, Text) and text.longest > _LONG_TEXT_BYTES:
                lengths = text.lengths
                total = total + (lengths if text is array else np.diff(splits_of(lengths)[array.splits]))
        return total if self.record_of_row is None or not np.ndim(total) else total[self.record_of_row]


def _as_text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
