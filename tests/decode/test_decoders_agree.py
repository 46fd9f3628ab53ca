"""The compiled decoder keeps, rejects and computes exactly what the graph decoder does.

A graph takes seconds to build, so one config holds every kind and option, and each example has many rows.
"""

import csv
import io

import pyarrow
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from easyinput import Pipeline
from easyinput.planning import batch_plan
from easyinput.reading.decoder import Decoder
from tests import support
from tests.decode.both import as_rows

ROWS = 350
# Each field's declaration, and what its cells hold. A list in a list has an inner separator.
FIELDS = {
    "y:INT32": "int",
    "scores:STRING": "pair",
    "weight:FLOAT=1": "int",
    "word:STRING": "word",
    "city:STRING=a": "word",
    "code:STRING=4": "int",
    "n:INT64=3": "int",
    "small:INT32": "int",
    "flag:BOOL=true": "bool",
    "x:FLOAT=0.5": "float",
    "z:DOUBLE": "float",
    "amount:STRING": "float",
    "words:STRING=a|b": ["word"],
    "ids:INT64=2": ["int"],
    "shares:STRING": ["float"],
    "vector:FLOAT=2": ["float"],
    "fixed:INT64": "pair",
    "map:STRING": ["entry"],
    "baskets:STRING=a;b|c": [["word"]],
    "counts:STRING=1;2": [["int"]],
    "points:STRING=1;2": [["float"]],
}
FEATURES = [
    "Id(word) hash_bucket_size: 1000",
    "Id(city) hash_bucket_size: 7",
    'Id(city) vocab_list: ["a", "b", "é"]',
    "Id(n) hash_bucket_size: 1000",
    "Id(flag) num_buckets: 2",
    "Id(small) num_buckets: 5 out_of_range: OWN_ID",
    "Id(code)",
    "Id(x) hash_bucket_size: 100 precision: 2",
    'Id(z) vocab_list: ["1.0", "0.5"] precision: 1',
    "Raw(x) min_val: -1 max_val: 7",
    "Raw(x)",
    'Raw(z) normalizer_fn: "signed_log1p" boundaries: [0, 0.5, 2]',
    'Raw(amount) normalizer_fn: "tf.math.exp" num_buckets: 4 max_val: 1',
    "Raw(vector) raw_input_dim: 3 boundaries: [1, 2]",
    'Raw(points) raw_input_dim: 2 separator: ";" seq_multi_sep: "|" combiner: "mean"',
    'Raw(counts) raw_input_dim: 2 separator: ";" seq_multi_sep: "|" combiner: "max"',
    "Tag(words) hash_bucket_size: 50",
    "Tag(ids) num_buckets: 6 out_of_range: MODULO",
    'Tag(words,shares) vocab_list: ["a", "b"]',
    'Tag(map) hash_bucket_size: 50 kv_separator: ":"',
    "Sequence(words) hash_bucket_size: 50 max_seq_len: 2 truncate: KEEP_LAST",
    "Sequence(ids) hash_bucket_size: 50",
    'Sequence(baskets) hash_bucket_size: 50 seq_multi_sep: ";" max_seq_len: 2',
    'Sequence(counts) num_buckets: 6 out_of_range: OWN_ID seq_multi_sep: ";"',
    "Sequence(vector) sub_feature_type: RawFeature boundaries: [1, 2] max_seq_len: 2",
    "Sequence(shares) sub_feature_type: RawFeature sequence_length: 2 max_val: 2 easyrec_numbers: false",
    'Sequence(points) sub_feature_type: RawFeature seq_multi_sep: ";"',
    'Sequence(points) sub_feature_type: RawFeature seq_multi_sep: ";" raw_input_dim: 2 sequence_length: 2',
    "Lookup(word,map) num_buckets: 6 out_of_range: ZERO lookup_max_sel_elem_num: 2",
    "Lookup(small,map) hash_bucket_size: 50",
    'Expr(x,n,amount) expression: "x / (n - 7) + min(amount, 3)"',
    'Expr(code,n,flag) expression: "code % 3 == n % 3 or not flag"',
    "Combo(word,n,z) hash_bucket_size: 1000 precision: 1",
    'Combo(city,words) hash_bucket_size: 1000 combo_input_seps: ["", "|"]',
    'Combo(words,small,ids) hash_bucket_size: 1000 combo_join_sep: "_" combo_input_seps: ["|", "", "|"]',
    'Combo(word,city) vocab_list: ["a+a", "b+a"] combo_join_sep: "+"',
    *(f"PassThrough({name})" for name in ("word", "flag", "small", "z", "fixed")),
]
OPTIONS = 'label_fields: "scores" label_dim: [1, 2] sample_weight: "weight" ignore_error: true'
LENIENT = 'trim_spaces: true decimal_comma: true null_values: ["?", "-9"]'
NAMES = [field.split(":")[0] for field in FIELDS]

ODD_TEXTS = st.lists(st.text('019.,-e|;: a"é', max_size=8) | st.text(max_size=4), min_size=8, max_size=20)
_ODD = {
    "text": [
        "NULL",
        " 1 ",
        "?",
        "-9",
        "1,5",
        "1.500",
        "2.5",
        "inf",
        "1e39",
        "99999999999",
        "1|2|3|4",
        "|",
        ":",
    ],
    "int": [-9, -1, 2**31, 2**53 + 1, -(2**63)],
    "float": [-9.0, 2.5, float("nan"), float("inf"), 3e38, -0.0],
}


