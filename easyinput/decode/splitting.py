"""Texts into lists at a separator, where the number of items is not known beforehand."""

from __future__ import annotations

from typing import cast

import numpy as np

from easyinput import buffers
from easyinput.columns import Column, Text
from easyinput.kernels import text as kernels
from easyinput.kernels.cutting import ROOM_FOR_PLACES

_ONE_TEXT_IN = 17


def split(text: Text, separator: np.ndarray, keep_empty: bool) -> Column:
    data = text.data
    spans = text.flat
    mark = int(separator[0])
    splits = np.empty(len(spans) + 1, np.int64)

    def items_within(separators: int) -> np.ndarray | None:
        items = buffers.empty(separators + len(spans) + kernels.SPARE_ITEMS, np.int64)
        if len(separator) == 1:
            places = np.empty(ROOM_FOR_PLACES, np.uint32)
            fits = kernels.split_at_byte(data, spans, mark, keep_empty, places, items, splits)
        else:
            fits = kernels.split(data, spans, separator, keep_empty, items, splits)
        return items[: splits[-1]] if fits else None

    items = items_within(_likely_count(data, spans, mark))
    if items is None:
        items = items_within(kernels.count_byte(data, spans, mark))
    return Column(Text(data, cast(np.ndarray, items)), (splits,))


def _likely_count(data: np.ndarray, spans: np.ndarray, mark: int) -> int:
    """With room to spare. Judged by some texts, since counting in all takes half as long as splitting."""
    some = spans[::_ONE_TEXT_IN].copy()
    share = kernels.total_length(spans) / max(kernels.total_length(some), 1)
    return int(1.25 * share * kernels.count_byte(data, some, mark))
