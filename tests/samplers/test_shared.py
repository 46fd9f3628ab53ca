import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from easyinput.cli import main
from easyinput.errors import ConfigError, DataError
from easyinput.samplers.keys import RowIndex
from easyinput.samplers.weighted import WeightedRows
from tests.samplers.draws import EDGE_HEADER, ITEM_HEADER, fits, write_table
from tests.support import DECODERS, flatten, pipeline, read, write_file

WEIGHTS = [5, 5, 1, 0, 2, 4, 8, 16, 0.5, 3]
FIELDS = "y:INT64 user:INT64 item:INT64 brand:STRING"
FEATURES = ["Id(user) num_buckets: 10", "Id(item) num_buckets: 10", "Id(brand) vocab_list: ['b0', 'b1']"]
COMMON = 'item_id_field: "item" attr_fields: ["item", "brand"]'
EDGES = 'user_input_path: "users.tsv" item_input_path: "items.tsv" user_id_field: "user"'
POSITIVE, HARD = 'pos_edge_input_path: "pos.tsv"', 'hard_neg_edge_input_path: "hard.tsv" num_hard_sample: 2'
IN_MEMORY = "negative_sampler_in_memory"
SAMPLERS = {
    "negative_sampler": 'input_path: "items.tsv"',
    IN_MEMORY: 'input_path: "items.tsv"',
    "negative_sampler_v2": f"{EDGES} {POSITIVE}",
    "hard_negative_sampler": f"{EDGES} {HARD}",
    "hard_negative_sampler_v2": f"{EDGES} {POSITIVE} {HARD}",
}


@pytest.fixture
def shop(tmp_path):
    """Makes pipelines over rows in which user 7 has item 0 and user 8 has item 1."""
    items = [(item, weight, f"{item}:b{item % 2}") for item, weight in enumerate(WEIGHTS)]
    write_table(tmp_path / "items.tsv", ITEM_HEADER, items)
    write_table(tmp_path / "users.tsv", "id:int64\tweight:float\n", [(7, 1), (8, 1), (9, 1)])
    write_table(tmp_path / "pos.tsv", EDGE_HEADER, [(7, 0, 1), (8, 1, 1), (7, 7, 1), (8, 99, 1), (9, 6, 1)])
    write_table(tmp_path / "hard.tsv", EDGE_HEADER, [(8, 2, 1), (8, 3, 7), (8, 3, 6), (8, 4, 2), (9, 5, 1)])

    def make(
        kind="negative_sampler", count="num_sample: 5", options="", features=FEATURES, repeats=1, top=""
    ):
        sampler = f"{kind} {{ {SAMPLERS[kind]} {COMMON} {count} }}"
        return pipeline(
            tmp_path, FIELDS, features, "1,7,0,b0\n1,8,1,b1\n" * repeats, f"{sampler} {options}", top
        )

    return make


def drawn(pipe, mode="train", **more):
    return [features["item"][2:].tolist() for features, _ in pipe.batches(mode, **more)]


@pytest.mark.parametrize("batch_size", [6, 20_000])
@pytest.mark.parametrize("kind", ["negative_sampler", "hard_negative_sampler"])
def test_fused_features_of_a_shuffled_batch_stay_those_of_one_item(shop, kind, batch_size):
    features = [
        "Id(item) num_buckets: 10",
        "Id(item) feature_name: 'again' num_buckets: 20",
        "Raw(item) feature_name: 'number'",
        "Raw(item) feature_name: 'half' max_val: 2",
    ]
    options = f"shuffle: true num_epochs: 1 batch_size: {batch_size}"
    batches = list(shop(kind, options=options, features=features, repeats=batch_size).batches("train"))
    assert len(batches) == 2
    for batch, labels in batches:
        items = batch["item"]
        assert len(labels["y"]) == batch_size
        assert set(items[:batch_size]) <= {0, 1}
        assert set(items[batch_size:]) - {0, 1}
        assert (
            batch["again"].tolist()
            == batch["number"].tolist()
            == (2 * batch["half"]).tolist()
            == items.tolist()
        )
        np.testing.assert_allclose(
            batch["sampling_probability"], np.take(WEIGHTS, items) / sum(WEIGHTS), 1e-6
        )


