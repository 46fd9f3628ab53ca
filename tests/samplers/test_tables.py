"""A drawn item's fields, from a `table` block and from joins."""

import json

import pytest

from easyinput.errors import ConfigError, DataError
from easyinput.planning import batch_plan
from tests.samplers.draws import EDGE_HEADER, ITEM_HEADER, fits, write_table
from tests.support import DECODERS, flatten, pipeline, read, write_file

pytestmark = pytest.mark.one_release

IDS = [5, 3, 8, 0, 1, 9, 2, 7]
WEIGHTS = [1, 4, 0, 2, 2, 8, 1, 3]
ROWS = [(1, user, IDS[user % 2], 10 * user) for user in range(6)]
FIELDS = "y:INT64 user:INT64 item:INT64 ts:INT64"
IDS_ALONE = ["Id(user) num_buckets: 10", "Id(item) num_buckets: 10"]
JOINED = [*IDS_ALONE, "Id(brand) num_buckets: 50", "Id(tier) num_buckets: 500", "Tag(tags) num_buckets: 50"]
TIER = 'derived_fields { name: "tier" expression: "brand * 10" }'
EDGES = 'user_input_path: "users.tsv" user_id_field: "user" item_input_path: "PATH"'
POSITIVE = 'pos_edge_input_path: "edges.tsv"'
HARD = 'hard_neg_edge_input_path: "edges.tsv" num_hard_sample: 1'
SAMPLERS = {
    "negative_sampler": 'input_path: "PATH"',
    "negative_sampler_in_memory": 'input_path: "PATH"',
    "negative_sampler_v2": f"{EDGES} {POSITIVE}",
    "hard_negative_sampler": f"{EDGES} {HARD}",
    "hard_negative_sampler_v2": f"{EDGES} {POSITIVE} {HARD} exclude_positives: false",
    "pointwise_sampler": 'input_path: "PATH" user_id_field: "user"',
}


def block(fields, options="with_header: true"):
    declared = [(field + ":STRING").split(":") for field in fields.split()]
    listed = " ".join(
        f'input_fields {{ input_name: "{name}" input_type: {kind} }}' for name, kind, *_ in declared
    )
    return f"table {{ {options} {listed} }}"


TABLE = block("id:INT64 w:FLOAT brand:INT64 tags")
JOIN = f'joins {{ path: "items.csv" key: "item" table_key: "id" {TABLE} }} {TIER}'


def sampler(kind, path, more="", count=3):
    tables = SAMPLERS[kind].replace("PATH", path)
    return f'{kind} {{ {tables} item_id_field: "item" num_sample: {count} {more} }}'


@pytest.fixture
def shop(tmp_path):
    """Item i has the brand 20 + i, and the tags i and 30 + i."""
    items = [
        (item, weight, 20 + item, f"{item}|{30 + item}") for item, weight in zip(IDS, WEIGHTS, strict=True)
    ]
    write_file(
        tmp_path / "items.csv", "id,w,brand,tags\n" + "".join(",".join(map(str, row)) + "\n" for row in items)
    )
    write_table(tmp_path / "items.tsv", ITEM_HEADER, [(*row[:2], f"{row[2]}:{row[3]}") for row in items])
    write_table(tmp_path / "users.tsv", "id:int64\tweight:float\n", [(0, 1)])
    write_table(tmp_path / "edges.tsv", EDGE_HEADER, [(0, 7, 1)])

    def make(options, features=JOINED, has_own_fields=False):
        fields = f"{FIELDS} brand:INT64 tags:STRING" if has_own_fields else FIELDS
        rows = [(*row, 20 + row[2], f"{row[2]}|{30 + row[2]}") if has_own_fields else row for row in ROWS]
        return pipeline(
            tmp_path, fields, features, "".join(",".join(map(str, row)) + "\n" for row in rows), options
        )

    return make


def assert_items_have_their_own_fields(rows):
    assert set(rows["item"]) > set(IDS[:2])
    assert rows["brand"] == [20 + item for item in rows["item"]]
    assert rows["tier"] == [200 + 10 * item for item in rows["item"]]
    assert rows["tags"] == [[item, 30 + item] for item in rows["item"]]


