"""The commonest texts of a stream, in bounded memory."""

from __future__ import annotations

import heapq
from collections import deque

import datasketches

from easyinput.columns import Text
from easyinput.stats.summaries import distinct

# The sketch takes str alone, and this encoding has a character for every byte.
_ANY_BYTES = "latin-1"


class Frequent:
    """Counts of the commonest texts. They are exact up to `size` distinct texts, and then never too high."""

    def __init__(self, size: int) -> None:
        # The sketch's table has a power of two of slots, and is thinned out when three quarters full.
        log_slots = (size * 4 // 3).bit_length()
        self._sketch = datasketches.frequent_strings_sketch(min(max(log_slots, 3), 30))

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
        # An empty deque drains the maps in C, with no Python loop over the words.
        deque(map(self._sketch.update, map(joined.__getitem__, slices), counts.tolist()), maxlen=0)

    def top(self, count: int, min_count: int = 1) -> list[tuple[bytes, int]]:
        """Texts with their counts: the commonest first, and ties in the order of their bytes."""
        rows = self._sketch.get_frequent_items(datasketches.frequent_items_error_type.NO_FALSE_NEGATIVES)
        ranked = ((-seen, word) for word, _, seen, _ in rows if seen >= min_count)
        return [(word.encode(_ANY_BYTES), -rank) for rank, word in heapq.nsmallest(count, ranked)]
