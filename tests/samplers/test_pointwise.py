import json
import tracemalloc
from collections import Counter

import numpy as np
import pytest

from easyinput.errors import ConfigError, DataError
from tests import read_ahead
from tests.samplers.draws import ITEM_HEADER, fits, write_table
from tests.support import DECODERS, flatten, pipeline, read

FIELDS = "y:INT64 user:INT64 item:INT64"
FEATURES = ["Id(user) num_buckets: 5000", "Id(item) num_buckets: 10"]


def sampled(
    folder, pairs, sampler="num_sample: 4 num_items: 10", options="shuffle: true batch_size: 100", **more
):
    data = "".join(",".join(map(str, (1, *pair))) + "\n" for pair in pairs)
    block = f'pointwise_sampler {{ user_id_field: "user" item_id_field: "item" {sampler} }}'
    return pipeline(
        folder, more.get("fields", FIELDS), more.get("features", FEATURES), data, f"{block} {options}"
    )


def triples(pipe, shard=(0, 1)):
    rows = read(pipe, "train", encoded=True, shard=shard)
    return np.array([rows["labels/y"], rows["user"], rows["item"]]).T


def test_each_row_comes_once_with_its_uniform_negatives_over_all_shards(tmp_path):
    pairs = [(user, user % 3) for user in range(2000)]
    pipe = sampled(tmp_path, pairs, "num_sample: 4 num_items: 10 exclude_positives: false")
    shards = [triples(pipe, (index, 3)) for index in range(3)]
    labels, users, items = np.concatenate(shards).T
    assert sorted(zip(users[labels == 1], items[labels == 1], strict=True)) == pairs
    assert (np.bincount(users[labels == 0]) == 4).all()
    assert fits(items[labels == 0], [1] * 10)
    assert len({tuple(shard[:100, 2]) for shard in shards}) == 3


