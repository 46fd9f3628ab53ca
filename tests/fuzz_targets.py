"""What `tools/fuzz` runs. A target takes a seeded `Random` and an empty folder."""

import contextlib
import functools
import gzip
import json
import re
import tempfile

from google.protobuf import json_format, text_format

import easyinput
from easyinput.columns import Text, byte_array
from easyinput.config import config_text
from easyinput.config.expression import parse_expression
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.tracing import LEAST_TRACED_BYTES
from easyinput.formats.csv.dialect import Dialect
from easyinput.formats.csv.traced_cells import TracingTokenizer
from easyinput.formats.text.lines import CellSource
from easyinput.protos.pipeline_pb2 import PipelineConfig
from tests import support
from tests.features import every_kind

_DATA_PIECES = [
    *(bytes([byte]) for byte in b'",;|:\r\n\t \0\x7f\x80\xff\x0a\x12\x1a\x08\x0d-+.e09'),
    *(b'""', b"\r\n", b"\xef\xbb\xbf", b"\xff\xfe", b"\x1f\x8b", b"\xff" * 10, b"9" * 30, b"x" * 63, b"NULL"),
]
_JSON_PIECES = [
    b"{",
    b"}",
    b"[",
    b"]",
    b"[" * 200,
    b"null",
    b"null,",
    b"NaN",
    b"\\",
    b"\\ud800",
    b"[],",
    b"{},",
    b'"n":[1],',
]
_SPARSE_VECTOR = {"type": 0, "size": 3, "indices": [2], "values": [0.5]}
_CONFIG_PIECES = [
    *"{}[]<>:;,#\"'\\\n-.=0 \0é\u0663\u00b2",
    *(
        "\\x",
        "\\777",
        "\\ud800",
        "\\U99999999",
        "1e999",
        "nan",
        "-inf",
        "0x",
        "9" * 30,
        "9" * 5000,
        "null",
        "true",
    ),
    *("[1-3]", "[3-1]", "[0-99999999999]", "[:]", "[-1]", "{" * 100, "[" * 2000, "a {" * 100, '""'),
]
_FORMULA_PIECES = re.findall(
    r"\S+", "a b 1 2.5 1e9 ( ) , + - * / % ** < == != & | ! and not min( log( where( . é"
)
_CONFIG = support.config_text(every_kind.FIELDS, every_kind.FEATURES, "auto_expand_input_fields: true")


def _damaged(draw, whole, pieces):
    """With a few insertions, cuts, repeats and replacements."""
    for _ in range(draw.choice([1, 1, 2, 4, 12])):
        start = draw.randint(0, len(whole))
        stop = start + draw.choice([0, 0, 1, 1, 1, 3, 20, 200])
        whole = (
            whole[:start]
            + draw.choice([draw.choice(pieces)] * 3 + [whole[start:stop] * draw.choice([0, 2])])
            + whole[stop:]
        )
    return whole


@functools.cache
def _pipeline(input_type, options):
    """One for all rounds, since checking its config takes far longer than a round."""
    with tempfile.TemporaryDirectory() as folder:
        options = f"input_type: {input_type} {options}"
        return support.pipeline(folder, every_kind.FIELDS, every_kind.FEATURES, options=options)


def _decode(input_type, options, path):
    for decoded in _pipeline(input_type, options).reader("eval", path=str(path)).scan():
        records = decoded.records
        assert decoded.block.rows + len(decoded.bad_rows) == records.rows + len(records.malformed)
        for row in decoded.bad_rows:
            assert records.place(row.record) + records.hint(row.record)
            records.content(row.record)


def csv(draw, folder):
    options, separator, header = draw.choice(
        [
            ("", ",", ""),
            ("with_header: true multiline: true", ",", ",".join(every_kind.NAMES) + "\n"),
            ('separator: "~~" trim_spaces: true decimal_comma: true null_values: "x"', "~~", ""),
        ]
    )
    quoted = ",".join(f'"{cell}"' for cell in every_kind.CSV.splitlines()[0].split(","))
    text = (header + f"{every_kind.CSV}{quoted}\n" * draw.randint(0, 4)).replace(",", separator)
    content = _damaged(draw, text.encode(draw.choice(["utf-8"] * 9 + ["utf-16"])), _DATA_PIECES)
    if draw.random() < 0.1:
        packed = gzip.compress(content, mtime=0)
        content = draw.choice([packed, _damaged(draw, packed, _DATA_PIECES)])
    _decode("CSVInput", options, support.write_file(folder / "data", content))


def json_lines(draw, folder):
    rows = [*every_kind.EXAMPLES, every_kind.EXAMPLES[0] | {"pairs": {"al": 3}, "vector": _SPARSE_VECTOR}]
    text = "".join(json.dumps(draw.choice(rows)) + "\n" for _ in range(draw.randint(1, 6)))
    content = _damaged(draw, text.encode(), _DATA_PIECES + _JSON_PIECES)
    _decode("JSONInput", "", support.write_file(folder / "data", content))


def _records(draw):
    return [support.example(row) for row in every_kind.EXAMPLES * draw.randint(1, 3)]


def tfrecord(draw, folder):
    """Damage to the frames."""
    path = support.write_file(folder / "data", {"examples": _records(draw)})
    content = _damaged(draw, path.read_bytes(), _DATA_PIECES)
    support.write_file(path, gzip.compress(content, mtime=0) if draw.random() < 0.2 else content)
    _decode("TFRecordInput", "", path)


