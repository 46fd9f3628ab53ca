"""What joins accept and refuse, and how they work with the other options."""

import json
import re

import pytest

import easyinput
from easyinput.cli import main
from easyinput.errors import ConfigError, DataError
from tests.joins.market import table
from tests.support import DECODERS, read, write_config, write_file
from tests.test_manual import ROOT, blocks

pytestmark = pytest.mark.one_release

PRICES = "item:STRING price:FLOAT"


@pytest.fixture
def config(tmp_path):
    def write(rows, entries, features=("Raw(price)",), fields="y:INT64 item:STRING", **more):
        write_file(tmp_path / "items", entries)
        block = table(more.get("columns", PRICES), more.get("table", ""))
        key = more.get("key", '"item"')
        options = (
            f'joins {{ path: "items" key: {key} {more.get("join", "")} {block} }} {more.get("options", "")}'
        )
        options += " input_type: ParquetInput" * isinstance(rows, dict)
        return write_config(
            tmp_path, fields, features, options=options, path=write_file(tmp_path / "rows", rows)
        )

    return write


@pytest.fixture
def pipe(config):
    return lambda *args, **more: easyinput.Pipeline.from_file(config(*args, **more))


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_row_without_an_entry_can_be_bad_even_if_a_filter_would_drop_it(pipe, decoder):
    options = f'filter: "price > 0" decoder: {decoder}'
    with pytest.raises(
        DataError, match=r'rows:2: the join of .*items by item: the table has no entry for "z"'
    ):
        read(pipe("1,a\n1,z\n", "a,1\n", join="on_missing: BAD_ROW", options=options))


def test_on_missing_holds_although_nothing_reads_the_table(pipe):
    more = {"features": ["Id(item) hash_bucket_size: 9"]}
    assert read(pipe("1,a\n1,z\n1,\n", "a,1\n", join="on_missing: DROP", **more))["item"] == ["a"]
    with pytest.raises(DataError, match="no entry"):
        read(pipe("1,a\n1,z\n", "a,1\n", join="on_missing: BAD_ROW", **more))


def test_a_key_that_cannot_be_read_is_a_bad_row_and_not_a_dropped_one(pipe):
    with pytest.raises(DataError, match='rows:2: field "item": "x" is not a number'):
        read(pipe("1,7\n1,x\n", "7,1\n", fields="y:INT64 item:INT64", join="on_missing: DROP"))


def test_labels_weights_filters_and_later_keys_may_be_joined_or_derived(pipe):
    options = """derived_fields { name: "item" expression: "number // 10" } label_fields: "sold"
        sample_weight: "price" filter: "price < 5" """
    more = {"fields": "number:INT64", "columns": f"{PRICES} sold:INT64", "options": options}
    found = read(pipe("71\n85\n93\n", "7,1,1\n8,9,1\n9,2,0\n", ["Raw(number)"], **more))
    assert (found["number"], found["labels/sold"], found["SAMPLE_WEIGHT"]) == ([71, 93], [1, 0], [1, 2])


def test_a_joined_label_may_have_classes(pipe):
    classes = 'input_fields { input_name: "kind" label_vocab: ["p", "q"] }'
    found = pipe(
        "b\na\n", "p,a,1\nq,b,2\n", fields="item:STRING", table=classes, options='label_fields: "kind"'
    )
    assert read(found)["labels/kind"] == [1, 0]


def test_the_manuals_example(tmp_path):
    write_file(tmp_path / "items.csv", "id,price,genres\n007,1.5,jazz|pop\n8,2,rock\n")
    write_file(tmp_path / "rows.csv", "1,7,8|9\n0,9,\n")
    text = "".join(text for _, text in blocks(ROOT / "docs/joins.md", "protobuf"))
    path = write_file(tmp_path / "shop.config", f'{text} eval_input_path: "rows.csv"')
    found = read(easyinput.Pipeline.from_file(path))
    assert (found["genres"], found["seen_price"]) == ([["jazz", "pop"], ["none"]], [[2, 0], []])


def test_each_unnested_candidate_gets_its_own_entry(pipe):
    options = 'unnest { fields: ["y", "item"] }'
    found = read(pipe("1|0|1,a|z|b\n0,b\n", "a,1\nb,2\n", join="on_missing: DROP", options=options))
    assert (found["price"], found["labels/y"]) == ([1, 2, 2], [1, 1, 0])


