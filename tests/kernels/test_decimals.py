import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from easyinput.decode.compiled import CompiledBackend

EDGES = [sign * (10**power + step) for sign in (1, -1) for power in range(19) for step in (-1, 0)]


def formatted(numbers):
    return CompiledBackend().format(np.array(numbers, np.int64)).tolist()


@given(st.lists(st.integers(-(2**63), 2**63 - 1)))
@example(EDGES)
@example([-(2**63)] * 3)
def test_integers_are_written_as_python_writes_them(numbers):
    assert formatted(numbers) == [b"%d" % number for number in numbers]


def test_every_group_of_four_digits_is_right_in_every_place():
    numbers = [group * 10**shift for shift in (0, 4, 8, 12) for group in range(10_000)]
    assert formatted(numbers) == [b"%d" % number for number in numbers]
