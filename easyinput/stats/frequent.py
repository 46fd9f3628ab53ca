"""The commonest texts of a stream, in bounded memory."""

from __future__ import annotations

import heapq
from collections import deque

import datasketches

from easyinput.columns import Text
from easyinput.stats.tallies import distinct

# The sketch takes str alone, and this encoding has a character for every byte.
_ANY_BYTES = "latin-1"


class Frequent:
    """Counts are exact until there are more than `size` distinct texts, and after that never too high."""

    def __init__(self, size: int) -> None:
        # Its table is a power of two, and is thinned out when three quarters full.
        self._sketch = datasketches.frequent_strings_sketch(min(max((size * 4 // 3).bit_length(), 3), 30))

    @property
    def total(self) -> int:
        return self._sketch.total_weight

    @property
    def error(self) -> int:
        """The most by which a count is too low."""
        return self._sketch.get_upper_bound("") - self._sketch.get_lower_bound("")

    def add(self, texts: Text) -> None:
        texts = Text(texts.data, texts.flat)
        _, firsts, counts = distinct(texts)
        words = texts[firsts].packed()
        joined = words.data.tobytes().decode(_ANY_BYTES)
        starts = words.starts
        slices = map(slice, starts.tolist(), (starts + words.lengths).tolist())
        deque(map(self._sketch.update, map(joined.__getitem__, slices), counts.tolist()), maxlen=0)

    def top(self, count: int, min_count: int = 1) -> list[tuple[bytes, int]]:
        """The commonest first, and equally common ones in the order of their bytes."""
        rows = self._sketch.get_frequent_items(datasketches.frequent_items_error_type.NO_FALSE_NEGATIVES)
        ranked = ((-seen, word) for word, _, seen, _ in rows if seen >= min_count)
        return [(word.encode(_ANY_BYTES), -rank) for rank, word in heapq.nsmallest(count, ranked)]