class Rows:
    """Mostly good rows. `stored` maps a kind of cell to the kind that a typed file holds it as."""

    def __init__(self, draw, odd_texts, stored=None):
        self._draw, self._stored = draw, stored
        self._odd = _ODD | {"text": _ODD["text"] + odd_texts}

    def row(self):
        length = self._draw.randint(1, 3)
        row = {name: self._cell(kind, length) for name, kind in zip(NAMES, FIELDS.values(), strict=True)}
        if self._draw.random() < 0.3:
            row[self._draw.choice(NAMES)] = None
        return row

    def _cell(self, kind, length, separator="|"):
        if isinstance(kind, list) or kind == "pair":
            kind, length = ("int", 2) if kind == "pair" else (kind[0], length)
            items = [self._cell(kind, self._draw.randint(0, 2), ";") for _ in range(length)]
            return items if self._stored else separator.join(items)
        draw, stored = self._draw, (self._stored or {}).get(kind, "text")
        if draw.random() < 0.008:
            return draw.choice(self._odd[stored])
        value = {
            "int": draw.randint(0, 7),
            "bool": draw.randint(0, 1),
            "float": draw.randint(-8, 8) if stored == "int" else round(draw.uniform(-3, 9), 2),
            "word": draw.randint(0, 3)
            if stored == "int"
            else draw.choice(["a", "b", "é", "b ", "long" * 20]),
            "entry": f"{draw.choice('ab12')}:{draw.randint(0, 7)}",
        }[kind]
        return {"text": str, "int": int, "float": float}[stored](value)


def _csv(rows, draw):
    lines = []
    for row in rows:
        csv.writer(out := io.StringIO()).writerow(row.values())
        line = out.getvalue().encode()
        lines.append(draw.choice([b"1," + line, b'"a"b' + line, b"\n"]) if draw.random() < 0.02 else line)
    return b"".join(lines)


def _tfrecord(rows, draw):
    def stored(cell):
        return tuple(cell) if isinstance(cell, list) and isinstance(cell[0], list) else cell

    records = [{name: stored(cell) for name, cell in row.items() if cell is not None} for row in rows]
    return {"examples": [b"\xff" if draw.random() < 0.01 else record for record in records]}


def _parquet(rows, draw):
    return {"parquet": {name: pyarrow.array([row[name] for row in rows]) for name in NAMES}}


NATURAL = {"int": "int", "bool": "int", "float": "float"}
SWAPPED = {"int": "float", "bool": "float", "float": "int", "word": "int"}
# The other three cover every format, form and option between them.
ONCE = pytest.mark.one_release


def _outcome(decoder, records):
    decoded = decoder(records)
    columns = {
        key: (getattr(column.values, "dtype", "string"), as_rows(column))
        for (_, key), column in decoded.block.columns.items()
    }
    return decoded.bad_rows, columns


@pytest.mark.parametrize(
    ("write", "stored", "options", "encoded"),
    [
        pytest.param(_csv, None, "", True, id="csv-encoded"),
        pytest.param(_csv, None, LENIENT, False, id="csv-lenient-parsed", marks=[ONCE, pytest.mark.slow]),
        pytest.param(_tfrecord, NATURAL, LENIENT, True, id="tfrecord-lenient-encoded", marks=ONCE),
        pytest.param(_tfrecord, SWAPPED, "", False, id="tfrecord-other-types-parsed"),
        pytest.param(_parquet, NATURAL, "", False, id="parquet-parsed", marks=ONCE),
        pytest.param(_parquet, SWAPPED, LENIENT, True, id="parquet-other-types-lenient-encoded"),
    ],
)
def test_both_decoders_give_the_same_rows_and_faults(tmp_path, write, stored, options, encoded):
    features = [f'{feature} feature_name: "f{at}"' for at, feature in enumerate(FEATURES)]
    input_type = {_csv: "CSVInput", _tfrecord: "TFRecordInput", _parquet: "ParquetInput"}[write]
    path = tmp_path / "rows"
    options = f'input_type: {input_type} separator: "," {OPTIONS} {options}'
    config = support.config_text(" ".join(FIELDS), features, options, path=path)
    config = config.replace('"fixed" input_type', '"fixed" input_dim: 2 input_type')
    pipe = Pipeline.from_file(support.write_file(tmp_path / "pipeline.config", config))
    plan = batch_plan(pipe.schema, "eval", encoded).rows
    decoders = [Decoder(plan, use_graph) for use_graph in (False, True)]
    kept, causes = [], set()

    # Shrinking would take minutes, and a failure names its row anyway.
    @settings(max_examples=4, phases=[Phase.generate])
    @given(st.randoms(use_true_random=True), ODD_TEXTS)
    def compare(draw, odd_texts):
        rows = Rows(draw, odd_texts, stored)
        support.write_file(path, write([rows.row() for _ in range(ROWS)], draw))
        for scanned in pipe.reader("eval", plan=plan).scan():
            records = scanned.records
            (bad_rows, columns), by_graph = (_outcome(decoder, records) for decoder in decoders)
            assert bad_rows == by_graph[0]
            for key in columns | by_graph[1]:
                assert columns[key] == by_graph[1][key], key
            kept.append(len(columns["y"][1]))
            causes.update(row.cause for row in bad_rows)

    compare()
    assert sum(kept) > 2 * ROWS
    assert causes >= {"bad number", "missing label", "wrong number of values", "result not finite"}
