"""Expressions against Python's own evaluation of the same text."""

import itertools
import math

import pytest

from tests.support import DECODERS, pipeline, read, serve, write_config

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


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_power_costs_a_large_integer_none_of_its_digits(tmp_path, decoder):
    microseconds = 1_700_000_000_999_999
    expected = {
        "t % 10 ** 6": 999_999,
        "t % 10 ** k": 999_999,
        "t % 2 ** 20": microseconds % 2**20,
        "floor(t / 10 ** 6)": 1_700_000_000,
        "t + 10 ** k > t + 999999": True,
        "n ** 2": 16_777_217**2,
        "k ** 7": 6**7,
    }
    features = [f'Expr(t,k,n) feature_name: "f{at}" expression: "{f}"' for at, f in enumerate(expected)]
    row = f"{microseconds},6,16777217\n"
    got = read(pipeline(tmp_path, "t:INT64 k:INT64 n:INT64", features, row, f"decoder: {decoder}"))
    assert {formula: got[f"f{at}"][0] for at, formula in enumerate(expected)} == expected


def test_subnormal_numbers_are_0_in_training_as_on_a_server(tmp_path):
    fields = "single:FLOAT double:DOUBLE text:STRING x:DOUBLE"
    formulas = ["single > 0", "double > 0", "text > 0", "exp(x) > 0", "2 ** (x - 320) > 0", "x < 0"]
    features = [
        f'Expr(single,double,text,x) feature_name: "f{at}" expression: "{f}"' for at, f in enumerate(formulas)
    ]
    expected = {f"f{at}": [formula == "x < 0"] for at, formula in enumerate(formulas)}
    assert read(pipeline(tmp_path, fields, features, "1e-40,1e-310,1e-310,-709\n")) == expected
    request = {"single": [1e-40], "double": [1e-310], "text": ["1e-310"], "x": [-709.0]}
    served = serve(write_config(tmp_path, fields, features), request)
    assert {key: served[key] for key in expected} == expected


def test_only_the_rows_without_a_finite_result_are_lost(tmp_path):
    features = ['Expr(a,b) expression: "where(a > 0, log(a), 0) + 6 % b"']
    pipe = pipeline(tmp_path, "a:INT64 b:INT64", features, "1,4\n1,0\n-1,5\n", "ignore_error: true")
    assert read(pipe) == {"a": [2.0, 1.0]}
