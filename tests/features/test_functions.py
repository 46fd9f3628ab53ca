"""Built-in functions and expressions are computed twice, in NumPy and in TensorFlow, and must agree."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.elementwise import UNARY
from easyinput.decode.graph.backend import GraphBackend
from easyinput.features.functions import find_function
from tests.support import DECODERS, pipeline, read

COUNTS = np.arange(4097, dtype=np.float32)
FRACTIONS = np.linspace(-3, 3, 1201, dtype=np.float32)
EXTREMES = np.array([1e-30, -1e-30, 1e-8, 88, -88, 1e9, -1e9, 3e38], np.float32)


def in_both(name, values):
    function = find_function(name, "normalizer_fn")
    with np.errstate(all="ignore"):
        return function(CompiledBackend(), values), function(GraphBackend(), tf.constant(values)).numpy()


@pytest.mark.parametrize("name", ["signed_log1p", "tf.math.log1p", "tf.math.log", "tf.math.sqrt"])
def test_the_usual_normalizers_give_the_same_bits(name):
    np.testing.assert_array_equal(*in_both(name, np.concatenate([COUNTS, FRACTIONS, EXTREMES])))


@pytest.mark.parametrize("name", UNARY)
def test_every_function_refuses_the_same_numbers_and_agrees_on_the_others(name):
    ours, theirs = in_both(f"tf.math.{name}", np.concatenate([COUNTS[:300], FRACTIONS, EXTREMES]))
    is_finite = np.isfinite(theirs)
    np.testing.assert_array_equal(np.isfinite(ours), is_finite)
    np.testing.assert_array_max_ulp(ours[is_finite], theirs[is_finite], 1)


@settings(max_examples=200)
@given(st.lists(st.floats(-1, 1e300, allow_subnormal=False, exclude_min=True), min_size=1, max_size=40))
def test_the_log_kernels_are_within_the_last_bits_of_numpy(numbers):
    values = np.array(numbers)
    np.testing.assert_array_max_ulp(UNARY["log1p"](values), np.log1p(values), 2)
    positive = values[values > 0]
    np.testing.assert_array_max_ulp(UNARY["log"](positive), np.log(positive), 2)


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_logarithm_that_is_whole_is_not_rounded_down(tmp_path, decoder):
    feature = "Expr(x) expression: 'floor(log(x) / log(10))' feature_name: 'digits'"
    text = "".join(f"{10**power}\n" for power in range(13))
    pipe = pipeline(tmp_path, "x:DOUBLE", [feature], text, f"decoder: {decoder} batch_size: 13")
    assert read(pipe)["digits"] == list(range(13))


@pytest.mark.parametrize("odd_share", [0, 0.02, 0.5])
def test_counts_that_are_looked_up_get_the_value_that_is_computed(odd_share):
    random = np.random.default_rng(0)
    odd = random.choice(np.array([0.5, -0.5, -1, -2, 4095.5, 4096, 1e9, np.nan, np.inf], np.float32), 5000)
    values = np.where(random.random(5000) < odd_share, odd, random.choice(COUNTS[:4096], 5000))
    np.testing.assert_array_equal(*in_both("tf.math.log1p", values))
