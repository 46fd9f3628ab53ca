"""A derived field is a field like any other: in features, labels, samplers, exports and converted files."""

import csv

import pytest
import tensorflow as tf

import easyinput
from easyinput.cli import main
from easyinput.errors import ConfigError, DataError
from easyinput.serving.loaded import EXAMPLES_SIGNATURE
from tests.support import (
    DECODERS,
    example,
    flatten,
    pipeline,
    plain,
    read,
    rows_of,
    serve,
    write_config,
    write_file,
)


def derived(**expressions):
    return "\n".join(
        f'derived_fields {{ name: "{name}" expression: "{text}" }}' for name, text in expressions.items()
    )


@pytest.mark.one_release
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (derived(d="n +"), "the end at position 4"),
        (derived(d="nn"), "Did you mean n"),
        (derived(d="s == de"), "Text goes in quotes"),
        (derived(d="s == 'de"), "quote that nothing closes"),
        (derived(d="s in 'de'"), "round brackets"),
        (derived(d="s == 1"), 'mixes text, field "s", with a number, 1'),
        (derived(d="n in (1, 'a')"), "mixes text, 'a', with a number, field \"n\""),
        (derived(d="where(n, s, 0)"), "mixes text"),
        (derived(d="s < '2024'"), "< takes numbers.*iso_time"),
        (derived(d="hour(s)"), "hour takes numbers"),
        (derived(d="s and n"), "and takes a condition"),
        (derived(d="hash(x)"), "is a float"),
        (derived(d="is_missing(n + 1)"), "takes the name of a field"),
        (derived(d="is_missing(e)", e="n"), "never missing"),
        (derived(d="n > time('2023-02-29')"), "takes a date or time"),
        (derived(d="d"), "d reads d"),
        (derived(d="e", e="f + n", f="d"), "d reads e reads f reads d"),
        (derived(n="1"), "among the input_fields"),
        (derived(d="1") + " " + derived(d="2"), "derived already"),
        ('derived_fields { name: "d" }', "needs a name and an expression"),
        ('filter: "s"', "filter: .* gives text"),
        ('eval_filter: "n = 1"', "eval_filter: .* write =="),
    ],
)
def test_a_bad_expression_is_a_config_error_with_its_line(tmp_path, options, message):
    config = write_config(tmp_path, "n:INT64 s:STRING x:FLOAT", [], None, options)
    line = config.read_text().splitlines().index(options.splitlines()[0]) + 1
    with pytest.raises(ConfigError, match=rf"config:{line}\b.*{message}"):
        easyinput.Pipeline.from_file(config)


@pytest.mark.one_release
def test_a_long_chain_of_fields_with_unusual_names_needs_no_recursion(tmp_path):
    chain = derived(**{f"d-{at}": f"`d-{at + 1}` + 1" for at in range(1500)}, **{"d-1500": "`in` * true"})
    assert read(pipeline(tmp_path, "in:INT64", ["PassThrough(d-0)"], "5\n", chain)) == {"d-0": [1505]}


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_missing_value_counts_as_its_default_and_is_missing_tells(tmp_path, decoder):
    formulas = derived(
        total="n + m - 1", gaps="is_missing(n) * 100 + is_missing(m) * 10 + is_missing(s)", text="s"
    )
    features = ["PassThrough(total)", "PassThrough(gaps)", "Id(text) hash_bucket_size: 9"]
    options = f'{formulas} null_values: ["-1", "?"] decoder: {decoder}'
    got = read(
        pipeline(tmp_path, "n:INT64 m:INT32=5 s:STRING=none", features, "1,2,a\n,,?\n-1,0,\n", options)
    )
    assert got == {"total": [2, 4, -1], "gaps": [0, 111, 101], "text": ["a", "none", "none"]}


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize(
    ("option", "key"), [("label_fields", "labels/d"), ("sample_weight", "SAMPLE_WEIGHT")]
)
def test_a_label_or_weight_does_not_rest_on_a_missing_number(tmp_path, decoder, option, key):
    def values(text):
        options = f'{derived(d=text, stars="rating")} {option}: "d" decoder: {decoder}'
        return read(pipeline(tmp_path, "rating:INT64 n:INT64", ["PassThrough(n)"], "5,1\n,0\n", options))[key]

    with pytest.raises(DataError, match=r'data:2: field "rating": is missing, so the (label|weight) "d"'):
        values("stars >= 4")
    assert (
        values("not is_missing(rating) and stars >= 4")
        == values("n > 0 and stars >= 4")
        == values("n")
        == [1, 0]
    )
    assert values("1") == [1, 1]


