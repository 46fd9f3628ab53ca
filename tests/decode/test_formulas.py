"""Derived fields against plain Python, on both backends."""

import math
import operator
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from easyinput.columns import Column, Text
from easyinput.config.iso_times import seconds_of
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.formulas import Evaluator
from easyinput.decode.source import NamedSource, Raw, RecordsInMemory
from easyinput.features.targets import KeptField
from easyinput.reading.decoder import Decoder
from easyinput.reading.plan import Plan
from tests.support import pipeline, plain

FIELDS = "a:INT64 b:INT64 x:DOUBLE s:STRING t:STRING"
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
EDGES = [0, 1, -1, 2, -2, 7, 10, 2**31, 3037000500, 2**53, 2**53 + 1, 2**62, 2**63 - 1, -(2**63), 1 - 2**63]
INTEGERS = st.sampled_from(EDGES) | st.integers(-(2**63), 2**63 - 1) | st.integers(-100, 100)
FLOATS = st.sampled_from([0.0, 0.1, -1.5, 2.0**53, 2.0**63, -(2.0**63), 1e300]) | st.floats(
    -1e6, 1e6, width=32
).filter(lambda value: abs(value) > 1e-30)
TEXTS = st.sampled_from(["", "de", "d", "den", "fr", "it's", "é", "7"])
ROWS = st.lists(st.tuples(INTEGERS, INTEGERS, FLOATS, TEXTS, TEXTS), min_size=1, max_size=20)


def fingerprint(value):
    return int(tf.strings.to_hash_bucket_fast(str(value), 2**63 - 1))


# Each formula with its meaning, where that is not what Python makes of the same text.
FORMULAS = dict.fromkeys(
    [
        *(
            "a + b",
            "a - b",
            "a * b",
            "-a",
            "abs(a)",
            "a // b",
            "a % b",
            "a // 7",
            "a % -10",
            "a // -1",
            "a ** 3",
        ),
        *(
            "a + 1",
            "a * 2",
            "a % 1000 * 1000 + b % 7",
            "min(a, b, 3)",
            "max(a, x)",
            "a % 10 ** 6",
            "7",
            "1.5",
        ),
        *("a < b", "a == b", "a != x", "a < x", "x <= a", "a == 9007199254740992.0", "0 <= a < b"),
        *("x + a", "x * x", "x / b", "x // 0.25", "x % 3", "floor(x)", "ceil(x / 3)", "(a > 0) + (b > 0)"),
        *("s == 'de'", "'de' != s", "s == t", "s == ''", "s in ('de', \"it's\", t)", "s not in ('é', 'fr')"),
        *("a in (1, -1, 9007199254740993)", f"a in ({', '.join(map(str, [*range(-9, 9), 2**62]))})"),
        *("x in (0.1, a)", "b != 0 and a % b == 0", "b == 0 or x / b > 1", "not a"),
    ]
) | {
    "where(b, a // b, -1)": "a // b if b else -1",
    "where(a > b, s, 'none')": "s if a > b else 'none'",
    "where(1, a, 0.5)": "float(a)",
    "where(0, s, 'k') == t": "t == 'k'",
    "clip(a, -5, b)": "min(max(a, -5), b)",
    "div_no_nan(x, b)": "x / b if b else 0.0",
    "a % b == 0 and b != 0": "b != 0 and a % b == 0",
    "is_missing(s)": "s == ''",
    "hash(a)": "fingerprint(a)",
    "hash(s) % 10": "fingerprint(s) % 10",
    "hash(a // 10)": "fingerprint(a // 10)",
    "max(a, x)": "max(float(a), x)",
}
BAD = "a bad row"


def in_python(text, row):
    names = dict(zip("abxst", row, strict=True), floor=math.floor, ceil=math.ceil, fingerprint=fingerprint)
    try:
        value = eval(FORMULAS[text] or text, names)  # noqa: S307
    except (ZeroDivisionError, OverflowError):
        return BAD
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**63 else BAD
    return BAD if isinstance(value, float) and not math.isfinite(value) else value