@pytest.mark.parametrize("kind", [kind for kind in SAMPLERS if kind != IN_MEMORY])
def test_draws_follow_the_weights_of_the_items_that_are_not_excluded(shop, kind):
    rows = read(shop(kind, "num_sample: 20000"), "train", encoded=True)
    allowed = np.array(WEIGHTS)
    allowed[[0, 1, 7] if kind.endswith("v2") else [0, 1]] = 0
    assert fits(rows["item"][2:20002], allowed)
    assert rows["brand"] == [item % 2 for item in rows["item"]]
    assert rows["sampling_probability"] == pytest.approx([WEIGHTS[i] / sum(WEIGHTS) for i in rows["item"]])
    assert (rows["user"], rows["labels/y"]) == ([7, 8], [1, 1])


def test_a_uniform_sampler_would_fail_that_test():
    allowed = np.array([0, 0, *WEIGHTS[2:]])
    assert not fits(np.random.default_rng(0).choice(np.flatnonzero(allowed), 20000), allowed)


@given(
    st.lists(st.sampled_from([0, 0, 1, 1, 2.5, 7, 30]), min_size=1, max_size=40).filter(any), st.booleans()
)
def test_any_weights_are_followed_even_when_nearly_all_weight_is_excluded(weights, has_giant):
    table = WeightedRows(np.array([*weights, 1e9 * has_giant], np.float32))
    assert fits(table.draw(20000, np.array([len(weights), -1]), np.uint64(1), 0), weights)


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-3, 3), max_size=30), st.booleans())
def test_the_index_finds_the_first_row_of_a_key(keys, is_range):
    wanted = [*keys, *range(-4, 5), -(2**63)]
    keys = list(range(-2, len(keys))) if is_range else keys
    found = RowIndex(np.array(keys, np.int64)).find(np.array(wanted))
    assert found.tolist() == [keys.index(key) if key in keys else -1 for key in wanted]


def test_a_seed_repeats_while_batches_epochs_shards_and_other_seeds_differ(shop):
    def draws(options, **more):
        return drawn(shop(count="num_sample: 30", options=f"num_epochs: 2 {options}", repeats=4), **more)

    first = draws("seed: 1")
    assert first == draws("seed: 1 num_parallel_calls: 1 cache: true")
    others = [*draws("seed: 2"), *draws("seed: 1", shard=(1, 2))]
    assert len({tuple(batch) for batch in first + others}) == 8 + 8 + 4


def test_resuming_gives_the_same_negatives_unless_the_table_changed(shop, tmp_path):
    pipe = shop("hard_negative_sampler_v2", options="num_epochs: 2 shuffle: true", repeats=3)
    batches = pipe.batches()
    seen = [(flatten(batch), json.loads(json.dumps(batches.state()))) for batch in batches]
    for taken in (1, 3, 4):
        assert [flatten(batch) for batch in pipe.batches(state=seen[taken - 1][1])] == [
            b for b, _ in seen[taken:]
        ]
    write_table(tmp_path / "pos.tsv", EDGE_HEADER, [(7, 0, 1)])
    with pytest.raises(ConfigError, match="files have changed"):
        pipe.batches(state=seen[0][1])


def test_hard_negatives_are_the_heaviest_distinct_edges_and_a_user_may_have_none(shop):
    [batch] = map(flatten, shop("hard_negative_sampler").dataset())
    assert batch["item"][7:] == [3, 4]
    assert batch["hard_neg_indices"] == [[1, 0], [1, 1]]
    assert batch["sampling_probability"][7:] == pytest.approx([0, 2 / sum(WEIGHTS)])