def test_positives_lie_at_random_among_the_negatives(tmp_path):
    labels, users, _ = triples(sampled(tmp_path, [(user, 0) for user in range(2000)])).T
    places = np.flatnonzero(labels)
    assert fits(places // 500, [1] * 20)
    assert fits(np.minimum(np.diff(places) - 1, 10), [*(0.2 * 0.8 ** np.arange(10)), 0.8**10])
    assert np.mean(np.abs(np.diff(users)) <= 1) < 0.01


def test_a_seed_repeats_while_epochs_and_other_seeds_differ(tmp_path):
    def negatives(options):
        pipe = sampled(tmp_path, [(user, 0) for user in range(50)], options=f"num_epochs: 2 {options}")
        return [sorted(map(tuple, epoch)) for epoch in np.split(triples(pipe), 2)]

    first, second = negatives("shuffle: true batch_size: 64")
    assert [first, second] == negatives("shuffle: true batch_size: 70 cache: true")
    assert first != second
    assert first != negatives("shuffle: true batch_size: 64 seed: 1")[0]


@pytest.mark.parametrize("shuffle", ["true", "false"])
def test_resuming_gives_the_same_negatives(tmp_path, shuffle):
    options = f"shuffle: {shuffle} batch_size: 7 num_epochs: 2"
    pipe = sampled(tmp_path, [(user, user) for user in range(9)], "num_sample: 2", options)
    batches = pipe.batches()
    seen = [(flatten(batch), json.loads(json.dumps(batches.state()))) for batch in batches]
    assert [len(batch["user"]) for batch, _ in seen] == [7] * 7 + [5]
    for taken in (1, 3, 4, 7):
        assert [flatten(batch) for batch in pipe.batches(state=seen[taken - 1][1])] == [
            b for b, _ in seen[taken:]
        ]


def test_exclusion_covers_the_items_that_other_shards_hold_and_stays_uniform(tmp_path):
    owned = {0: [0, 1, 5, 9], 1: [4], 2: [0, 1, 2, 3, 4, 5, 7, 8, 9]}
    pairs = sorted(
        ((user, item) for user, items in owned.items() for item in items), key=lambda pair: pair[1]
    )
    pipe = sampled(tmp_path, pairs, "num_sample: 1000 num_items: 10", "batch_size: 5000")
    labels, users, items = np.concatenate([triples(pipe, (index, 2)) for index in range(2)]).T
    for user, own in owned.items():
        assert fits(items[(labels == 0) & (users == user)], [item not in own for item in range(10)])


def test_a_user_who_has_every_item_is_named_with_a_line(tmp_path):
    pairs = [("ann", 0), ("bob", 0), ("bob", 1), ("ann", 0)]
    more = {"fields": "y:INT64 user:STRING item:INT64", "features": FEATURES[1:]}
    with pytest.raises(DataError, match='data:2: user "bob" has all 2 items'):
        sampled(tmp_path, pairs, "num_sample: 1 num_items: 2", **more).batches()


def test_the_table_supplies_attributes_and_crosses_are_made_anew(tmp_path):
    rows = [(item, 1, "|".join(["t"] * item) + f":{item * 10}") for item in (2, 0, 1)]
    write_table(tmp_path / "items.tsv", ITEM_HEADER, rows)
    features = [
        *FEATURES,
        "Tag(tags) hash_bucket_size: 9",
        "Raw(age)",
        "Combo(user,item) feature_name: 'pair' hash_bucket_size: 9 combo_join_sep: '_'",
        "Expr(age,price) feature_name: 'sum' expression: 'age + price'",
    ]
    pipe = sampled(
        tmp_path,
        [(5, 2, "t|t", 20, 1), (6, 1, "t", 10, 2)],
        'num_sample: 20 num_items: 3 input_path: "items.tsv" attr_fields: ["tags", "price"]',
        fields=f"{FIELDS} tags:STRING price:INT64 age:INT64",
        features=features,
    )
    batch = read(pipe, "train")
    users, items = batch["user"], batch["item"]
    assert set(items) == {0, 1, 2}
    assert batch["tags"] == [["t"] * item for item in items]
    assert batch["age"] == [user - 4 for user in users]
    assert batch["pair"] == [f"{user}_{item}" for user, item in zip(users, items, strict=True)]
    assert batch["sum"] == [user - 4 + item * 10 for user, item in zip(users, items, strict=True)]


def test_drawn_items_are_hashed_as_the_files_spell_them(tmp_path):
    more = {"fields": "y:INT64 user:INT64 item:STRING", "features": ["Id(item) hash_bucket_size: 1000"]}
    pipe = sampled(tmp_path, [(1, 0), (2, 1)], "num_sample: 30 num_items: 2", **more)
    assert set(read(pipe, "train")["item"]) == {"0", "1"}
    assert set(read(pipe, "train", True)["item"]) == set(read(pipe, "eval", True)["item"])


def test_items_that_a_feature_or_the_table_lacks_are_refused(tmp_path):
    with pytest.raises(ConfigError, match=r"num_items is 11, but .* 10 num_buckets"):
        sampled(tmp_path, [(1, 0)], "num_sample: 1 num_items: 11").batches()
    write_table(tmp_path / "items.tsv", ITEM_HEADER, [(0, 1, 0), (2, 1, 2)])
    with pytest.raises(DataError, match=r"items.tsv: there is no item 1,"):
        sampled(tmp_path, [(1, 0)], 'num_sample: 1 num_items: 3 input_path: "items.tsv"').batches()


def test_only_training_gets_negatives(tmp_path):
    pipe = sampled(tmp_path, [(1, 2)])
    assert Counter(read(pipe, "train")["labels/y"]) == {1: 1, 0: 4}
    assert read(pipe, "eval")["item"] == read(pipe, "predict")["item"] == [2]


def test_an_epoch_is_never_held_in_memory(tmp_path, monkeypatch):
    # tracemalloc does not see mapped pages.
    monkeypatch.setattr("easyinput.buffers._LEAST_MAPPED_BYTES", 1 << 62)
    batches = sampled(
        tmp_path, [(user, 0) for user in range(1000)], "num_sample: 10000 num_items: 10"
    ).batches
    next(batches())
    read_ahead.wait()
    tracemalloc.start()
    started = batches()
    next(started)
    read_ahead.wait()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 1000 * 10000 / 4


def negatives(pipe, *keys, shard=(0, 1)):
    rows = read(pipe, "train", shard=shard)
    return {tuple(rows[key][at] for key in keys) for at, label in enumerate(rows["labels/y"]) if not label}


SHOP = {
    "fields": "y:INT64 user:INT64 item:STRING kind:INT64",
    "features": ["Id(user)", "Id(item) hash_bucket_size: 99", "Id(kind) num_buckets: 20"],
}


@pytest.mark.parametrize("decoder", DECODERS)
def test_every_shard_draws_from_the_items_of_all_good_rows_with_their_own_fields(tmp_path, decoder):
    rows = [(1, "pen", 10), (2, "ink", 11), (3, "", 12), ("x", "bad", 13), (4, "pad", 14), (5, "ink", 15)]
    options = f"decoder: {decoder} bad_rows {{ action: SKIP max_fraction: 1 }}"
    pipe = sampled(tmp_path, rows, 'num_sample: 40 attr_fields: "kind"', options, **SHOP)
    for index in range(2):
        assert negatives(pipe, "item", "kind", shard=(index, 2)) == {("pen", 10), ("ink", 11), ("pad", 14)}
    assert {item for user, item in negatives(pipe, "user", "item") if user == 2} == {"pen", "pad"}


def test_held_out_rows_give_no_item(tmp_path):
    pipe = sampled(tmp_path, [(user, f"i{user}", 1) for user in range(20)], "num_sample: 40", **SHOP)
    pipe.config.train_input_path += "#random=0-50%"
    pipe.config.eval_input_path += "#random=50-100%"
    rows = read(pipe, "train")
    positives = {(item,) for item, label in zip(rows["item"], rows["labels/y"], strict=True) if label}
    assert 2 < len(positives) < 18
    assert negatives(pipe, "item") == positives


@pytest.mark.parametrize(
    ("field", "feature", "items", "drawn"),
    [
        ("STRING", "num_buckets: 9", ["7", "07", "8"], {(1, 8), (2, 8), (3, 7)}),
        ("DOUBLE", "hash_bucket_size: 9 precision: 1", [0.5, 0.5, 0.7], {(1, "0.7"), (2, "0.7"), (3, "0.5")}),
    ],
)
def test_items_are_told_apart_as_their_feature_does(tmp_path, field, feature, items, drawn):
    more = {"fields": f"y:INT64 user:INT64 item:{field}", "features": ["Id(user)", f"Id(item) {feature}"]}
    pipe = sampled(tmp_path, list(enumerate(items, 1)), "num_sample: 20", **more)
    assert negatives(pipe, "user", "item") == drawn


def test_native_lists_are_looked_up_and_crossed_with_the_drawn_item(tmp_path):
    columns = {"y": [1, 1], "user": [1, 2], "item": ["a", "b"], "likes": [["a:1", "b:2"], ["a:3", "b:4"]]}
    columns["tags"] = [["p", "q"], ["r"]]
    features = [
        "Lookup(item,likes) feature_name: 'like' num_buckets: 9",
        "Tag(tags) hash_bucket_size: 9",
        "Combo(user,tags) hash_bucket_size: 9 combo_input_seps: ['', '|']",
    ]
    sampler = (
        'pointwise_sampler { user_id_field: "user" item_id_field: "item" attr_fields: "tags" num_sample: 1 }'
    )
    fields = "y:INT64 user:INT64 item:STRING likes:STRING tags:STRING"
    rows = read(pipeline(tmp_path, fields, features, {"parquet": columns}, sampler), "train")
    assert rows["like"] == [[1], [2], [4], [3]]
    assert rows["tags"] == rows["user_1"] == [["p", "q"], ["r"], ["r"], ["p", "q"]]


def with_table(folder, items, sampler=""):
    write_table(folder / "items.tsv", ITEM_HEADER, items)
    options = f'num_sample: 50 input_path: "items.tsv" attr_fields: "kind" {sampler}'
    return sampled(folder, [(1, items[0][0], 1)], options, **SHOP)


@pytest.mark.parametrize(
    ("option", "drawn"),
    [("", {"1", "3"}), ("num_items: 3", {"1"}), ("ignore_weights: true", {"1", "2", "3"})],
)
def test_a_tables_item_of_weight_0_is_never_drawn(tmp_path, option, drawn):
    pipe = with_table(tmp_path, [(0, 1, 10), (1, 5, 11), (2, 0, 12), (3, 1, 13)], option)
    assert negatives(pipe, "item", "kind") == {(item, 10 + int(item)) for item in drawn}


def test_a_table_may_have_text_ids(tmp_path):
    assert negatives(with_table(tmp_path, [("pen", 1, 1), ("ink", 1, 2)]), "item", "kind") == {("ink", 2)}


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("num_items: 2", r'\[0, 2\), .*data:1 has item "pen"'),
        ('input_path: "items.tsv"', "items.tsv: .*matches no"),
    ],
)
def test_items_that_match_no_row_are_refused_unless_that_is_allowed(tmp_path, source, complaint):
    write_table(tmp_path / "items.tsv", ITEM_HEADER, [(0, 1, 0), (1, 1, 0)])
    with pytest.raises(DataError, match=complaint):
        sampled(tmp_path, [(1, "pen", 1)], f"num_sample: 30 {source}", **SHOP).batches()
    pipe = sampled(tmp_path, [(1, "pen", 1)], f"num_sample: 30 {source} allow_unmatched: true", **SHOP)
    assert negatives(pipe, "item") == {("0",), ("1",)}