def derived_options(formulas):
    quoted = (text.replace('"', '\\"') for text in formulas)
    return " ".join(
        f'derived_fields {{ name: "d{at}" expression: "{text}" }}' for at, text in enumerate(quoted)
    )


def source_of(names, rows):
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return NamedSource({name: Raw(Column(_array(values))) for name, values in columns})


def _array(values):
    return Text.of([each.encode() for each in values]) if isinstance(values[0], str) else np.array(values)


def decoders(folder, fields, formulas, options=""):
    """For each formula, a compiled and a graph decoder of that field alone."""
    rules = pipeline(folder, fields, [], "", derived_options(formulas) + options).schema.rules
    plans = [Plan([KeptField(f"d{at}")], rules, encoded=False) for at in range(len(formulas))]
    return {
        text: [Decoder(plan), Decoder(plan, use_graph=True)]
        for text, plan in zip(formulas, plans, strict=True)
    }


def outcomes(decoder, names, rows):
    decoded = decoder(RecordsInMemory(source_of(names, rows), len(rows), "a row"))
    [column] = decoded.block.columns.values()
    values = dict(zip(decoded.record_of_row.tolist(), plain(column.values), strict=True))
    assert len(values) + len(decoded.bad_rows) == len(rows)
    return [values.get(at, BAD) for at in range(len(rows))]


@pytest.fixture(scope="module")
def by_formula(tmp_path_factory):
    return decoders(tmp_path_factory.mktemp("formulas"), FIELDS, list(FORMULAS))


def _assert_as_in_python(by_formula, rows):
    for text, both in by_formula.items():
        expected = [in_python(text, row) for row in rows]
        for decoder in both:
            assert outcomes(decoder, "abxst", rows) == expected, text


def test_the_edges_of_int64_give_the_exact_value_or_a_bad_row(by_formula):
    rows = [(a, b, float(b), "de", "d") for a in EDGES for b in EDGES]
    _assert_as_in_python(by_formula, rows)


@settings(max_examples=20)
@given(ROWS)
def test_both_backends_give_what_python_gives(by_formula, rows):
    _assert_as_in_python(by_formula, rows)


PARTS = {
    "hour": operator.attrgetter("hour"),
    "weekday": datetime.weekday,
    "day": operator.attrgetter("day"),
    "month": operator.attrgetter("month"),
}
YEARS = [2, 4, 100, 1600, 1899, 1900, 1968, 1969, 1970, 1972, 2000, 2024, 2026, 2038, 2100, 2400, 9998]
MONTH_STARTS = [datetime(year, month, 1, tzinfo=timezone.utc) for year in YEARS for month in range(1, 13)]
NEAR_MONTH_STARTS = [
    start + timedelta(seconds=gap) for start in MONTH_STARTS for gap in (-86401, -1, 0, 3599, 3600)
]
ZONES = [timezone(timedelta(minutes=minutes)) for minutes in (0, 60, -300, 345, -570, 840, -1439)]
ISO_FIELD = ' input_fields { input_name: "iso" iso_time: true }'


def seconds(time):
    return (time - EPOCH) // timedelta(seconds=1)


@pytest.fixture(scope="module")
def by_time_part(tmp_path_factory):
    formulas = [f"{part}({time})" for part in PARTS for time in ("ts", "iso", "fraction", "time(text)")]
    return decoders(
        tmp_path_factory.mktemp("times"), "ts:INT64 fraction:DOUBLE text:STRING", formulas, ISO_FIELD
    )


def _time_rows(times):
    texts = [time.astimezone(ZONES[at % len(ZONES)]).isoformat() for at, time in enumerate(times)]
    return [
        (seconds(time), seconds(time) + 0.75, text, text) for time, text in zip(times, texts, strict=True)
    ]


def _assert_parts(by_time_part, times):
    rows = _time_rows(times)
    assert [seconds_of(text) for *_, text in rows] == [seconds(time) for time in times]
    for text, both in by_time_part.items():
        expected = list(map(PARTS[text.partition("(")[0]], times))
        for decoder in both:
            assert outcomes(decoder, ["ts", "fraction", "text", "iso"], rows) == expected, text


