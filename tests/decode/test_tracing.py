"""A program does to a split just what the operations do by themselves."""

import random
import weakref

import pytest

from easyinput import DataError
from easyinput.decode import tracing
from easyinput.formats.csv import traced_cells
from easyinput.formats.tfrecord import example_parser
from easyinput.kernels import pieces, programs
from tests.support import pipeline, read, write_file

FIELDS = "y:INT64 a:STRING b:STRING n:INT64 c:STRING x:FLOAT seen:STRING kinds:STRING tags:STRING map:STRING"
NAMES = [field.split(":")[0] for field in FIELDS.split()]
FEATURES = [
    "Id(a) hash_bucket_size: 1000",
    "Id(b) hash_bucket_size: 77",
    "Raw(n)",
    "Raw(x)",
    'Id(c) vocab_list: ["k1", "k2"]',
    "Sequence(seen) hash_bucket_size: 5000000000",
    'Sequence(seen) hash_bucket_size: 99 max_seq_len: 3 feature_name: "last"',
    "Sequence(kinds) num_buckets: 50",
    'Tag(tags) kv_separator: ":" hash_bucket_size: 1000',
    'Lookup(c,map) feature_name: "hit" hash_bucket_size: 1000',
]
ROWS = 1000


def made_up(draw, longest=12):
    def listed(make):
        return "|".join(make() for _ in range(draw.randrange(longest)))

    return {
        "y": draw.randrange(2),
        "a": "u" * draw.randrange(40),
        "b": draw.choice(["", f"{draw.getrandbits(32):x}"]),
        "n": draw.choice([None, draw.randrange(100), -draw.getrandbits(60)]),
        "c": f"k{draw.randrange(4)}",
        "x": draw.choice([None, draw.randrange(1000) / 8]),
        "seen": listed(lambda: draw.choice(["", f"i{draw.getrandbits(20)}"])),
        "kinds": listed(lambda: str(draw.randrange(50))),
        "tags": listed(lambda: f"t{draw.randrange(99)}" + draw.choice(["", f":{draw.random():.3}"])),
        "map": listed(lambda: f"k{draw.randrange(12)}:{draw.randrange(999)}"),
    }


def files_of_rows():
    draw = random.Random(0)
    return [[made_up(draw) for _ in range(ROWS)] for _ in range(4)]


def as_csv(rows, ending="\n"):
    return "".join(",".join("" if v is None else str(v) for v in row.values()) + ending for row in rows)


@pytest.fixture
def both_ways(tmp_path, monkeypatch):
    """Requires equal results with programs and without. Gives them, and whether each program ran through."""

    def result(pipe, **options):
        try:
            return read(pipe, **options)
        except DataError as error:
            return str(error)

    def compare(contents, options="", fields=FIELDS, mode="eval", encoded=True):
        for index, content in enumerate(contents):
            write_file(tmp_path / "data" / f"part-{index}", content)
        options = f"batch_size: 512 num_parallel_calls: 1 {options}"
        pipe = pipeline(tmp_path, fields, FEATURES, None, options, path=tmp_path / "data")
        expected = result(pipe, mode=mode, encoded=encoded)
        runs = []
        for module in (traced_cells, example_parser):
            monkeypatch.setattr(module, "LEAST_TRACED_BYTES", 1)

        def noting(module, name, succeeded):
            kernel = getattr(module, name)

            def noted(*arguments):
                returned = kernel(*arguments)
                runs.append(succeeded(returned))
                return returned

            monkeypatch.setattr(module, name, noted)

        noting(traced_cells, "run_on_plain_csv", lambda returned: returned[0] >= 0)
        noting(pieces, "run_on_examples", bool)
        assert result(pipe, mode=mode, encoded=encoded) == expected
        return expected, runs

    return compare


@pytest.mark.parametrize(("mode", "encoded"), [("train", True), ("eval", True), ("eval", False)])
def test_every_split_after_the_first_is_one_call(both_ways, mode, encoded):
    contents = [as_csv(rows) for rows in files_of_rows()]
    assert len(contents[0]) > 2 * pieces.PIECE_BYTES
    rows, runs = both_ways(contents, "shuffle: true", mode=mode, encoded=encoded)
    assert len(rows["hit"]) == 4 * ROWS
    assert runs == [True] * 3


def test_a_program_leaves_no_split_to_be_cut_again(both_ways, monkeypatch):
    cuts = []
    tokenize = traced_cells.Dialect.tokenize

    def noted(*given):
        table = tokenize(*given)
        cuts.append(table.is_plain)
        return table

    monkeypatch.setattr(traced_cells.Dialect, "tokenize", noted)
    files = files_of_rows()
    both_ways([as_csv(files[0])] * 4)
    # Each split without programs, and then the first alone.
    assert sum(cuts) == 4 + 1