@pytest.mark.parametrize("decoder", DECODERS)
def test_an_expr_feature_has_the_same_functions_and_still_reads_text_as_numbers(tmp_path, decoder):
    formulas = {
        "country in ('de', 'fr')": [True, False],
        "hour(ts) + n // 2": [16.0, 19.0],
        "where(is_missing(country), -1, n) + (n in (7, 8))": [8.0, -1.0],
        "round_trip == n and cos(0) == 1": [True, False],
        "ts >= time('1970-01-01T01:00+01:00')": [True, False],
    }
    inputs = [
        [name for name in ("country", "ts", "n", "round_trip") if name in text.replace("in ", "")]
        for text in formulas
    ]
    inputs[0].remove("n")
    features = [
        f'Expr({",".join(names)}) feature_name: "f{at}" expression: "{text}"'
        for at, (names, text) in enumerate(zip(inputs, formulas, strict=True))
    ]
    fields = "country:STRING ts:INT64 n:STRING round_trip:STRING"
    got = read(pipeline(tmp_path, fields, features, "de,1767274200,7,7.0\n,-1,-7,1\n", f"decoder: {decoder}"))
    assert repr([got[f"f{at}"] for at in range(len(formulas))]) == repr(list(formulas.values()))


@pytest.mark.one_release
def test_text_formats_find_the_column_behind_a_derived_label(tmp_path):
    options = f'{derived(liked="rating >= 4", twice="2 * n")} label_fields: "liked"'
    expected = {"twice": [2, 4], "labels/liked": [1, 0]}

    def rows(fields, data, more):
        return read(pipeline(tmp_path, fields, ["PassThrough(twice)"], data, f"{more} {options}"))

    assert rows("rating:INT64 n:INT64", "5;1\n3;2\n", "input_type: RTPInput") == expected
    with pytest.raises(ConfigError, match="would hold rating"):
        rows("n:INT64 rating:INT64", "1;5\n", "input_type: RTPInput")
    titled = "Exported on,May 5\nrating,n\n5,1\n3,2\n"
    assert rows("rating:INT64 n:INT64", titled, "with_header: true") == expected
    unlabelled = pipeline(tmp_path, "rating:INT64 n:INT64", ["PassThrough(twice)"], "1\n2\n", options)
    assert read(unlabelled, "predict") == {"twice": [2, 4]}


FIELDS = "rating:INT64 ts:INT64 views:INT64 price:DOUBLE country:STRING"
OPTIONS = (
    derived(
        liked="rating >= 4",
        hour="hour(ts)",
        is_new="is_missing(views)",
        unit="where(views, price / views, 0)",
    )
    + ' label_fields: "liked" filter: "country != \'us\'"'
)
FEATURES = ["Id(hour) num_buckets: 24", "Id(is_new) num_buckets: 2", "Raw(unit)"]
DATA = "5,3600,4,10,de\n1,-1,,0,us\n2,7200,0,3,fr\n4,0,,1.5,de\n"
SERVED = {"hour": [1, 23, 2, 0], "is_new": [0, 1, 0, 1], "unit": [2.5, 0.0, 0.0, 0.0]}
REQUEST = {"ts": [3600, -1, 7200, 0], "views": ["4", "", "0", ""], "price": [10.0, 0.0, 3.0, 1.5]}