def test_eval_has_its_own_count_and_predict_needs_no_table(shop, tmp_path):
    pipe = shop(count="num_sample: 5 num_eval_sample: 3")
    assert [len(drawn(pipe, mode)[0]) for mode in ("train", "eval")] == [5, 3]
    (tmp_path / "items.tsv").unlink()
    assert read(pipe, "predict") == {"user": [7, 8], "item": [0, 1], "brand": ["b0", "b1"]}


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("encoded", [False, True])
def test_attributes_pass_through_the_same_features_as_the_rows(tmp_path, decoder, encoded):
    fields = "y:INT64 item:STRING price:DOUBLE=7 tags:STRING age:DOUBLE"
    features = [
        "Id(item) hash_bucket_size: 1000",
        "Raw(price) min_val: 0 max_val: 10",
        "Raw(age) min_val: 0 max_val: 10",
        "Tag(tags) hash_bucket_size: 1000 kv_separator: ':'",
        "Combo(item,tags) feature_name: 'both' hash_bucket_size: 1000 combo_join_sep: '_'",
    ]
    table = '\ufeffid:string\tw:float\tattrs:string\r\nfirst\t1\t1;x\r\n\r\n"second\t1\t;p:2|q'
    write_file(tmp_path / "items.tsv", {"text": table, "gzip": True})
    sampler = (
        'input_path: "items.tsv" item_id_field: "item" attr_fields: ["price", "tags"] attr_delimiter: ";"'
    )
    options = f"decoder: {decoder} negative_sampler {{ {sampler} num_sample: 1 }}"
    sampled = read(pipeline(tmp_path, fields, features, "1,first,1,x,5\n", options), "train", encoded)
    both = read(
        pipeline(tmp_path, fields, features, '1,first,1,x,5\n1,"""second",,p:2|q,5\n'), "train", encoded
    )
    assert sampled.pop("sampling_probability") == [0.5, 0.5]
    assert sampled == {
        key: rows[:1] if key.startswith(("age", "labels")) else rows for key, rows in both.items()
    }


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("items.tsv", "5\t1\t5:b1\n", "items.tsv:1: .*header"),
        ("items.tsv", ITEM_HEADER, "items.tsv: .*no items"),
        ("items.tsv", ITEM_HEADER + "5\t1\t5:b1\n\n6 1 6:b0\n", "items.tsv:4: .*3 columns"),
        ("items.tsv", ITEM_HEADER + "5\t-1\t5:b1\n", "items.tsv:2: .*negative weight"),
        ("items.tsv", ITEM_HEADER + "5\tnan\t5:b1\n", "items.tsv:2: .*weight"),
        ("items.tsv", ITEM_HEADER + "5\t1\t5:b1:x\n", "items.tsv:2: .*attr_delimiter"),
        ("items.tsv", ITEM_HEADER + "5\t1\tfive:b1\n", 'items.tsv:2: field "item": "five"'),
        ("items.tsv", ITEM_HEADER + "\t1\t5:b1\n", "items.tsv:2: .*empty id"),
        ("items.tsv", ITEM_HEADER + "5\t1\t6:b1\n", "items.tsv:2: the id differs"),
        ("items.tsv", ITEM_HEADER + "5\t1\t5:b\n2\t1\t2:b\n5\t1\t5:b\n", "items.tsv:4: an earlier line"),
        ("users.tsv", "id:int64\tweight:float\n7\t-2\n", "users.tsv:2: .*negative weight"),
        ("pos.tsv", EDGE_HEADER + "7\tx\t1\n", 'pos.tsv:2: field "item"'),
        ("hard.tsv", EDGE_HEADER + "7\t2\t1\n7\t77\t1\n", "hard.tsv:3: .*not in .*items.tsv"),
        ("pos.tsv", EDGE_HEADER + "".join(f"7\t{i}\t1\n" for i in range(10)), "items.tsv: no item is left"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_table_is_named_with_its_line(shop, tmp_path, name, text, complaint):
    write_file(tmp_path / name, text)
    with pytest.raises(DataError, match=complaint):
        read(shop("hard_negative_sampler_v2", options="ignore_error: true"), "train")


def test_lines_are_counted_across_the_pieces_of_a_large_table(shop, tmp_path):
    rows = [(item, 1 - 2 * (item == 39_000), f"{item}:b0") for item in range(40_000)]
    write_table(tmp_path / "items.tsv", ITEM_HEADER, rows)
    with pytest.raises(DataError, match=r"items.tsv:39002: "):
        shop(features=["Id(item)"]).batches()


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"count": "num_sample: 1 attr_fields: 'brnd'"}, r'config:\d+: .*"brnd".*Did you mean brand'),
        ({"count": "num_sample: 1 attr_fields: 'y'"}, r'config:\d+: .*"y" is the user, a label'),
        ({"count": ""}, r"config:\d+: negative_sampler has no num_sample"),
        ({"features": ["Combo(user,item) hash_bucket_size: 9"]}, r'config:\d+: feature "user" mixes "item"'),
    ],
)
def test_a_bad_sampler_config_is_named_with_its_line(shop, change, complaint):
    with pytest.raises(ConfigError, match=complaint):
        shop(**change)