def example(draw, folder):
    """Damage inside sound frames."""
    records = _records(draw)
    at = draw.randrange(len(records))
    changed = bytearray(records[at])
    changed[draw.randrange(len(changed))] = draw.choice([draw.randrange(256), *b"\x0a\x12\x1a"])
    records[at] = draw.choice([bytes(changed), _damaged(draw, records[at], _DATA_PIECES)])
    _decode("TFRecordInput", "", support.write_file(folder / "data", {"examples": records}))


def cells(draw, folder):
    """The number and text kernels, on texts that touch both ends of their buffer."""
    seeds = [
        b"",
        b"-12.5e3",
        b"9223372036854775807",
        b"a:1|b:2",
        b"true",
        b"2024-02-29T12:30:00.5+01:00",
        draw.randbytes(draw.randint(0, 140)),
    ]
    ops = CompiledBackend()
    text = Text.of([_damaged(draw, draw.choice(seeds), _DATA_PIECES) for _ in range(draw.randint(0, 4))])
    separator = draw.choice(["|", "::", "\0", "é"])
    for dtype in ("bool", "int64", "float64"):
        ops.format(ops.parse(text, dtype, draw.randrange(8)).values, 2)
    ops.parse_time(text)
    items = ops.strip(ops.split(text, separator, draw.random() < 0.5).values)
    before, after = ops.cut_at_last(items, separator)
    ops.drop_prefixes(before, after)
    ops.find_values(ops.split(text, "|", False), text, separator)
    ops.cross([before, ops.join([items, separator, after])], 7)
    ops.hash(text, [draw.randrange(1, 2**63)])


def programs(draw, folder):
    """Splits in turn, each of which a program cuts as it has seen the earlier ones cut."""
    ops = CompiledBackend(narrow_ids=draw.random() < 0.5)
    tokenizer = TracingTokenizer(Dialect(","))
    for _ in range(3):
        cells = [_damaged(draw, b"a:1|b:2.5|7", _DATA_PIECES).translate(None, b'",\r\n') for _ in range(9)]
        lines = b"".join(b"%b,%b,%b\n" % tuple(draw.choices(cells, k=3)) for _ in range(20))
        data = byte_array((lines * (LEAST_TRACED_BYTES // len(lines) + 1))[: draw.choice([None, -1, -9])])
        source = CellSource(tokenizer.tokenize(data, 3).cells, {"a": 0, "b": 1, "c": 2})
        ops.hash(source.matrix("bc").column.values, [7, 2**30])
        ops.is_plainly_a_list(source.column(0))
        keys, weights = ops.cut_at_last(ops.split(source.column(2), "|", False).values, ":")
        ops.hash(keys, [2**40])
        ops.parse(weights, "float32", 0)
        ops.parse(source.matrix("ca").column.values, "int64", 0)
        ops.text_length(weights)


def expression(draw, folder):
    formula = "where(a < b <= 3, -min(a, b, 1e3) ** 2, log(a % 2)) > 0 & !b"
    soup = " ".join(draw.choices(_FORMULA_PIECES, k=draw.randint(0, 8)))
    parse_expression(
        draw.choice([soup, _damaged(draw, formula, _FORMULA_PIECES + _CONFIG_PIECES)]), {"a", "b"}
    )


def _load_and_save(folder, text, overrides=None):
    """A config that loads must also build its features, and load again from its own text."""
    path = support.write_file(folder / "fuzz.config", text)
    loaded = easyinput.load_config(path, overrides)
    with contextlib.suppress(easyinput.EasyInputError):
        assert easyinput.Pipeline(loaded).specs is not None
    try:
        again = easyinput.load_config(support.write_file(path, config_text(loaded)))
    except easyinput.EasyInputError as error:
        raise AssertionError("a saved config does not load") from error
    assert config_text(again) == config_text(loaded)


@functools.cache
def _as_json():
    return json_format.MessageToJson(text_format.Parse(_CONFIG, PipelineConfig()), indent=None)


def config(draw, folder):
    _load_and_save(folder, _damaged(draw, draw.choice([_CONFIG, _as_json()]), _CONFIG_PIECES))


def override(draw, folder):
    descriptor, steps = PipelineConfig.DESCRIPTOR, []
    while descriptor and descriptor.fields and (not steps or draw.random() < 0.95):
        wanted = draw.choice(["data_config", "feature_configs", None])
        field = descriptor.fields_by_name.get(wanted or "") or draw.choice(list(descriptor.fields))
        selector = draw.choice(
            ["", "[0]", "[3]", "[99]", "[:]", "[1:3]", "[embedding_dim>1]", "[input_name=n]"]
        )
        steps.append(field.name + (selector if field.name in ("feature_configs", "input_fields") else ""))
        descriptor = field.message_type
    name = ".".join(steps)
    scalars = [
        0,
        1,
        -1,
        2**70,
        0.5,
        float("nan"),
        True,
        None,
        "",
        "7",
        "user",
        b"x",
        "\ud800",
        *_CONFIG_PIECES[:9],
    ]
    value = draw.choice(
        [draw.choice(scalars), draw.choice(_CONFIG_PIECES), draw.choices(scalars, k=2), {"a": 1}]
    )
    _load_and_save(folder, _CONFIG, {draw.choice([name, name, _damaged(draw, name, _CONFIG_PIECES)]): value})


TARGETS = {
    each.__name__: each
    for each in (csv, json_lines, tfrecord, example, cells, programs, expression, config, override)
}
