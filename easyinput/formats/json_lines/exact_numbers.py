"""The numbers of a join's time as text, since a float would round their nanoseconds, some of them up."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from decimal import Decimal

import numpy as np
import pyarrow as pa

from easyinput.columns import Text
from easyinput.decode.source import Raw

_NUMBER = r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?"
# A longer exponent is no time's, and written out it could fill the memory.
_WITH_EXPONENT = re.compile(rb"-?\d+(?:\.\d+)?[eE][-+]?\d{1,2}")


def quoted(data: np.ndarray, keys: Collection[str]) -> pa.Buffer:
    """The lines with quotes around the numbers of those keys, since Arrow gives no number as text.

    A number that this misses, as in a list, only makes Arrow refuse the lines.
    """
    import pyarrow.compute as pc

    spellings = {json.dumps(key, ensure_ascii=escapes) for key in keys for escapes in (True, False)}
    pattern = rf"((?:{'|'.join(map(re.escape, sorted(spellings)))})\s*:\s*)({_NUMBER})"
    edges = pa.py_buffer(np.array([0, len(data)], np.int64))
    text = pa.Array.from_buffers(pa.large_string(), 1, [None, edges, pa.py_buffer(data)])
    [result] = pc.replace_substring_regex(text, pattern, r'\1"\2"', memory_pool=pa.system_memory_pool())
    return result.as_buffer()


def without_exponents(raw: Raw) -> Raw:
    """Java writes a time as 1.70000000025E9, and a fraction is read only from a plain decimal."""
    values = raw.column.values
    if not isinstance(values, Text) or not np.isin(values.data, list(b"eE")).any():
        return raw
    cells = [
        f"{Decimal(cell.decode()):f}".encode() if _WITH_EXPONENT.fullmatch(cell) else cell
        for cell in values.tolist()
    ]
    return Raw(raw.column.with_values(Text.of(cells)), raw.missing)
