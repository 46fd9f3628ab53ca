"""A join as of a time compares the fractions of seconds, in every form that a time can have."""

import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import easyinput
from easyinput.cli import main
from easyinput.errors import ConfigError, DataError
from tests.events.logs import prepared
from tests.joins.market import table
from tests.serving.loading import loaded_once
from tests.support import DECODERS, flatten, read, write_config, write_file

START = 1_700_000_000
DIGITS = {"ms": 3, "us": 6, "ns": 9}
PARQUET = "input_type: ParquetInput"


def moments(unit, start=START):
    """In nanoseconds: a table's entries, and rows a tick before, at and after the second and the third."""
    tick = 10 ** (9 - DIGITS[unit])
    entries = [start * 10**9 + offset for offset in (0, 300_000_000 + tick, 10**9)]
    return entries, [entry + step * tick for entry in entries[1:] for step in (-1, 0, 1)]


PRICES = [1, 2, 2, 2, 3, 3]


def column(times, form):
    if form in DIGITS:
        return pa.array([time // 10 ** (9 - DIGITS[form]) for time in times], pa.timestamp(form, "UTC"))
    if form == "decimal":
        return [
            f"{'-' * (time < 0)}{abs(time) // 10**9}.{abs(time) % 10**9:09}".rstrip("0") for time in times
        ]
    epoch = datetime.datetime(1970, 1, 1, 9)
    seconds = [(epoch + datetime.timedelta(seconds=time // 10**9)).isoformat() for time in times]
    return [f"{second}.{time % 10**9:09}+09:00" for second, time in zip(seconds, times, strict=True)]


def declared(name, kind):
    option = "iso_time: true" if kind == "iso" else f"input_type: {kind}"
    return f'input_fields {{ input_name: "{name}" {option} }}'


def join(folder, entries, form, kind="INT64", key="item"):
    columns = {"item": ["a"] * 3, "since": column(entries, form)[::-1], "price": [3.0, 2.0, 1.0]}
    write_file(folder / "prices", {"parquet": columns})
    block = table("item:STRING price:FLOAT", f"{PARQUET} {declared('since', kind)}")
    return f'joins {{ path: "prices" key: "{key}" table_key: "item" time: "ts" table_time: "since" {block} }}'


def config(folder, rows, form, options, kind="INT64", features=("Raw(price)",)):
    data = {"parquet": {"y": [1] * len(rows), "item": ["a"] * len(rows), "ts": column(rows, form)}}
    return write_config(folder, "y:INT64 item:STRING", features, data, f"{declared('ts', kind)} {options}")


def prices(path, mode="eval"):
    return read(easyinput.Pipeline.from_file(path), mode)["price"]


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize(
    ("unit", "of_rows", "of_table", "start"),
    [
        ("ms", "ms INT64", "ms INT64", START),
        ("us", "us INT32", "ns STRING", START),
        ("ns", "ns INT64", "ns INT64", START),
        ("ns", "iso iso", "ns INT64", START),
        ("ns", "decimal INT64", "iso iso", START),
        ("ns", "ns INT64", "decimal INT64", -1),
        ("ms", "ms INT64", "iso iso", -2),
        ("us", "us INT64", "us INT64", 200_000_000_000),
        ("us", "ns DOUBLE", "iso iso", START),
        ("us", "iso iso", "decimal DOUBLE", START),
        ("us", "us INT64", "ns DOUBLE", START),
    ],
)
def test_a_row_gets_no_entry_from_later_in_its_second(tmp_path, decoder, unit, of_rows, of_table, start):
    entries, rows = moments(unit, start)
    form, kind = of_rows.split()
    options = f"{join(tmp_path, entries, *of_table.split())} decoder: {decoder}"
    assert prices(config(tmp_path, rows, form, options, kind)) == PRICES


@pytest.mark.parametrize("kind", ["INT64", "DOUBLE"])
def test_a_row_is_never_rounded_up_to_an_entry(tmp_path, kind):
    entries, _ = moments("ms")
    rows = [entry - 1 for entry in entries]
    assert prices(config(tmp_path, rows, "ns", join(tmp_path, entries, "ms"), kind)) == [0, 1, 2]


@pytest.mark.parametrize(("of_rows", "of_table"), [("DOUBLE", "INT64"), ("INT64", "DOUBLE")])
def test_a_double_is_refused_for_a_table_with_nanoseconds(tmp_path, of_rows, of_table):
    entries, rows = moments("ns")
    with pytest.raises(ConfigError, match=r"cannot hold the table's nanoseconds.* Declare it INT64"):
        prices(config(tmp_path, rows, "ns", join(tmp_path, entries, "ns", of_table), of_rows))


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("unit", ["ms", "ns"])
def test_all_else_gets_whole_seconds(tmp_path, decoder, unit):
    entries, rows = moments(unit)
    options = f"""{join(tmp_path, entries, unit)} decoder: {decoder}
        derived_fields {{ name: "second" expression: "ts - {START}" }}"""
    features = ["Raw(second)", "Id(ts) hash_bucket_size: 9", "Raw(price)"]
    found = read(easyinput.Pipeline.from_file(config(tmp_path, rows, unit, options, features=features)))
    assert found["second"] == [0, 0, 0, 0, 1, 1]
    assert found["ts"] == [str(START + second) for second in (0, 0, 0, 0, 1, 1)]


@pytest.mark.parametrize("decoder", DECODERS)
def test_cells_that_are_missing_or_no_plain_decimals(tmp_path, decoder):
    options = f"{join(tmp_path, moments('ms')[0], 'ms')} decoder: {decoder}"

    def of_cells(*cells):
        rows = b"".join(b"a,%s\n" % cell for cell in cells)
        return prices(write_config(tmp_path, "item:STRING ts:INT64", ["Raw(price)"], rows, options))

    assert of_cells(b"", b"1.7e9", b" 1700000000.301 ", b"1700000000.30099999999") == [0, 1, 2, 1]
    for cell in (b"1700000000.5x", b"x.5", b"1.70000000055e9", b"1.5\xff"):
        with pytest.raises(DataError, match='data:2: field "ts"'):
            of_cells(b"1700000000", cell)


JSON = "input_type: JSONInput"
JSON_FORMS = {
    "plain": lambda key, time: f'"{key}": {time}',
    "exponent": lambda key, time: f'"{key}":{Decimal(time):E}',
    "escaped key": lambda key, time: f'"\\u{ord(key[0]):04x}{key[1:]}": {time}',
    "list": lambda key, time: f'"{key}": [{time}]',
    "some text": lambda key, time: f'"{key}": "{time}"' if time.endswith("2") else f'"{key}": {time}',
}


def json_numbers(times):
    return [time.rstrip(".") for time in column(times, "decimal")]


@pytest.mark.one_release
@pytest.mark.parametrize("kind", ["INT64", "STRING"])
@pytest.mark.parametrize("form", JSON_FORMS)
def test_a_json_number_keeps_its_nanoseconds(tmp_path, form, kind):
    entries, rows = moments("ns")
    member = JSON_FORMS[form]
    lines = [
        f'{{"item": "a", {member("since", time)}, "price": {price}}}\n'
        for price, time in enumerate(json_numbers(entries), 1)
    ]
    write_file(tmp_path / "prices", "".join(lines))
    block = table(f"item:STRING since:{kind} price:FLOAT", JSON)
    options = f'{JSON} joins {{ path: "prices" key: "item" time: "ts" table_time: "since" {block} }}'
    data = "".join(f'{{"item": "a", {member("ts", time)}}}\n' for time in json_numbers(rows))
    data += '{"item": "a", "ts": null}'
    path = write_config(tmp_path, "item:STRING ts:INT64", ["Raw(price)"], data, options)
    assert prices(path) == [*PRICES, 0]


@pytest.mark.one_release
@pytest.mark.parametrize("other", ["", "other.ts:STRING"])
def test_a_nested_json_time_leaves_other_keys_of_its_name_alone(tmp_path, monkeypatch, other):
    entries, rows = moments("ns")
    values = ['"7"'] * 5 + ["7.0"]
    data = "".join(
        f'{{"item": "a", "at": {{"ts": {time}}}, "other": {{"ts": {value}}}}}\n'
        for time, value in zip(json_numbers(rows), values, strict=True)
    )
    options = f"{JSON} {join(tmp_path, entries, 'ns')}".replace('"ts"', '"at.ts"')
    features = ["Raw(price)", 'PassThrough(other.ts) feature_name: "other"'][: 1 + bool(other)]
    path = write_config(tmp_path, f"item:STRING at.ts:INT64 {other}", features, data, options)
    if not other:
        # Arrow must read these lines, since Python is ten times slower.
        monkeypatch.setattr("easyinput.formats.json_lines.fields.parsed", None)
    found = read(easyinput.Pipeline.from_file(path))
    assert found["price"] == PRICES
    assert not other or found["other"] == ["7"] * 6


@pytest.mark.one_release
def test_a_json_number_behind_a_derived_time_is_not_rounded_to_an_integer(tmp_path):
    options = join(tmp_path, moments("ns")[0], "ns").replace('"ts"', '"before"')
    options += f'{JSON} derived_fields {{ name: "before" expression: "ts - 60" }}'
    data = "".join(f'{{"item": "a", "ts": {START + 60}.{digits}}}\n' for digits in ("0", "999999999"))
    with pytest.raises(DataError, match='data:2: field "ts"'):
        prices(write_config(tmp_path, "item:STRING ts:INT64", ["Raw(price)"], data, options))


@pytest.mark.parametrize("unit", ["us", "ns"])
def test_rows_in_memory(tmp_path, unit):
    entries, rows = moments(unit)
    pipe = easyinput.Pipeline.from_file(config(tmp_path, rows, unit, join(tmp_path, entries, unit)))
    array = np.array(rows, "datetime64[ns]")
    forms = [array, list(array), column(rows, unit)] + [array.astype("datetime64[us]").tolist()] * (
        unit == "us"
    )
    for times in forms:
        assert flatten(pipe.transform({"item": ["a"] * 6, "ts": times}))["price"] == PRICES


def test_each_key_of_a_list_is_taken_at_the_rows_fraction(tmp_path):
    entries, rows = moments("ns")
    features = ["Sequence(price) sub_feature_type: RawFeature"]
    found = prices(config(tmp_path, rows, "ns", join(tmp_path, entries, "ns"), features=features))
    assert found == [[price] for price in PRICES]


def test_the_time_may_come_from_an_earlier_join(tmp_path):
    entries, rows = moments("ns")
    write_file(tmp_path / "orders", {"parquet": {"order": range(6), "ts": column(rows, "ns")}})
    orders = f'joins {{ path: "orders" key: "order" {table("order:INT64 ts:INT64", PARQUET)} }}'
    data = "".join(f"a,{order}\n" for order in range(7))
    options = orders + join(tmp_path, entries, "ns")
    path = write_config(tmp_path, "item:STRING order:INT64", ["Raw(price)", "Raw(ts)"], data, options)
    assert prices(path) == [*PRICES, 0]


def test_a_tables_time_may_be_a_partition(tmp_path):
    entries, rows = moments("ns")
    for price, time in enumerate(column(entries, "iso"), 1):
        write_file(tmp_path / f"prices/since={time}/part", {"parquet": {"item": ["a"], "price": [price]}})
    block = table("item:STRING since:INT64 price:FLOAT", PARQUET)
    options = f'joins {{ path: "prices" key: "item" time: "ts" table_time: "since" {block} }}'
    assert prices(config(tmp_path, rows, "ns", options)) == PRICES


@pytest.mark.parametrize("unit", ["ms", "ns"])
def test_a_drawn_item_is_joined_at_the_same_time_as_the_rows_own(tmp_path, unit):
    entries, rows = moments(unit)
    sampler = 'pointwise_sampler { item_id_field: "item" num_sample: 1 exclude_positives: false }'
    found = prices(config(tmp_path, rows, unit, join(tmp_path, entries, unit) + sampler), "train")
    assert found == [price for price in PRICES for _ in range(2)]


@pytest.mark.parametrize(("unit", "target"), [("ms", "tfrecord"), ("ns", "parquet")])
def test_converted_rows_keep_the_fraction(tmp_path, unit, target):
    entries, rows = moments(unit)
    path = config(tmp_path, rows, unit, join(tmp_path, entries, unit))
    assert main(["convert", str(path), "--to", target, "--output_path", str(tmp_path / "out")]) == 0
    assert prices(tmp_path / "out/pipeline.config") == PRICES


@pytest.mark.one_release
@pytest.mark.parametrize("form", ["ns", "decimal"])
def test_prepared_rows_keep_the_fraction(tmp_path, form):
    entries, rows = moments("ns")
    write_file(tmp_path / "log", {"parquet": {"item": ["a"] * 6, "ts": column(rows, form), "step": range(6)}})
    log = 'time: "step" counts { name: "n" by: "item" }'
    options = f"{PARQUET} {join(tmp_path, entries, 'ns')}"
    path = prepared(tmp_path, "item:STRING ts:INT64 step:INT64", log, ["Raw(price)"], options)
    assert prices(path, "train") == PRICES


@pytest.mark.parametrize(("unit", "form", "kind"), [("us", "us", "INT64"), ("ns", "iso", "iso")])
def test_predict_gives_past_rows_what_training_did(tmp_path, monkeypatch, unit, form, kind):
    monkeypatch.setattr("easyinput.writers.predictions.LoadedExport", loaded_once)
    entries, rows = moments(unit)
    path = config(tmp_path, rows, form, join(tmp_path, entries, unit), kind)
    easyinput.Pipeline.from_file(path).export(tmp_path / "export")
    paths = [f"--input_path={tmp_path}/data", f"--output_path={tmp_path}/scores"]
    assert main(["predict", f"--saved_model_dir={tmp_path}/export", *paths]) == 0
    assert [float(cell) for cell in (tmp_path / "scores").read_text().split()[1:]] == PRICES
