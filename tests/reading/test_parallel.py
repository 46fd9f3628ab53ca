import weakref

import numpy as np
import pytest

from easyinput.reading.parallel import InTurn, Pool

pytestmark = pytest.mark.one_release


@pytest.mark.parametrize(("size", "expected"), [(0, 8), (1000, 8), (16 << 20, 4), (1 << 30, 3)])
def test_fewer_tasks_are_kept_under_way_the_larger_their_results(size, expected):
    asked = []
    tasks = (asked.append(n) or (lambda n=n: n) for n in range(30))
    with Pool(2) as pool:
        seen = [(n, len(asked) - n) for n in pool.in_order(tasks, 8, lambda _: size)]
    assert [n for n, _ in seen] == list(range(30))
    assert {ahead for _, ahead in seen[8:20]} == {expected}


def test_what_the_items_were_made_from_is_freed_with_the_last_one():
    def sums(whole):
        yield from map(float, whole)

    source = np.arange(2)
    watcher = weakref.ref(source)
    items = InTurn(sums(source), 2)
    del source
    first, last = items.ticket(), items.ticket()
    assert first.redeem() == 0 and watcher() is not None
    assert last.redeem() == 1 and watcher() is None