def test_the_in_memory_sampler_draws_uniformly_without_replacement(shop):
    pipe = shop(IN_MEMORY, repeats=400)
    batches = drawn(pipe)
    assert {len(set(batch)) for batch in batches} == {5}
    assert fits(np.concatenate(batches), [0, 0, 1, 0, 1, 1, 1, 1, 1, 1])
    assert next(pipe.batches())[0]["sampling_probability"] == pytest.approx([1 / 9] * 7)
    assert sorted(drawn(shop(IN_MEMORY, "num_sample: 7"))[0]) == [2, 4, 5, 6, 7, 8, 9]
    with pytest.raises(DataError, match=r"items.tsv: .*Lower num_sample"):
        drawn(shop(IN_MEMORY, "num_sample: 8"))


def test_the_in_memory_sampler_of_version_1_draws_by_weight(shop):
    assert drawn(shop(IN_MEMORY, "num_sample: 50", top="format_version: 1")) == drawn(
        shop(count="num_sample: 50")
    )


@pytest.mark.parametrize(("top", "are_drawn"), [("", False), ("format_version: 1", True)])
def test_positive_rows_that_the_edges_lack_are_no_negatives(shop, tmp_path, top, are_drawn):
    write_table(tmp_path / "pos.tsv", EDGE_HEADER, [(7, 7, 1)])
    [items] = drawn(shop("negative_sampler_v2", "num_sample: 200", top=top))
    assert set(items) & {0, 1, 7} == ({0, 1} if are_drawn else set())


@pytest.mark.parametrize(
    ("kind", "option", "hard"),
    [
        ("hard_negative_sampler", "", [7, 4]),
        ("hard_negative_sampler_v2", "", [4, 5]),
        ("hard_negative_sampler_v2", "exclude_positives: false", [0, 7]),
    ],
)
def test_a_users_positive_gives_way_to_the_next_hard_edge(shop, tmp_path, kind, option, hard):
    write_table(tmp_path / "hard.tsv", EDGE_HEADER, [(7, 0, 9), (7, 7, 8), (7, 4, 7), (7, 5, 6)])
    assert drawn(shop(kind, f"num_sample: 1 {option}"))[0][1:] == hard


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("items.tsv", ITEM_HEADER + "5\t1\t5:b1\n", 'starts with item "5", and .*data:1 has item "0"'),
        ("users.tsv", "id:int64\tweight:float\n70\t1\n", 'starts with user "70"'),
        ("pos.tsv", EDGE_HEADER + "0\t7\t1\n", "swapped"),
        ("pos.tsv", EDGE_HEADER + "7\t99\t1\n", "item table"),
        ("pos.tsv", EDGE_HEADER, "empty"),
        ("hard.tsv", EDGE_HEADER + "9\t5\t1\n", "matches no training row"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_table_that_matches_no_row_is_refused_before_the_first_batch(shop, tmp_path, name, text, complaint):
    write_file(tmp_path / name, text)
    kind = "negative_sampler" if name == "items.tsv" else "hard_negative_sampler_v2"
    with pytest.raises(DataError, match=f"{name}: .*{complaint}.*allow_unmatched"):
        shop(kind, options="num_epochs: 0").batches()
    assert drawn(shop(kind), "eval")
    assert drawn(shop(kind, "num_sample: 5 allow_unmatched: true"))
    assert drawn(shop(kind, top="format_version: 1"))


def test_a_match_in_another_shard_is_enough(shop, tmp_path):
    write_table(tmp_path / "items.tsv", ITEM_HEADER, [(1, 1, "1:b1"), (5, 1, "5:b1")])
    assert read(shop(), "train", shard=(0, 2))["user"] == [7]


@pytest.mark.one_release
def test_check_reports_a_table_that_matches_no_row(shop, tmp_path, capsys):
    shop()
    write_table(tmp_path / "items.tsv", ITEM_HEADER, [(5, 1, "5:b1")])
    assert main(["check", str(tmp_path / "pipeline.config")]) == 1
    assert "items.tsv: the table matches no training row" in capsys.readouterr().out