def test_one_of_train_sources_may_have_no_match(config, tmp_path):
    sources = "".join(f'train_sources {{ path: "{name}" }}\n' for name in ("rows", "other"))
    path = config("1,z\n1,z\n", "a,1\n")
    write_file(tmp_path / "other", "1,a\n")
    path.write_text(sources + re.sub(r"\w+_input_path.*", "", path.read_text()))
    assert sorted(read(easyinput.Pipeline.from_file(path), "train")["price"]) == [0, 0, 1, 1]


def test_a_table_has_its_own_spellings(pipe):
    more = {
        "columns": f"{PRICES} tags:STRING=none",
        "table": 'separator: ";" decimal_comma: true null_values: "?"',
        "options": 'null_values: "x"',
    }
    rows = {"parquet": {"y": [1, 1], "item": ["a", "b"]}}
    found = read(
        pipe(rows, " a ;1,5;p | x\nb;?;?\n", ["Raw(price)", "Tag(tags) hash_bucket_size: 9"], **more)
    )
    assert (found["price"], found["tags"]) == ([1.5, 0], [["p", "x"], ["none"]])


def test_dates_match_seconds(pipe):
    more = {"fields": "y:INT64 item:STRING ts:INT64", "join": 'time: "ts" table_time: "since"'}
    more["table"] = 'input_fields { input_name: "since" iso_time: true }'
    assert read(pipe("1,a,86399\n1,a,86400\n", "1970-01-02,a,2\n1970-01-01,a,1\n", **more))["price"] == [1, 2]


def test_the_files_of_a_table_may_store_a_field_in_different_forms(pipe, tmp_path):
    more = {"columns": "item:STRING tags:STRING", "table": "input_type: ParquetInput"}
    path = pipe("1,a\n1,b\n1,c\n1,z\n", "", ["Tag(tags) hash_bucket_size: 9"], join='separator: ""', **more)
    (tmp_path / "items").unlink()
    write_file(tmp_path / "items/1.parquet", {"parquet": {"item": ["a"], "tags": [[1, 2]]}})
    write_file(
        tmp_path / "items/2.parquet", {"parquet": {"item": ["b", "c", None], "tags": ["3|4", None, "5"]}}
    )
    assert read(path)["tags"] == [["1", "2"], ["3", "4"], [], []]


