import json
import tracemalloc
from collections import Counter

import numpy as np
import pytest

from easyinput.errors import ConfigError, DataError
from tests.samplers.draws import ITEM_HEADER, fits, write_table
from tests.support import flatten, pipeline, read

FIELDS = "y:INT64 user:INT64 item:INT64"
FEATURES = ["Id(user) num_buckets: 5000", "Id(item) num_buckets: 10"]


def sampled(folder, pairs, sampler="num_sample: 4", options="shuffle: true batch_size: 100", **more):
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
    pipe = sampled(tmp_path, pairs)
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
    pipe = sampled(
        tmp_path, [(user, user) for user in range(9)], "num_sample: 2 exclude_positives: true", options
    )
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
    pipe = sampled(tmp_path, pairs, "num_sample: 1000 exclude_positives: true", "batch_size: 5000")
    labels, users, items = np.concatenate([triples(pipe, (index, 2)) for index in range(2)]).T
    for user, own in owned.items():
        assert fits(items[(labels == 0) & (users == user)], [item not in own for item in range(10)])


def test_a_user_who_has_every_item_is_named_with_a_line(tmp_path):
    pairs = [("ann", 0), ("bob", 0), ("bob", 1), ("ann", 0)]
    more = {"fields": "y:INT64 user:STRING item:INT64", "features": FEATURES[1:]}
    with pytest.raises(DataError, match='data:2: user "bob" has all 2 items'):
        sampled(tmp_path, pairs, "num_sample: 1 num_items: 2 exclude_positives: true", **more).batches()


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
    pipe = sampled(tmp_path, [(1, 0), (1, 1)], "num_sample: 30 num_items: 2", **more)
    assert set(read(pipe, "train")["item"]) == {"0", "1"}
    assert set(read(pipe, "train", True)["item"]) == set(read(pipe, "eval", True)["item"])
    with pytest.raises(ConfigError, match=r"config:\d+: .*Set num_items"):
        sampled(tmp_path, [(1, 0)], **more).batches()


def test_items_that_a_feature_or_the_table_lacks_are_refused(tmp_path):
    with pytest.raises(ConfigError, match=r"num_items is 11, but .* 10 num_buckets"):
        sampled(tmp_path, [(1, 0)], "num_sample: 1 num_items: 11").batches()
    write_table(tmp_path / "items.tsv", ITEM_HEADER, [(0, 1, 0), (2, 1, 2)])
    with pytest.raises(DataError, match=r"items.tsv: there is no item 1,"):
        sampled(tmp_path, [(1, 0)], 'num_sample: 1 input_path: "items.tsv"').batches()


def test_only_training_gets_negatives(tmp_path):
    pipe = sampled(tmp_path, [(1, 2)])
    assert Counter(read(pipe, "train")["labels/y"]) == {1: 1, 0: 4}
    assert read(pipe, "eval")["item"] == read(pipe, "predict")["item"] == [2]


def test_an_epoch_is_never_held_in_memory(tmp_path):
    batches = sampled(tmp_path, [(user, 0) for user in range(1000)], "num_sample: 10000").batches
    next(batches())
    tracemalloc.start()
    started = batches()
    next(started)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 1000 * 10000 / 4