SAVED = {
    "CRLF": lambda rows: as_csv(rows, "\r\n"),
    "no last line end": lambda rows: as_csv(rows)[:-1],
    "closing separator": lambda rows: as_csv(rows, ",\n"),
    "spaces": lambda rows: as_csv(rows).replace(":", " : ").replace("|", "| "),
    "gzip": lambda rows: {"text": as_csv(rows), "gzip": True},
    "UTF-16": lambda rows: {"text": as_csv(rows), "encoding": "utf-16"},
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_users_save_them(both_ways, way):
    rows, runs = both_ways([*map(SAVED[way], files_of_rows())])
    assert len(rows["hit"]) == 4 * ROWS
    assert runs and all(runs)


FAULTS = [{"n": "1x"}, {"kinds": "1|50"}, {"kinds": "1||2"}, {"tags": "a:b"}, {"map": "k1"}, {"seen": "[1]"}]


@pytest.mark.parametrize("fault", [*FAULTS, {"a": "too,many"}, dict(zip(NAMES, NAMES, strict=True))], ids=str)
@pytest.mark.parametrize("action", ["FAIL", "SKIP"])
def test_a_bad_row_is_named_or_skipped_as_without_a_program(both_ways, fault, action):
    files = files_of_rows()
    files[2][700] |= fault
    result, runs = both_ways([*map(as_csv, files)], f"bad_rows {{ action: {action} }}")
    assert "part-2:701" in result if action == "FAIL" else len(result["hit"]) == 4 * ROWS - 1
    assert runs[0]


def test_a_split_with_more_items_than_its_program_has_room_for_loses_none(both_ways):
    files = files_of_rows()
    for row in files[2]:
        row["seen"] = "|" * 300
    rows, runs = both_ways([*map(as_csv, files)])
    assert len(rows["seen"][2 * ROWS]) == 301
    assert runs == [True, False, True]


def test_a_row_with_more_items_than_a_register_loses_none(both_ways):
    files = files_of_rows()
    for rows in files:
        rows[-1]["seen"] = "|" * programs.REGISTER_ITEMS
    rows, runs = both_ways([*map(as_csv, files[:2])])
    assert len(rows["seen"][-1]) == programs.REGISTER_ITEMS + 1
    assert runs == [False]


def test_files_with_other_orders_of_columns_have_programs_of_their_own(both_ways):
    files = files_of_rows()
    for rows in files[1::2]:
        rows[:] = [dict(reversed(row.items())) for row in rows]
    contents = [",".join(rows[0]) + "\n" + as_csv(rows) for rows in files]
    rows, runs = both_ways(contents, "with_header: true")
    assert rows["labels/y"] == [row["y"] for rows in files for row in rows]
    assert runs == [True] * 2


def test_defaults_that_only_some_splits_need(both_ways):
    files = files_of_rows()
    for row in files[0] + files[2]:
        row["b"] = row["b"] or "filled"
    _, runs = both_ways([*map(as_csv, files)], fields=FIELDS.replace("b:STRING", "b:STRING=none"))
    assert runs == [True] * 3


@pytest.mark.parametrize(
    "odd", [{}, {"a": 2**62}, {"a": None}, {"seen": ["p", "q"]}, {"n": "12"}, b"\x0a\x7f"], ids=str
)
def test_examples_whose_values_may_be_of_another_kind(both_ways, odd):
    files = [rows[:300] for rows in files_of_rows()]
    files[2][200] = odd if isinstance(odd, bytes) else files[2][200] | odd
    options = "input_type: TFRecordInput bad_rows { action: SKIP }"
    rows, runs = both_ways([{"examples": rows} for rows in files], options)
    assert len(rows["hit"]) == 1200 - isinstance(odd, bytes)
    assert runs == [True] * 3


def test_compressed_examples(both_ways):
    contents = [{"examples": rows[:300], "compression": "GZIP"} for rows in files_of_rows()]
    rows, runs = both_ways(contents, "input_type: TFRecordInput")
    assert len(rows["hit"]) == 1200
    assert runs and all(runs)


def test_what_is_no_longer_asked_for_leaves_the_program():
    trace = tracing.Trace()
    cells = tracing.Text.of([b"a"]).reshape([1, 1])
    tracing.TracedText(trace, {}, cells.data, (1, 1), lambda: cells).tolist()
    assert [len(tracing.Program(trace, 1)) for _ in range(6)] == [1, 1, 1, 1, 0, 0]


def test_a_trace_holds_no_split():
    trace = tracing.Trace()
    cells = tracing.Text.of([b"a"]).reshape([1, 1])
    tracing.TracedText(trace, {}, cells.data, (1, 1), cells.packed).tolist()
    data = weakref.ref(cells.data)
    del cells
    assert trace.uses and data() is None
