from itertools import pairwise

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from easyinput.columns import Text
from easyinput.decode.compiled import CompiledBackend

pytestmark = pytest.mark.one_release

PIECES = st.sampled_from([b"|", b"||", b"a", b"item", b"x" * 63, b"|a" * 40, b"|" * 70])


def lists_of(texts, separator, keep_empty):
    lists = CompiledBackend().split(Text.of(texts), separator, keep_empty)
    items = lists.values.tolist()
    return [items[start:stop] for start, stop in pairwise(lists.splits[0])]


@pytest.mark.parametrize("separator", ["|", "||"])
@pytest.mark.parametrize("keep_empty", [True, False])
@given(st.lists(st.lists(PIECES, max_size=6).map(b"".join)))
@example([b"a|" * 2047 + end for end in (b"", b"a", b"a|", b"aa|", b"|" * 4098, b"x" * 9000 + b"|")])
@example([b"", b"", b"a|b", b"", b"|", b""])
@example([b"|" * 5000 if n == 3 else b"long enough" for n in range(100)])
def test_texts_are_split_as_python_splits_them(separator, keep_empty, texts):
    expected = [
        [item for item in text.split(separator.encode()) if item or (keep_empty and text)] for text in texts
    ]
    assert lists_of(texts, separator, keep_empty) == expected


@pytest.mark.parametrize("separator", [":", "::"])
@given(st.lists(st.text(":a\0", max_size=20).map(str.encode)))
@example([b"x" * before + b":" + b"y" * after for before in range(19) for after in range(19)])
def test_texts_are_cut_at_their_last_separator(separator, texts):
    parts = [text.rpartition(separator.encode()) for text in texts]
    before, after = CompiledBackend().cut_at_last(Text.of(texts), separator)
    expected = [(head, tail) if mark else (tail, b"") for head, mark, tail in parts]
    assert list(zip(before.tolist(), after.tolist(), strict=True)) == expected
