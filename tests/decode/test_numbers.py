"""Numbers from text, against Python's own reading."""

import math
import random
import re
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from easyinput.kernels.numbers import DECIMAL_COMMA, NULL_WORDS, REFUSE_GROUPING
from tests.decode.both import run
from tests.support import DECODERS

pytestmark = pytest.mark.parametrize("decoder", DECODERS)

MISSING, BAD = "missing", "bad"
DTYPES = ("bool", "int32", "int64", "float32", "float64")
FLAGS = (0, NULL_WORDS | DECIMAL_COMMA | REFUSE_GROUPING)
EDGES = [
    *(str(sign * 2**bits + step) for sign in (1, -1) for bits in (31, 32, 53, 63, 64) for step in (-1, 0, 1)),
    *re.split(
        r"\s+",
        """0 -0 +0 -0.0 0e999999999999 00012 1. .5 . - + -. e5 1e 1e+ 1e5.0 1.2.3 --1 +-1 1- 0x10 1_000 1f 1d5
        260.0 2.5 26e1 2600e-1 1e18 1e19 9.223372036854775807e18 9.223372036854775808e18 1e-400 1e400
        1e99999999999999999999 1e-99999999999999999999 1e0000000000000000000002 1e22 1e23
        8.41e21 123456789e-22
        1.7976931348623157e308 1.7976931348623158e308 1.7976931348623159e308 2.2250738585072014e-308
        4.9e-324 2e-324 1e-310 1e-40 1.4e-45 1.17549435e-38 3.4028235e38 3.4028236e38 -3.4028236e38
        inf -Infinity NaN -nan null NULL \\N na N/A None nil true FALSE Yes no y on
        1,5 ,5 1,000 1.000 12.345 -999.999 0.125 1234.567 1.000e0 1.000,5 ١٢ １""",
    ),
    *("", " ", " 1 ", "\t1.5\r", "1 2", "- 1", " null ", " yes ", "1\0", "\0", "1\n", "\n1\n1"),
    *("0" * 400 + "7", "0." + "0" * 400 + "7e401", "7" + "0" * 400 + "e-400", "1" * 400, "0." + "3" * 400),
]


def _parse(ops, text, dtype, flags):
    parsed = ops.parse(text, dtype, flags)
    return parsed.values, parsed.missing, parsed.bad


def _expected(raw, dtype, flags):
    text = raw.strip().lower().decode("latin-1")
    if not raw or (flags & NULL_WORDS and text in ("", "null", "\\n", "na", "n/a", "nan", "none")):
        return MISSING
    if dtype == "bool" and text in ("true", "yes", "false", "no"):
        return text in ("true", "yes")
    if flags & REFUSE_GROUPING and re.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}", text):
        return BAD
    text = text.replace(",", ".") if flags & DECIMAL_COMMA else text
    if not (match := re.fullmatch(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:e([+-]?\d+))?", text, re.ASCII)):
        return BAD
    if dtype.startswith("float"):
        with np.errstate(over="ignore"):
            value = float(np.dtype(dtype).type(float(text)))
        return value if math.isfinite(value) else BAD
    exact = Decimal(f"{match[1]}e{max(-9999, min(int(match[2] or 0), 9999))}")
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return int(exact) if low <= exact <= high and exact == int(exact) else BAD


def _check(decoder, texts, dtype, flags):
    for text, value, missing, bad in zip(texts, *run(decoder, _parse, [texts], dtype, flags), strict=True):
        got, expected = MISSING if missing else BAD if bad else value, _expected(text, dtype, flags)
        assert not value or not (missing or bad), text
        # TensorFlow sets the processor to take denormal numbers as zero.
        if isinstance(expected, float) and abs(expected) < np.finfo(dtype).tiny and got == 0:
            continue
        assert got == expected, (text, dtype, flags)


@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_limits_and_odd_spellings_read_as_in_python(decoder, dtype, flags):
    _check(decoder, [text.encode() for text in EDGES] + [b"\xff", b"1\xb9", b"\xca\xca\xca"], dtype, flags)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_numbers_of_every_length_round_as_in_python(decoder, dtype):
    draw, texts = random.Random(0), []
    for _ in range(4000):
        digits = "".join(draw.choices("0123456789", k=draw.choice([draw.randint(1, 9), draw.randint(1, 40)])))
        point = draw.randint(0, len(digits))
        mantissa = draw.choice([digits, f"{digits[:point]}.{digits[point:]}"])
        exponent = draw.choice(["", "", f"e{draw.randint(-30, 30)}", f"E{draw.randint(-340, 310):+}"])
        texts.append(f"{draw.choice(['', '-', '+'])}{mantissa}{exponent}".encode())
    _check(decoder, texts, dtype, 0)


@given(texts=st.lists(st.text("0019.,-+eE n/a:", max_size=10).map(str.encode), max_size=40))
def test_near_numbers_are_judged_as_in_python(decoder, texts):
    for dtype in ("int32", "float64"):
        for flags in FLAGS:
            _check(decoder, texts, dtype, flags)


def _format(ops, numbers, precision):
    return ops.format(numbers, precision)


def test_integers_are_written_in_decimal(decoder):
    numbers = [0, -1, 9, 10, -(2**63), 2**63 - 1, *(10**power for power in range(19))]
    assert run(decoder, _format, [np.array(numbers)], -1) == [[b"%d" % number for number in numbers]]


@pytest.mark.parametrize("precision", [0, 2, 30])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floats_are_written_as_printf_does(decoder, dtype, precision):
    numbers = np.array([0.0, -0.0, 0.5, 1.5, 2.5, 0.125, 0.1, -1e-9, 2.675, 1e15, -3e38], dtype)
    expected = [b"%.*f" % (precision, number) for number in numbers.tolist()]
    assert run(decoder, _format, [numbers], precision) == [expected]
