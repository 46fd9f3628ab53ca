"""Each row comes once an epoch, however often the number of workers changes."""

import itertools
import json
import random
from collections import Counter

import pytest

from easyinput import ConfigError
from easyinput.reading import order
from tests.reading.decoded import rows_decoded_from_now
from tests.reading.numbered import FORMATS, flat, numbered, numbers, reading, write
from tests.reading.test_train_sources import mixed, of_source
from tests.support import pipeline, write_file

pytestmark = [pytest.mark.one_release, pytest.mark.usefixtures("small_splits")]


def take(pipe, states, steps, mode="train"):
    """Each worker takes its number of batches, or all for None. Gives their batches and their new states."""
    taken = []
    saved = []
    for index, count in enumerate(steps):
        batches = pipe.batches(mode, state=states, shard=(index, len(steps)))
        taken.append(list(itertools.islice(batches, count)))
        saved.append(json.loads(json.dumps(batches.state())))
    return taken, saved


def through_changes(pipe, seed, most_steps=6, mode="train"):
    """All batches of a job whose workers stop anywhere, and change in number several times."""
    rng = random.Random(seed)
    states = None
    batches = []
    for changes_left in reversed(range(rng.randint(2, 5))):
        choices = [0, None, *range(most_steps)] if changes_left else [None]
        taken, states = take(pipe, states, rng.choices(choices, k=rng.randint(1, 5)), mode)
        rng.shuffle(states)
        batches += itertools.chain(*taken)
    return batches, states


@pytest.mark.parametrize(("seed", "form"), list(enumerate(FORMATS)))
def test_each_row_of_any_format_comes_once_an_epoch(tmp_path, seed, form):
    pipe = numbered(tmp_path, form, (330, 0, 1, 69), "shuffle: true num_epochs: 2")
    batches, _ = through_changes(pipe, seed)
    assert sorted(flat(batches)) == sorted([*range(400)] * 2)