@pytest.mark.parametrize("kind", SAMPLERS)
def test_a_table_block_and_a_join_give_the_batches_of_easyrecs_form(shop, kind):
    as_block = sampler(kind, "items.csv", f'{TABLE} table_key: "id" weight_field: "w"')
    in_easyrec_form = sampler(kind, "items.tsv", 'attr_fields: ["brand", "tags"]')
    for mode in ("train", "eval")[: 1 if kind == "pointwise_sampler" else 2]:
        expected = read(shop(f"{in_easyrec_form} {TIER}", has_own_fields=True), mode, encoded=True)
        assert_items_have_their_own_fields(expected)
        assert read(shop(f"{as_block} {TIER}", has_own_fields=True), mode, encoded=True) == expected
        for options in (as_block, in_easyrec_form, sampler(kind, "items.tsv")):
            assert read(shop(f"{options} {JOIN}"), mode, encoded=True) == expected


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("pool", ["", "num_items: 4"], ids=["the rows' items", "a range"])
def test_pointwise_negatives_need_only_the_join(shop, pool, decoder):
    options = f'pointwise_sampler {{ item_id_field: "item" num_sample: 9 exclude_positives: false {pool} }}'
    rows = read(shop(f"{options} {JOIN} decoder: {decoder}"), "train", encoded=True)
    assert set(rows["item"]) == {3, 5, *(range(4) if pool else ())}
    assert rows["tier"] == [200 + 10 * item for item in rows["item"]]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (
            {"parquet": {"item": IDS, "w": WEIGHTS, "tags": [[item, 30 + item] for item in IDS]}},
            "ParquetInput",
        ),
        (
            "".join(
                json.dumps({"item": i, "w": w, "tags": [i, 30 + i]}) + "\n"
                for i, w in zip(IDS, WEIGHTS, strict=True)
            ),
            "JSONInput",
        ),
    ],
    ids=["Parquet", "JSON Lines"],
)
def test_a_typed_table_has_its_own_lists_defaults_and_filter(tmp_path, shop, content, options):
    write_file(tmp_path / "typed", content)
    brand = 'input_fields { input_name: "brand" allow_absent: true default_val: "7" }'
    table = block("item:INT64 w:FLOAT tags:INT64", f'input_type: {options} filter: "w != 8" {brand}')
    pipe = shop(
        f'{sampler("negative_sampler", "typed", table + """ weight_field: "w" """, 5000)} {TIER}',
        JOINED,
        True,
    )
    first = flatten(next(pipe.batches()))
    drawn = first["item"][2:]
    assert fits(drawn, [2, 2, 1, 0, 0, 0, 0, 3])
    assert first["tags"][2:] == [[item, 30 + item] for item in drawn]
    assert set(first["brand"][2:]) == {7}


def test_without_a_weight_field_all_items_weigh_the_same(shop):
    first = flatten(next(shop(f"{sampler('negative_sampler', 'items.csv', TABLE, 5000)} {JOIN}").batches()))
    assert fits(first["item"][2:], [item in IDS[2:] for item in range(10)])
    assert set(first["sampling_probability"]) == {1 / 8}


@pytest.mark.parametrize("kind", ["negative_sampler", "pointwise_sampler"])
def test_an_item_whose_rows_a_join_drops_is_never_drawn(tmp_path, shop, kind):
    write_file(tmp_path / "all.csv", "".join(f"{item}\n" for item in range(10)))
    options = sampler(kind, "all.csv", block("item", ""), 200)
    rows = read(shop(f"{options} {JOIN.replace(' key:', ' on_missing: DROP key:')}"), "train", encoded=True)
    assert set(rows["item"]) == set(IDS)
    with pytest.raises(DataError, match=r'all\.csv:5: .*no entry for "4"'):
        read(shop(f"{options} {JOIN.replace(' key:', ' on_missing: BAD_ROW key:')}"), "train")


def test_a_negative_gets_the_entry_of_its_rows_time_and_a_shared_one_is_refused(tmp_path, shop):
    entries = "".join(f"{item},{since},{item + since}\n" for item in IDS for since in (10, 30))
    write_file(tmp_path / "prices.csv", entries)
    table = block("item:INT64 since:INT64 price:INT64", "")
    join = f'joins {{ path: "prices.csv" key: "item" time: "ts" table_time: "since" {table} }}'
    features = [*IDS_ALONE, "Raw(price)"]
    rows = read(
        shop(f"{sampler('pointwise_sampler', 'items.tsv', count=20)} {join}", features), "train", True
    )
    since = {0: None, 1: 10, 2: 10, 3: 30, 4: 30, 5: 30}
    pairs = zip(rows["user"], rows["item"], strict=True)
    assert rows["price"] == [item + since[user] if since[user] else 0 for user, item in pairs]
    with pytest.raises(ConfigError, match=r'"price" mixes "item".* share their negatives, but no time'):
        shop(f"{sampler('negative_sampler', 'items.tsv')} {join}", features)