def test_the_parts_of_a_time_are_right_at_the_edges_of_days_months_and_years(by_time_part):
    _assert_parts(by_time_part, NEAR_MONTH_STARTS)


@settings(max_examples=10)
@given(
    st.lists(
        st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1), timezones=st.just(timezone.utc)), min_size=1
    )
)
def test_the_parts_of_any_time_are_those_of_utc(by_time_part, times):
    _assert_parts(by_time_part, times)


def test_milliseconds_are_no_time(by_time_part):
    for decoder in by_time_part["hour(ts)"]:
        assert outcomes(decoder, ["ts"], [(1767274200000,), (1767274200,), (-(2**63),)]) == [BAD, 13, BAD]


def test_an_export_derives_what_python_does(tmp_path):
    times = NEAR_MONTH_STARTS[::7]
    formulas = [*list(FORMULAS)[::3], "hour(iso)", "weekday(ts)", "day(iso)", "month(ts)"]
    features = [f"PassThrough(d{at})" for at in range(len(formulas))]
    pipe = pipeline(tmp_path, f"{FIELDS} ts:INT64", features, None, derived_options(formulas) + ISO_FIELD)
    pipe.export(tmp_path / "export")
    serve = tf.saved_model.load(str(tmp_path / "export")).signatures["serving_default"]
    random = np.random.default_rng(0)
    rows = [
        (int(a), int(b), float(x), s, "de")
        for a, b, x, s in zip(
            random.integers(-(2**21) + 1, 2**21, len(times)),
            random.integers(1, 2**41, len(times)) * random.choice([-1, 1], len(times)),
            random.normal(0, 1000, len(times)),
            random.choice(["de", "", "é", "it's"], len(times)),
            strict=True,
        )
    ]
    types = [tf.int64, tf.int64, tf.float64, tf.string, tf.string]
    request = {
        name: tf.constant(v, kind)
        for name, v, kind in zip("abxst", zip(*rows, strict=True), types, strict=True)
    }
    ts, _, _, iso = zip(*_time_rows(times), strict=True)
    request |= {"ts": tf.constant(ts, tf.int64), "iso": tf.constant(iso)}
    served = serve(**request)
    for at, text in enumerate(formulas):
        if text in FORMULAS:
            expected = [in_python(text, row) for row in rows]
        else:
            expected = list(map(PARTS[text.partition("(")[0]], times))
        assert plain(served[f"d{at}"]) == expected, text
    with pytest.raises(
        tf.errors.InvalidArgumentError, match="does not fit a 64-bit integer for a = 4611686018427387904"
    ):
        serve(**request | {"a": tf.fill([len(times)], np.int64(2**62))})


def test_rounded_functions_agree_on_both_backends(tmp_path):
    rows = [(value,) for value in [*np.random.default_rng(0).normal(0, 50, 500), 1e9, 1e15, math.pi, 0.0]]
    functions = {"sin(x)": math.sin, "cos(x)": math.cos, "log1p(abs(x))": lambda x: math.log1p(abs(x))}
    for text, both in decoders(tmp_path, "x:DOUBLE", list(functions)).items():
        for decoder in both:
            assert outcomes(decoder, "x", rows) == pytest.approx(
                [functions[text](x) for (x,) in rows], rel=1e-13, abs=0
            )


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("day >= 2 and n > 0", [False, True, True]),
        ("n > 0 and late", [False, False, True]),
        ("day == 1 or n > 0", [True, True, True]),
        ("not (day == 1 or is_missing(n))", [False, True, True]),
        ("where(day == 2, hash(n) % 2, 0)", [False, True, False]),
        ("day + n < 0", [True, True, True]),
    ],
)
def test_a_condition_on_some_fields_rules_out_only_what_no_other_field_can_save(
    tmp_path, condition, expected
):
    options = f'derived_fields {{ name: "late" expression: "day > 2" }} filter: "{condition}"'
    schema = pipeline(tmp_path, "day:INT64 n:INT64", [], "", options).schema
    reader = FieldReader(CompiledBackend(), source_of(["day"], [(1,), (2,), (3,)]), schema.rules)
    assert Evaluator(reader, known=["day"]).may_hold(*schema.filters("train")).tolist() == expected