@pytest.mark.parametrize("seed", range(16))
def test_each_good_row_comes_once_an_epoch_under_any_options(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    if seed % 2:
        monkeypatch.setitem(vars(order.ORDER), "block_bytes", 80)
    epochs = rng.choice([1, 1, 4])
    options = (
        f"shuffle: {seed % 4 < 3} cache: {rng.choice([True, False])} num_epochs: {epochs}"
        f" shuffle_buffer_size: {rng.choice([1, 100])} batch_size: {rng.choice([3, 16])}"
        ' ignore_error: true filter: "n % 7 != 0"'
    )
    bad = set(range(5, 200, 23))
    pipe = numbered(tmp_path, rng.choice(["csv", "gzip", "parquet"]), (150, 50), options, bad)
    batches, _ = through_changes(pipe, seed)
    assert sorted(flat(batches)) == sorted([n for n in range(200) if n % 7 and n not in bad] * epochs)


def test_eval_rows_can_be_dealt_out_too(tmp_path):
    batches, _ = through_changes(numbered(tmp_path, options="num_epochs: 3"), 1, mode="eval")
    assert sorted(flat(batches)) == list(range(300))


@pytest.mark.parametrize("block_bytes", [80, 1 << 20])
def test_each_bad_row_is_counted_by_one_worker(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setitem(vars(order.ORDER), "block_bytes", block_bytes)
    options = 'shuffle: true ignore_error: true filter: "n < 590" batch_size: 8'
    pipe = numbered(tmp_path, sizes=(600,), options=options, bad=range(0, 590, 10))
    states = None
    for steps in [(3, 9, 0), (1, 0, 5, 2, 1), (2, 6)]:
        _, states = take(pipe, states, steps)
    readers = [pipe.reader("train", (index, 3)) for index in range(3)]
    for reader in readers:
        list(reader.batches(states))
    counts = readers[0].counts + readers[1].counts + readers[2].counts
    assert (counts.rows, counts.skipped.total(), counts.dropped.total()) == (590, 59, 10)


@pytest.mark.parametrize("form", ["csv", "gzip", "parquet"])
def test_every_state_after_a_change_gives_exactly_the_remaining_batches(tmp_path, form):
    pipe = numbered(tmp_path, form, (400,), "shuffle: true num_epochs: 2 batch_size: 23")
    _, states = take(pipe, take(pipe, None, (1, 2, 1))[1], (1, 0, 1, 2, 1))
    batches = pipe.batches("train", state=states, shard=(1, 2))
    saved = [json.dumps(batches.state())]
    expected = []
    for features, _ in batches:
        expected.append(features["n"].tolist())
        saved.append(json.dumps(batches.state()))
    assert max(map(len, saved)) < 1200
    for taken, state in enumerate(saved):
        resumed = pipe.batches("train", state=json.loads(state), shard=(1, 2))
        assert numbers(resumed) == expected[taken:]
        assert resumed.state() == json.loads(saved[-1])


def test_the_next_epoch_has_the_usual_shards(tmp_path):
    pipe = numbered(tmp_path, options="shuffle: true num_epochs: 2")
    dealt, _ = take(pipe, take(pipe, None, (1, 2, 3))[1], (None, None))
    for rows, usual in zip(map(flat, dealt), map(flat, take(pipe, None, (None, None))[0]), strict=True):
        assert rows[-len(usual) // 2 :] == usual[len(usual) // 2 :]


@pytest.mark.parametrize(("form", "files"), [("csv", 1), ("tfrecord", 1), ("gzip", 1), ("parquet", 2)])
def test_the_rest_is_spread_evenly_and_little_is_decoded_twice(tmp_path, monkeypatch, form, files):
    options = "shuffle: true shuffle_buffer_size: 1 batch_size: 10"
    pipe = numbered(tmp_path, form, [2100 // files] * files, options)
    _, states = take(pipe, None, (5, None, 30))
    decoded = rows_decoded_from_now(monkeypatch)
    shares = [len(flat(batches)) for batches in take(pipe, states, [None] * 4)[0]]
    assert shares == pytest.approx([sum(shares) / 4] * 4, rel=0.3)
    # Besides its own rows, a worker decodes a window of each old shard that it has a part of.
    assert sum(shares) <= sum(decoded) < sum(shares) + 6 * 150


def test_workers_that_stopped_together_divide_compressed_files_of_unknown_length_evenly(tmp_path):
    pipe = numbered(tmp_path, "gzip", [70] * 30, "shuffle: true shuffle_buffer_size: 1 batch_size: 10")
    shares = [len(flat(batches)) for batches in take(pipe, take(pipe, None, [20] * 3)[1], [None] * 4)[0]]
    assert shares == pytest.approx([375] * 4, rel=0.3)


def test_a_shard_that_is_many_epochs_behind_leaves_small_states(tmp_path):
    pipe = numbered(tmp_path, sizes=(12,), options="num_epochs: 40 batch_size: 8")
    before, states = take(pipe, None, (1, None))
    between, states = take(pipe, states, (0, 3, 1))
    assert max(len(json.dumps(state)) for state in states) < 900
    after, _ = take(pipe, states, (None,))
    assert Counter(flat(itertools.chain(*before, *between, *after))) == dict.fromkeys(range(12), 40)


def test_a_random_subset_keeps_its_rows(tmp_path):
    numbered(tmp_path)
    path = f"{tmp_path}/part-*#random=0-60%"
    pipe = pipeline(tmp_path, "y:INT64 n:INT64 note:STRING", ["Id(n)"], None, "shuffle: true", path=path)
    batches, _ = through_changes(pipe, 3, most_steps=30)
    assert sorted(flat(batches)) == sorted(flat(pipe.batches("train")))


def test_unnested_rows_come_once_and_downsampled_ones_at_most_once(tmp_path):
    text = "".join(f"1|0|0,{n}|{n + 1}|{n + 2}\n" for n in range(0, 1500, 3))
    options = """shuffle: true batch_size: 16 shuffle_buffer_size: 1
        unnest { fields: ["y", "n"] separator: "|" } downsample { where: "y == 0" keep: 0.5 }"""
    batches, _ = through_changes(pipeline(tmp_path, "y:INT64 n:INT64", ["Id(n)"], text, options), 5)
    rows = flat(batches)
    assert len(set(rows)) == len(rows) == pytest.approx(1000, abs=60)
    assert set(rows) >= set(range(0, 1500, 3))


def test_each_row_keeps_its_pointwise_negatives(tmp_path):
    text = "".join(f"1,{n},{n % 50}\n" for n in range(400))
    options = """shuffle: true batch_size: 16 shuffle_buffer_size: 1
        pointwise_sampler { item_id_field: "item" user_id_field: "n" num_sample: 2 }"""
    pipe = pipeline(tmp_path, "y:INT64 n:INT64 item:INT64", ["Id(n)", "Id(item)"], text, options)
    batches, _ = through_changes(pipe, 5)
    assert Counter(flat(batches)) == dict.fromkeys(range(400), 3)
    assert sum(labels["y"].sum() for _, labels in batches) == 400


def test_shared_negatives_are_not_drawn_as_before(tmp_path):
    header = "id:int64\tweight:float\tattributes:string\n"
    items = write_file(tmp_path / "items", header + "".join(f"{n}\t1\t{n}\n" for n in range(300)))
    options = f"""shuffle: true batch_size: 10
        negative_sampler {{ input_path: "{items}" item_id_field: "n" attr_fields: "n" num_sample: 4 }}"""
    text = "".join(f"1,{n}\n" for n in range(200))
    batches, _ = through_changes(pipeline(tmp_path, "y:INT64 n:INT64", ["Id(n)"], text, options), 5, 3)
    assert sorted(n for batch in numbers(batches) for n in batch[:-4]) == list(range(200))
    assert len({tuple(batch[-4:]) for batch in numbers(batches)}) == len(batches)


@pytest.mark.parametrize(("seed", "small"), [(0, 900), (5, 40), (6, 2)])
def test_the_first_of_several_sources_comes_once_and_the_others_in_proportion(tmp_path, seed, small):
    batches, _ = through_changes(mixed(tmp_path, (700, small)), seed)
    assert sorted(of_source(flat(batches), 0)) == list(range(700))
    assert len(of_source(flat(batches), 1)) == pytest.approx(300, abs=15)


def test_a_state_of_version_1_ends_its_epoch_with_the_rows_that_it_had_left(tmp_path):
    state = json.loads(
        '{"version": 1, "mode": "train", "shard": [0, 1], "config": "5d32e60ee94397bf",'
        ' "files": "dbfce82a8a575046", "epoch": 1, "piece": 8, "row": 33, "batches": 77,'
        ' "rows_seen": 300, "skipped": {}}'
    )
    pipe = numbered(tmp_path, options="shuffle: true num_epochs: 2 batch_size: 5")
    first, states = take(pipe, [state], (1, 9, 0))
    rest, _ = take(pipe, states, (None, None))
    assert sorted(flat(itertools.chain(*first, *rest))) == sorted(flat(pipe.batches("train", state=state)))


def test_a_delta_table_stays_at_the_version_of_the_old_workers(tmp_path):
    deltalake = pytest.importorskip("deltalake")
    import pyarrow

    table = tmp_path / "table"
    deltalake.write_deltalake(table, pyarrow.table({"y": [1] * 40, "n": range(40)}))
    pipe = pipeline(tmp_path, "y:INT64 n:INT64", ["Id(n)"], None, "input_type: ParquetInput", path=table)
    before, states = take(pipe, None, (1, 2))
    deltalake.write_deltalake(table, pyarrow.table({"y": [1], "n": [40]}), mode="append")
    between, states = take(pipe, states, (1, 0, 1))
    after, _ = take(pipe, states, (None,))
    assert sorted(flat(itertools.chain(*before, *between, *after))) == list(range(40))


def test_a_list_that_is_not_one_state_for_each_shard_is_refused(tmp_path):
    pipe = numbered(tmp_path)
    _, old = take(pipe, None, (1, 1, 1))
    _, two = take(pipe, old, (1, 1))
    _, three = take(pipe, two, (1, 1, 1))
    _, reseeded = take(reading(tmp_path, options="seed: 9"), None, (1, 1, 1))
    for states, message in [
        ([], "is empty"),
        (old[:2], r"no state for shard \(2, 3\)"),
        ([*old, old[1]], r"2 states for shard \(1, 3\)"),
        ([*old[:2], None], "holds None"),
        ([*old[:2], "text"], "not one that"),
        ([*old[:2], two[1]], "mixes states of 2 shards with those of 3"),
        ([*old[:2], three[2]], "different changes"),
        ([*old[:2], reseeded[2]], "input config"),
        ([two[0], two[1] | {"leftovers": [{}]}], "not one that"),
        (old[0], "list of all shards"),
    ]:
        with pytest.raises(ConfigError, match=message):
            pipe.batches("train", state=states, shard=(0, 5))


def test_a_change_in_a_file_that_a_worker_has_taken_over_is_refused(tmp_path):
    pipe = numbered(tmp_path, sizes=(100, 100, 100))
    _, states = take(pipe, take(pipe, None, (None, None, 1))[1], (0, 0))
    write(tmp_path / "part-02", "csv", range(299, 199, -1))
    with pytest.raises(ConfigError, match="files have changed"):
        pipe.batches("train", state=states[0], shard=(0, 2))


def test_candidate_lists_take_only_the_same_number_of_shards(tmp_path):
    pipe = numbered(tmp_path, options='candidate_lists { size: 2 item_id_field: "n" }')
    before, states = take(pipe, None, (1, 2), "eval")
    after, _ = take(pipe, states, (None, None), "eval")
    assert sorted(flat(itertools.chain(*before, *after))) == list(range(300))
    with pytest.raises(ConfigError, match="Under candidate_lists that number cannot change"):
        take(pipe, states, (1,), "eval")


def test_a_redundant_chiefs_state_is_passed_over(tmp_path):
    pipe = numbered(tmp_path, options="chief_redundant: true")
    (_, *before), states = take(pipe, None, (5, 1, 2))
    (_, *after), _ = take(pipe, states, [None] * 4)
    assert sorted(flat(itertools.chain(*before, *after))) == list(range(300))
