"""The hash table of a vocabulary that outgrows the cache."""

import numpy as np
import pytest

from easyinput.columns import Text
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.vocabulary import Vocabulary
from easyinput.kernels import joins

pytestmark = pytest.mark.one_release


def test_many_words_are_found_at_their_first_positions():
    words = [b"w" * (at % 40) + b"%d" % (at % 9000) for at in range(20_000)] + [b""] + [b"again"] * 50_000
    firsts = {word: at for at, word in reversed(list(enumerate(words)))}
    texts = [*words[:20_002], *(word + b"0" for word in words[:9000])]
    found = CompiledBackend().look_up(Text.of(texts), Vocabulary(Text.of(words)))
    assert found.tolist() == [firsts.get(text, len(words)) for text in texts]


def test_words_whose_hashes_share_their_tag_are_told_apart():
    words = Text.of([b"a", b"b"])
    slots = np.full((3, 2), -1, np.int64)
    joins.index_texts(words.data, words.spans, slots)
    # The slot of "a" keeps its tag, and gets the other word.
    slots[slots[:, 1] == words.spans[0], 1] = words.spans[1]
    found = np.empty(2, np.int64)
    joins.find_texts(words.data, words.spans, words.data, slots, 9, np.empty(joins.TILE, np.uint64), found)
    assert found.tolist() == [9, 1]