def test_a_row_without_a_key_finds_no_entry_for_its_negatives_either(tmp_path):
    write_file(
        tmp_path / "pairs.csv", "".join(f"{shop},{item},{1 + shop}\n" for shop in (0, 1) for item in (3, 5))
    )
    table = block("shop:INT64 item:INT64 stock:INT64", "")
    options = f"""joins {{ path: "pairs.csv" key: ["shop", "item"] {table} }}
        pointwise_sampler {{ item_id_field: "item" num_sample: 2 exclude_positives: false }}"""
    pipe = pipeline(
        tmp_path, "y:INT64 shop:INT64 item:INT64", ["Raw(stock)"], "1,0,3\n1,,5\n1,1,5\n", options
    )
    assert read(pipe, "train", encoded=True)["stock"] == [1, 1, 1, 0, 0, 0, 2, 2, 2]


def test_planning_the_negatives_opens_no_table(tmp_path, shop):
    pipe = shop(
        f"{sampler('pointwise_sampler', 'items.tsv')} {JOIN}", ["Combo(user,brand) hash_bucket_size: 9"]
    )
    (tmp_path / "items.csv").unlink()
    assert batch_plan(pipe.schema, "train", encoded=True).row_options == ["pointwise_sampler"]


def test_candidate_lists_have_joined_fields(shop):
    rows = read(shop(f'candidate_lists {{ size: 2 item_id_field: "item" }} {JOIN}'), encoded=True)
    assert (rows["item"], rows["tier"]) == ([3, 5] * 3, [230, 250] * 3)


def test_a_resumed_run_notices_a_changed_table(tmp_path, shop):
    write_file(tmp_path / "ids.csv", "3\n5\n7\n")
    options = f"{sampler('negative_sampler', 'ids.csv', block('item', ''))} {JOIN}"
    batches = shop(options).batches()
    next(batches)
    state = batches.state()
    assert list(map(flatten, shop(options).batches(state=state))) == list(map(flatten, batches))
    write_file(tmp_path / "items.csv", (tmp_path / "items.csv").read_text().replace(",27,", ",28,"))
    with pytest.raises(ConfigError, match=r"items\.csv"):
        shop(options).batches(state=state)


@pytest.mark.parametrize("kind", SAMPLERS)
def test_no_sampler_copies_the_events_of_an_items_joined_field(shop, kind):
    count = 'input_fields { input_name: "views" input_type: INT64 events_by: "brand" }'
    with pytest.raises(
        ConfigError, match='"views", which is made of the earlier events of the row\'s "brand"'
    ):
        shop(f"{sampler(kind, 'items.tsv')} {JOIN} {count}", [*IDS_ALONE, "Raw(views)"])


@pytest.mark.parametrize(
    ("more", "complaint"),
    [
        (TABLE, 'table_key.*"item"'),
        (f'{TABLE} table_key: "id" weight_field: "v"', 'weight_field.*"v"'),
        (f'{TABLE} table_key: "id" attr_fields: "ts"', '"ts", which the table block lacks'),
        (f'{TABLE} table_key: "id" attr_delimiter: ";"', "attr_delimiter has no effect"),
        (block("item", "batch_size: 3"), "batch_size has no effect in a table"),
        ('weight_field: "ts"', "weight_field has no effect"),
    ],
)
def test_options_that_do_not_fit_the_table_are_refused(shop, more, complaint):
    with pytest.raises(ConfigError, match=complaint):
        shop(sampler("negative_sampler", "items.csv", more), IDS_ALONE)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("5,1", "an earlier line has this id"),
        (",1", "an empty id"),
        ("4,x", "no number"),
        ("4,-1", "negative"),
    ],
)
def test_a_bad_line_of_a_table_block_is_named(tmp_path, shop, line, complaint):
    write_file(tmp_path / "bad.csv", f"5,1\n{line}\n")
    options = sampler("negative_sampler", "bad.csv", block("item w", "") + ' weight_field: "w"')
    with pytest.raises(DataError, match=f"bad.csv:2: .*{complaint}"):
        shop(f"{options} ignore_error: true", IDS_ALONE).batches()
