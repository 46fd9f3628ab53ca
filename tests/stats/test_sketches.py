from collections import Counter

import numpy as np
import pytest

from easyinput.columns import Text
from easyinput.stats.frequent import Frequent
from easyinput.stats.quantiles import Quantiles

pytestmark = pytest.mark.one_release

NUMBERS = np.random.default_rng(0).lognormal(2, 2, 300_001)


@pytest.mark.parametrize("numbers", [NUMBERS, np.sort(NUMBERS), np.floor(NUMBERS)])
@pytest.mark.parametrize("blocks", [1, 700])
def test_ranks_stay_within_the_bound_in_little_memory(numbers, blocks):
    summary = Quantiles(capacity=1024)
    for block in np.array_split(numbers, blocks):
        summary.add(block)
    values, weights = summary.sample()
    doublings = np.ceil(np.log2(len(numbers) / 1024))
    assert (values[0], values[-1], weights.sum()) == (numbers.min(), numbers.max(), len(numbers))
    assert len(values) < 1024 * (doublings + 1)
    estimated = np.cumsum(weights)[np.searchsorted(values, values, "right") - 1]
    exact = np.searchsorted(np.sort(numbers), values, "right")
    assert np.abs(estimated - exact).max() <= len(numbers) * doublings / 1024


def test_counts_past_the_room_are_never_too_high_and_repeat():
    words = [b"\xff%d" % number for number in np.random.default_rng(0).zipf(1.2, 60_000)]
    exact, runs = Counter(words), []
    for _ in range(2):
        summary = Frequent(500)
        for start in range(0, len(words), 7000):
            summary.add(Text.of(words[start : start + 7000]))
        runs.append(dict(summary.top(10**6)))
    assert runs[0] == runs[1] and len(runs[0]) < 1024 < len(exact)
    assert 0 < summary.error < 3.5 * len(words) / 1024
    assert all(0 <= count - runs[0].get(word, 0) <= summary.error for word, count in exact.items())
    assert [*runs[0]][:5] == [word for word, _ in exact.most_common(5)]