def log_with(kind):
    random = np.random.default_rng(0)
    pairs = [(user, int(item)) for user in range(40) for item in random.choice(20, 5, replace=False)]
    return [(user, item, kind(user, item, row)) for row, (user, item) in enumerate(pairs)]


@pytest.mark.parametrize(
    "kind",
    [lambda user, item, row: item % 3, lambda user, item, row: item if row % 50 else 0],
    ids=["always", "nearly"],
)
def test_a_field_that_follows_the_item_must_be_drawn_with_it(tmp_path, kind):
    with pytest.raises(ConfigError, match=r'config:\d+: .*Add "kind" to attr_fields'):
        sampled(tmp_path, log_with(kind), "num_sample: 1", **SHOP).batches()
    for option in ('attr_fields: "kind"', "copy_item_fields: true"):
        assert (
            len(read(sampled(tmp_path, log_with(kind), f"num_sample: 1 {option}", **SHOP), "train")["kind"])
            == 400
        )


@pytest.mark.parametrize(
    "rows",
    [
        log_with(lambda user, item, row: 1),
        log_with(lambda user, item, row: int(row == 7)),
        log_with(lambda user, item, row: user % 4),
        log_with(lambda user, item, row: row // 20),
        [(user, item, user % 2) for user in range(40) for item in range(user % 2, 8, 2)],
        [(user, user, user % 20) for user in range(200)],
    ],
    ids=["constant", "rare", "the user's", "the day", "the country of both", "no item twice"],
)
def test_other_fields_are_copied_from_the_row(tmp_path, rows):
    pipe = sampled(tmp_path, rows, "num_sample: 1", "batch_size: 500", **SHOP)
    assert negatives(pipe, "user", "kind") == {(user, kind) for user, _, kind in rows}


@pytest.mark.parametrize(
    ("sampler", "complaint"),
    [
        ("", "no user_id_field"),
        ('user_id_field: "user" num_items: 5 attr_fields: "kind"', "Remove num_items"),
        ('user_id_field: "user" ignore_weights: true', "has no table"),
    ],
)
def test_options_that_do_not_go_together_are_refused(tmp_path, sampler, complaint):
    options = f'pointwise_sampler {{ item_id_field: "item" num_sample: 1 {sampler} }}'
    with pytest.raises(ConfigError, match=complaint):
        pipeline(tmp_path, SHOP["fields"], SHOP["features"], "", options)


@pytest.mark.parametrize("ids", ["num_buckets: 4", "hash_bucket_size: 4"])
def test_a_config_of_version_1_draws_from_the_features_range_and_among_own_items(tmp_path, ids):
    sampler = 'pointwise_sampler { item_id_field: "item" num_sample: 50 }'
    pipe = pipeline(tmp_path, FIELDS, [f"Id(item) {ids}"], "1,1,2\n", sampler, "format_version: 1")
    assert {int(item) for (item,) in negatives(pipe, "item")} == {0, 1, 2, 3}


def test_the_only_other_field_is_taken_for_the_user(tmp_path):
    sampler = 'pointwise_sampler { item_id_field: "item" num_sample: 20 }'
    pipe = pipeline(tmp_path, FIELDS, FEATURES, "1,1,5\n1,1,6\n1,2,7\n", sampler)
    assert negatives(pipe, "user", "item") == {(1, 7), (2, 5), (2, 6)}