class TestLists:
    """A key that is a list, and tables that hold lists."""

    @pytest.mark.parametrize("decoder", DECODERS)
    def test_a_step_may_be_a_list_or_a_vector(self, pipe, decoder):
        features = [
            'Sequence(tags) hash_bucket_size: 9 seq_multi_sep: ";"',
            'Sequence(at) sub_feature_type: RawFeature raw_input_dim: 2 seq_multi_sep: ";"',
        ]
        more = {"columns": "item:STRING tags:STRING at:FLOAT", "options": f"decoder: {decoder}"}
        found = read(pipe("1,b|z|a\n1,\n", "a,p;q,1;2\nb,r,3;4\n", features, **more))
        assert found["tags"] == [[["r"], [], ["p", "q"]], []]
        assert found["at"] == [[[3, 4], [0, 0], [1, 2]], []]

    def test_a_history_of_one_unknown_item_keeps_its_step(self, pipe):
        features = [f"Sequence({name}) hash_bucket_size: 9" for name in ("item", "kind")]
        assert read(pipe("1,z\n1,a|z\n", "a,p\n", features, columns="item:STRING kind:STRING"))["kind"] == [
            [""],
            ["p", ""],
        ]

    def test_a_key_that_nothing_reads_is_one_value_if_the_table_holds_the_sequences(self, pipe):
        found = read(
            pipe(
                "1,a\n1,z\n",
                "a,p|q\n",
                ["Sequence(seen) hash_bucket_size: 9"],
                columns="item:STRING seen:STRING",
            )
        )
        assert found["seen"] == [["p", "q"], []]

    def test_tags_serve_a_key_of_one_value_and_a_list_alike(self, pipe):
        more = {"columns": "item:INT64 tags:STRING=none", "fields": "y:INT64 item:INT64"}
        rows = {"parquet": {"y": [1, 1, 1], "item": [[1], [], [2, 1]]}}
        found = read(pipe(rows, "0,o\n1,p|q\n2,r\n", ["Tag(tags) hash_bucket_size: 9"], **more))
        assert found["tags"] == [["p", "q"], ["none"], ["r", "p", "q"]]

    @pytest.mark.parametrize("decoder", DECODERS)
    @pytest.mark.parametrize(
        "rows", ["0,1|2\n1,\n2,1|\n3,9\n", {"parquet": {"y": range(4), "item": [[1, 2], [], [1, None], [9]]}}]
    )
    def test_an_empty_list_that_no_feature_reads_misses_no_entry(self, pipe, decoder, rows):
        more = {"columns": "item:INT64 tags:STRING", "fields": "y:INT64 item:INT64"}
        arguments = (rows, "1,p\n2,q\n", ["Tag(tags) hash_bucket_size: 9"])
        for join, options in (("DROP", ""), ("BAD_ROW", "ignore_error: true")):
            found = pipe(
                *arguments, join=f"on_missing: {join}", options=f"{options} decoder: {decoder}", **more
            )
            assert read(found) == {"tags": [["p", "q"], []], "labels/y": [0, 1]}

    def test_an_empty_list_misses_no_entry_of_a_later_join(self, pipe, tmp_path):
        write_file(tmp_path / "kinds", "p,P\n")
        second = f'joins {{ path: "kinds" key: "kind" on_missing: DROP {table("kind:STRING name:STRING")} }}'
        more = {"columns": "item:STRING kind:STRING", "options": second}
        found = read(pipe("0,a|a\n1,\n2,z\n3,b\n", "a,p\nb,q\n", ["Tag(name) hash_bucket_size: 9"], **more))
        assert found == {"name": [["P", "P"], []], "labels/y": [0, 1]}

    def test_an_empty_cell_is_a_missing_key_if_the_key_is_one_value(self, pipe):
        more = {"columns": "item:STRING tags:STRING", "join": 'on_missing: DROP separator: ""'}
        assert read(pipe("0,a\n1,\n", "a,p\n", ["Tag(tags) hash_bucket_size: 9"], **more))["labels/y"] == [0]

    def test_check_counts_no_key_in_an_empty_list(self, config, capsys):
        features = ["Tag(tags) hash_bucket_size: 9"]
        main(["check", str(config("0,a|z\n1,\n", "a,p\n", features, columns="item:STRING tags:STRING"))])
        assert "1 of 2 keys (50.0%) miss" in capsys.readouterr().out

    def test_a_list_of_keys_that_is_taken_for_one_value_is_a_bad_row(self, pipe):
        arguments = ("1,a\n1,a|b\n", "a,p|q\nb,r\n", ["Sequence(kind) hash_bucket_size: 9"])
        with pytest.raises(DataError, match=r"rows:2: .* has 2 values, .* set its separator"):
            read(pipe(*arguments, columns="item:STRING kind:STRING"))

    @pytest.mark.parametrize("decoder", DECODERS)
    def test_the_items_of_a_weighted_tag_are_keys_without_their_weights(self, pipe, decoder):
        features = ['Tag(item) kv_separator: ":" hash_bucket_size: 9', "Tag(kind) hash_bucket_size: 9"]
        more = {"columns": "item:STRING kind:STRING", "options": f"decoder: {decoder}"}
        assert read(pipe("1,b:0.5|a\n", "a,p\nb,q\n", features, **more))["kind"] == [["q", "p"]]

    @pytest.mark.parametrize(
        ("rows", "entries"), [("1,a|b|z\n1,\n1,b\n", "a,p\nb,q\n"), ("1,a\n1,z\n1,b\n", "a,p|q|z\nb,q\n")]
    )
    def test_a_list_that_no_feature_reads_passes_through_two_joins(self, pipe, tmp_path, rows, entries):
        write_file(tmp_path / "kinds", "p,5\nq,6\n")
        second = f'joins {{ path: "kinds" key: "kind" {table("kind:STRING rank:FLOAT")} }}'
        features = ["Sequence(rank) sub_feature_type: RawFeature"]
        found = read(pipe(rows, entries, features, columns="item:STRING kind:STRING", options=second))
        assert found["rank"] == [[5, 6, 0], [], [6]]

    def test_a_list_in_a_key_of_two_fields_needs_its_separator(self, pipe):
        more = {"fields": "shop:STRING item:STRING", "key": '["shop", "item"]'}
        more["columns"] = "shop:STRING item:STRING kind:STRING"
        arguments = (
            "s,a|b\n",
            "s,a,p\ns,b,q\n",
            ["Id(shop) hash_bucket_size: 9", "Tag(kind) hash_bucket_size: 9"],
        )
        with pytest.raises(DataError, match=r'"item": has 2 values, .* set its separator'):
            read(pipe(*arguments, join="allow_no_match: true", **more))
        assert read(pipe(*arguments, join='separator: "|"', **more))["kind"] == [["p", "q"]]

    @pytest.mark.parametrize("decoder", DECODERS)
    def test_the_lists_that_a_list_of_keys_finds_are_keys_of_a_later_join(self, pipe, tmp_path, decoder):
        write_file(tmp_path / "kinds", "p,P\nq,Q\n")
        second = f'joins {{ path: "kinds" key: "kind" {table("kind:STRING name:STRING=none")} }}'
        features = [f"Tag({name}) hash_bucket_size: 9" for name in ("item", "name")]
        more = {"columns": "item:STRING kind:STRING", "options": f"{second} decoder: {decoder}"}
        found = read(pipe("1,a|z|b\n1,\n", "a,p|q\nb,q\n", features, **more))
        assert found["name"] == [["P", "Q", "none", "Q"], []]

    def test_each_item_is_taken_as_of_the_rows_time(self, pipe):
        more = {"fields": "y:INT64 item:STRING ts:INT64", "columns": "item:STRING since:INT64 price:FLOAT"}
        features = ["Sequence(price) sub_feature_type: RawFeature"]
        found = pipe(
            "1,a|b,5\n1,a|b,9\n",
            "a,1,1\na,7,2\nb,6,3\n",
            features,
            join='time: "ts" table_time: "since"',
            **more,
        )
        assert read(found)["price"] == [[1, 0], [2, 3]]

    def test_a_joined_history_is_cut_and_packed_as_any_other(self, pipe):
        packing = (
            'dense_packing { row_id_field: "user" history_field: "seen" num_rows_per_batch: 2 seq_len: 2 }'
        )
        more = {
            "fields": "user:INT64",
            "key": '"user"',
            "columns": "user:INT64 seen:INT64",
            "options": packing,
        }
        joined = read(pipe("0\n1\n", "1,5\n0,3|4|6\n", [], **more))
        more |= {"fields": "user:INT64 seen:INT64", "columns": "user:INT64"}
        assert joined == read(pipe("0,3|4|6\n1,5\n", "0\n", [], **more))

    def test_long_lists_of_a_table_make_blocks_smaller(self, pipe):
        reader = pipe(
            "1,a\n" * 4000,
            f"a,{'|'.join('1' * 4000)}\n",
            ["Sequence(seen) num_buckets: 2"],
            columns="item:STRING seen:STRING",
        ).reader()
        assert next(reader.scan(ahead=1)).block.rows < 4000


