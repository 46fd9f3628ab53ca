"""Expressions against Python's own evaluation of the same text."""

import itertools
import math

import pytest

from tests.support import pipeline, read

_FUNCTIONS = {name: getattr(math, name) for name in ("log", "log1p", "exp", "sqrt", "floor", "ceil")} | {
    "clip": lambda value, low, high: min(max(value, low), high),
    "where": lambda condition, chosen, other: chosen if condition else other,
    "div_no_nan": lambda left, right: left / right if right else 0,
}


def _check(tmp_path, fields, rows, formulas):
    names = [field.split(":")[0] for field in fields.split()]
    features = [
        f'Expr({",".join(names)}) feature_name: "f{at}" expression: "{f}"' for at, f in enumerate(formulas)
    ]
    got = read(pipeline(tmp_path, fields, features, "".join(",".join(map(str, row)) + "\n" for row in rows)))
    for at, formula in enumerate(formulas):
        expected = [eval(formula, dict(_FUNCTIONS, **dict(zip(names, row, strict=True)))) for row in rows]  # noqa: S307
        assert got[f"f{at}"] == pytest.approx(expected, rel=1e-12), formula


def test_formulas_mean_what_they_do_in_python(tmp_path):
    formulas = [
        *(
            "a + b * x - 1",
            "a - b - x",
            "a / b / 2",
            "-a ** 2",
            "2 ** -b",
            "2 ** b ** 2",
            "(a + 1) * -x",
            "7",
        ),
        *(
            "a % b",
            "x % b",
            "a % 2.5",
            "a % -1",
            "floor(x) + ceil(x)",
            "abs(a) * sqrt(abs(x))",
            "exp(x) + 1e-3",
        ),
        *("log(abs(b)) - log1p(abs(x))", "min(a, b, x) + max(a, x)", "clip(x, -1, a)", "div_no_nan(x, a)"),
        *(
            "where(a > b, a, x)",
            "where(a, 1, 2)",
            "(a > 0) + (b > 0)",
            "a < b < x",
            "a == x",
            "a != b",
            "a >= x",
        ),
        *("a > 0 and b > 0 or x <= 0", "not a > 0 and b > 0", "not a"),
    ]
    rows = list(itertools.product([-7, 0, 2], [-3, 1, 2], [-1.5, 0.0, 2.0, 2.25]))
    _check(tmp_path, "a:INT32 b:INT64 x:DOUBLE", rows, formulas)


@pytest.mark.parametrize("kind", ["INT64", "STRING"])
def test_integers_beyond_float64_compare_exactly_and_never_wrap(tmp_path, kind):
    formulas = ["a == b", "a < b", "a - b == 1", "a % 10", "a % b", "a * b", "a + b > 0", "abs(a) > 0", "-a"]
    values = [2**53, 2**53 + 1, 2**63 - 1, -(2**63), -1, 5]
    _check(tmp_path, f"a:{kind} b:{kind}", list(itertools.product(values, values)), formulas)


def test_only_the_rows_without_a_finite_result_are_lost(tmp_path):
    features = ['Expr(a,b) expression: "where(a > 0, log(a), 0) + 6 % b"']
    pipe = pipeline(tmp_path, "a:INT64 b:INT64", features, "1,4\n1,0\n-1,5\n", "ignore_error: true")
    assert read(pipe) == {"a": [2.0, 1.0]}