def test_a_request_holds_only_the_stored_fields_behind_the_features(tmp_path):
    served = serve(write_config(tmp_path, FIELDS, FEATURES, None, OPTIONS), REQUEST)
    assert {key: served[key] for key in SERVED} == SERVED
    assert served["placeholders/ts"] == ["input_1:0"]
    in_lines = write_config(
        tmp_path, FIELDS, FEATURES, None, OPTIONS, "export_config { multi_placeholder: false }"
    )
    served = serve(in_lines, {"features": ["3600,4,10", "-1,,0", "7200,0,3", "0,,1.5"]})
    assert {key: served[key] for key in SERVED} == SERVED


@pytest.mark.parametrize(
    "tags", [pytest.param([], marks=pytest.mark.slow), ["Tag(country) hash_bucket_size: 5"]]
)
def test_an_export_derives_for_examples_parity_and_predict(tmp_path, tags):
    config = write_config(tmp_path, FIELDS, FEATURES + tags, DATA + "x,x,x,x,us\n", OPTIONS)
    export = str(tmp_path / "export")
    easyinput.Pipeline.from_file(config).export(export, lambda features: {"score": features["is_new"] * 10})
    assert main(["parity", str(config), "--saved_model_dir", export]) == 0
    examples = [example({"ts": 0, "views": views, "price": 1.0}) for views in (0, None)]
    signature = tf.saved_model.load(export).signatures[EXAMPLES_SIGNATURE]
    assert plain(signature(examples=tf.constant(examples))["score"]) == [0, 10]
    columns = ["rating", "ts", "views", "price", "country"]
    table = dict(zip(columns, [[5, None], [3600, 0], [None, 0], [1.0, 2.0], ["us", "de"]], strict=True))
    path = write_file(tmp_path / "new.parquet", {"parquet": table})
    arguments = [
        "--input_path",
        str(path),
        "--output_path",
        str(tmp_path / "out.csv"),
        "--reserved_cols",
        "hour,liked",
    ]
    assert (
        main(["predict", "--saved_model_dir", export, *arguments, "--data_config.input_type=ParquetInput"])
        == 0
    )
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert rows == [["hour", "liked", "score"], ["1", "1", "10"], ["0", "", "0"]]


class RowsInCode(easyinput.Input):
    """A dataset of a user's own."""

    def _build(self, mode, params):
        rows = tf.data.Dataset.from_tensors({"rating": [5, 3], "ts": [3600, -1]}).map(self._preprocess)
        return rows.map(lambda fields: (self._get_features(fields), self._get_labels(fields)))


def test_a_users_own_dataset_gets_derived_fields_and_refuses_a_filter(tmp_path):
    options = (
        f'{derived(liked="rating >= 4", hour="hour(ts)")} label_fields: "liked" input_class: "RowsInCode"'
    )
    pipe = pipeline(tmp_path, FIELDS, FEATURES[:1], None, f'{options} train_filter: "ts > 0"')
    assert rows_of(map(flatten, pipe.dataset("eval"))) == {"hour": [1, 23], "labels/liked": [1, 0]}
    with pytest.raises(ConfigError, match="train_filter needs a built-in format"):
        pipe.dataset("train")


@pytest.mark.one_release
@pytest.mark.parametrize("to", ["tfrecord", "parquet", "prebatched"])
def test_converted_files_give_the_same_rows_in_each_mode(tmp_path, to):
    options = f'{OPTIONS} train_filter: "ts > 0" eval_filter: "is_missing(views)"'
    config = write_config(tmp_path, FIELDS, FEATURES, DATA + "x,x,x,x,us\n3,9,0,unread,de\n", options)
    assert main(["convert", str(config), "--to", to, "--output_path", str(tmp_path / "new")]) == 0
    old, new = map(easyinput.Pipeline.from_file, (config, tmp_path / "new/pipeline.config"))
    assert [read(new, mode)["hour"] for mode in ("train", "eval")] == [[1, 2, 0], [0]]
    for mode in ("train", "eval"):
        assert read(new, mode) == read(old, mode)
    assert not new.schema.formulas.filters