class TestBadTables:
    """Errors name the table."""

    def test_a_value_that_cannot_be_read_is_named_by_its_line_or_skipped(self, pipe):
        with pytest.raises(DataError, match='items:2: field "price": "x" is not a number'):
            read(pipe("1,a\n", "a,1\nb,x\n"))
        assert read(pipe("1,a\n1,b\n", "a,1\nb,x\n", table="ignore_error: true"))["price"] == [1, 0]

    @pytest.mark.parametrize("decoder", DECODERS)
    def test_an_entry_that_a_feature_rejects_spoils_only_its_own_rows(self, pipe, decoder):
        more = {"features": ['Raw(price) normalizer_fn: "tf.math.log"'], "options": f"decoder: {decoder}"}
        assert read(pipe("1,a\n", "a,1\nb,-1\n", **more))["price"] == [0]
        with pytest.raises(DataError, match=r'rows:2: .*"price", joined from .*items: .*-1'):
            read(pipe("1,a\n1,b\n", "a,1\nb,-1\n", **more))

    def test_a_key_of_another_type(self, pipe):
        with pytest.raises(
            DataError, match=r"""items:1: .*"B07" does not fit. It is read as int64, to match the rows'"""
        ):
            read(pipe("1,7\n", "B07,1\n", fields="y:INT64 item:INT64"))

    def test_keys_that_match_nothing_but_in_predict_mode_or_if_allowed(self, pipe):
        with pytest.raises(
            DataError, match=r'items by item: no row finds an entry.*"7", and the table has "007"'
        ):
            read(pipe("1,\n1,7\n", "007,1\n"))
        assert read(pipe("1,7\n", "007,1\n"), "predict")["price"] == [0]
        assert read(pipe("1,7\n", "007,1\n", join="allow_no_match: true"))["price"] == [0]

    @pytest.mark.parametrize(
        ("entries", "message"),
        [
            ("a,5,1\nb,5,1\na,5,2\n", 'items:3: the key "a" has an entry of that time at .*items:1'),
            ("a,,1\n", "items:1: .* the time is missing"),
            ("a,1700000000,1\n", "their units differ"),
            ("a,1700000000000000,1\n", "time and table_time are in one unit"),
            (",5,1\n", "items: the table has no entry with a key"),
        ],
    )
    def test_times(self, pipe, entries, message):
        more = {"fields": "y:INT64 item:STRING ts:INT64", "columns": "item:STRING since:INT64 price:FLOAT"}
        with pytest.raises(DataError, match=message):
            read(pipe("1,a,1700000000000\n", entries, join='time: "ts" table_time: "since"', **more))

    @pytest.mark.parametrize(("of_rows", "of_table"), [("FLOAT", "INT64"), ("INT64", "FLOAT")])
    def test_a_float_time_that_would_be_rounded(self, pipe, of_rows, of_table):
        more = {"fields": f"item:STRING ts:{of_rows}", "columns": f"item:STRING since:{of_table} price:FLOAT"}
        with pytest.raises(ConfigError, match=r"is a FLOAT, .* Declare it DOUBLE"):
            read(pipe("a,1704412780\n", "a,1704412790,1\n", join='time: "ts" table_time: "since"', **more))

    def test_a_table_over_the_limit_is_refused_unread(self, pipe, tmp_path):
        large = pipe("1,a\n", "")
        with (tmp_path / "items").open("wb") as file:
            file.truncate(2**32 + 1)
        with pytest.raises(
            ConfigError, match=r"config:\d+.*table .*items come to 4,294,967,297.*ignore_size_limits"
        ):
            read(large)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"key": '"itme"', "join": 'table_key: "item"'}, "Did you mean item"),
        ({"join": 'table_key: "id"'}, 'table_key: "id" is not among'),
        ({"join": 'time: "y"'}, "needs both time and table_time"),
        ({"columns": f"{PRICES} y:INT64"}, '"y" is among the input_fields too. Give the join a prefix'),
        ({"fields": "y:INT64 item:FLOAT"}, "floats cannot be matched exactly"),
        ({"key": '"price"', "join": 'table_key: "item"'}, "which it adds itself or a later join does"),
        ({"table": "batch_size: 4"}, "batch_size has no effect in a table"),
        ({"table": "input_type: JSONInput with_header: true"}, "with_header has no effect on JSONInput"),
        ({"join": 'separator: "|"'}, 'the key is a list, so "price" is one too'),
        ({"join": "export_only: true"}, 'export_only: "price" is not among the input_fields'),
        ({"options": 'unnest { fields: "price" }'}, "is joined, which comes after unnest"),
    ],
)
def test_mistakes_in_the_config_have_their_line(pipe, more, message):
    with pytest.raises(ConfigError, match=rf"pipeline.config:\d+.*{message}"):
        pipe("1,a\n", "a,1\n", **more)