SHOP = "y:INT64 user:INT64 budget:INT64 item:INT64 price:INT64 day:INT64"
PRICES = {item: 10 * item for item in range(1, 9)}
BUDGETS = {1: 25, 2: "", 3: 45}
# The last day has items of its own, and each user's other purchase.
PURCHASES = [(user, item, 1) for user, item in [(1, 1), (2, 2), (3, 3), (3, 4)]] + [
    (1, 2, 2),
    (2, 7, 2),
    (3, 8, 2),
]
SHOP_DATA = "".join(f"1,{u},{BUDGETS[u]},{item},{PRICES[item]},{day}\n" for u, item, day in PURCHASES)
SHOP_OPTIONS = derived(band="price // 20", fits="is_missing(budget) or price <= budget", index="item - 1")
ITEM = 'item_id_field: "item" attr_fields: "price"'
SHOP_OPTIONS += ' train_filter: "day < 2" batch_size: 50 '


def _item_table(folder, rows):
    lines = "".join(f"{item}\t1\t{attributes}\n" for item, attributes in rows)
    return write_file(folder / "items.tsv", f"id:int64\tweight:float\tattributes:string\n{lines}")


@pytest.mark.one_release
@pytest.mark.parametrize("from_table", [False, True])
def test_a_pointwise_negative_gets_its_own_derived_values_from_the_kept_rows(tmp_path, from_table):
    table = f'input_path: "{_item_table(tmp_path, PRICES.items())}"' if from_table else ""
    sampler = f'pointwise_sampler {{ {table} {ITEM} user_id_field: "user" num_sample: 60 }}'
    features = [f"PassThrough({name})" for name in ("user", "index", "band", "fits")]
    got = read(pipeline(tmp_path, SHOP, features, SHOP_DATA, SHOP_OPTIONS + sampler), "train")
    prices = [PRICES[index + 1] for index in got["index"]]
    assert got["band"] == [price // 20 for price in prices]
    assert got["fits"] == [
        price <= (BUDGETS[user] or price) for user, price in zip(got["user"], prices, strict=True)
    ]
    rows = zip(got["user"], got["index"], got["labels/y"], strict=True)
    assert {index + 1 for user, index, y in rows if user == 1 and not y} == set(
        range(2, 9 if from_table else 5)
    )


@pytest.mark.one_release
@pytest.mark.parametrize(("items", "drawn"), [("", {1, 2, 3}), ("num_items: 6", {1, 2, 3, 4, 5})])
def test_the_item_of_a_sampler_may_be_derived(tmp_path, items, drawn):
    sampler = f'pointwise_sampler {{ item_id_field: "index" user_id_field: "user" num_sample: 60 {items} }}'
    options = f"{SHOP_OPTIONS} {derived(twice='2 * index')} {sampler}"
    features = [f"PassThrough({name})" for name in ("user", "index", "twice")]
    got = read(pipeline(tmp_path, SHOP, features, SHOP_DATA, options), "train")
    assert got["twice"] == [2 * index for index in got["index"]]
    rows = zip(got["user"], got["index"], got["labels/y"], strict=True)
    assert {index for user, index, y in rows if user == 1 and not y} == drawn


@pytest.mark.one_release
def test_shared_negatives_get_their_own_derived_values_or_are_refused(tmp_path):
    table = _item_table(tmp_path, PRICES.items())
    sampler = f'negative_sampler {{ input_path: "{table}" {ITEM} num_sample: 30 }}'
    features = [f"PassThrough({name})" for name in ("user", "index", "band")]
    got = read(pipeline(tmp_path, SHOP, features, SHOP_DATA, SHOP_OPTIONS + sampler), "train")
    assert (len(got["user"]), len(got["band"])) == (4, 34)
    assert got["band"] == [PRICES[index + 1] // 20 for index in got["index"]]
    with pytest.raises(ConfigError, match=r'feature "fits" mixes "price".*"budget"'):
        pipeline(tmp_path, SHOP, ["PassThrough(fits)"], SHOP_DATA, SHOP_OPTIONS + sampler)
    with pytest.raises(ConfigError, match=r'"band" is the user or the sample weight.*"price"'):
        pipeline(tmp_path, SHOP, features, SHOP_DATA, f'{SHOP_OPTIONS} {sampler} sample_weight: "band"')