def test_a_state_resumes_after_the_table_has_moved_but_not_after_it_has_changed(config, tmp_path):
    path = config("1,a\n1,a\n1,b\n", "a,1\nb,2\n")
    pipe = easyinput.Pipeline.from_file(path)
    batches = pipe.batches("train")
    next(batches)
    write_file(tmp_path / "copy", "a,1\nb,2\n")
    write_file(tmp_path / "items", "a,1\nb,30\n")
    state = batches.state()
    assert next(batches)[0]["price"].tolist() == [2]
    moved = easyinput.Pipeline.from_file(path, {"data_config.joins[0].path": "copy"})
    assert next(moved.batches("train", state))[0]["price"].tolist() == [2]
    with pytest.raises(ConfigError, match=r"cannot resume.*the table .*items"):
        pipe.batches("train", state)


def test_a_cardinality_of_0_is_counted_in_the_table(pipe):
    field = 'input_fields { input_name: "kind" input_type: INT64 cardinality: 0 }'
    assert (
        pipe("1,a\n", "1,a\n6,b\n", ["Id(kind)"], columns="item:STRING", table=field).specs["kind"].size == 7
    )


def test_check_gives_the_share_that_missed_and_peek_the_joined_cells(config, capsys):
    path = str(config("1,a\n0,z\n1,b\n0,a\n", "a,1.5\nb,2\n"))
    assert main(["check", path]) == 0
    assert "items by item: 1 of 4 keys (25.0%) miss" in capsys.readouterr().out
    assert main(["peek", path, "--json"]) == 0
    assert [row["raw"]["price"] for row in json.loads(capsys.readouterr().out)] == [1.5, None, 2]


def test_fit_measures_the_joined_values_of_the_rows(config, tmp_path):
    path = config(
        "1,a\n1,a\n0,b\n",
        "a,p\nb,q\nc,r\n",
        ["Id(kind) hash_bucket_size: 9"],
        columns="item:STRING kind:STRING",
    )
    assert (
        main(["fit", str(path), "--vocabulary", "kind", "--output", str(tmp_path / "new/fitted.config")]) == 0
    )
    fitted = easyinput.Pipeline.from_file(tmp_path / "new/fitted.config")
    assert (read(fitted, encoded=True)["kind"], fitted.specs["kind"].size) == ([0, 0, 1], 3)
