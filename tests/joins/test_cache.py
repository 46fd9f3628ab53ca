"""Joins under `cache`."""

import pytest

import easyinput
from tests.joins.market import Market, table
from tests.support import DECODERS, flatten, read, write_config, write_file

pytestmark = pytest.mark.one_release


@pytest.mark.parametrize("decoder", DECODERS)
def test_every_epoch_has_the_joined_values(tmp_path, decoder):
    market = Market(0)
    path = market.config(tmp_path, f"cache: true num_epochs: 3 decoder: {decoder}")
    found = read(easyinput.Pipeline.from_file(path), "train", encoded=True)
    expected = market.expected(market.rows * 3)
    assert {key: found[key] for key in expected} == expected


def shop(folder, options):
    write_file(
        folder / "prices", "".join(f"{item},{day},{item + day}\n" for item in range(7) for day in (0, 20))
    )
    join = f"""joins {{ path: "prices" key: "item" time: "day" table_time: "since" on_missing: DROP
        {table("item:INT64 since:INT64 price:FLOAT")} }}"""
    rows = "".join(f"1,{day % 9},{day}\n" for day in range(40))
    options += f" {join} shuffle: true num_epochs: 3 batch_size: 8"
    return write_config(folder, "y:INT64 item:INT64 day:INT64", ["Raw(item)", "Raw(price)"], rows, options)


@pytest.mark.parametrize(
    "options", ["", 'pointwise_sampler { item_id_field: "item" num_sample: 1 exclude_positives: false }']
)
def test_the_batches_are_those_without_a_cache_and_resume(tmp_path, options):
    path = shop(tmp_path, options)
    expected = list(map(flatten, easyinput.Pipeline.from_file(path).batches("train")))
    pipe = easyinput.Pipeline.from_file(path, {"data_config.cache": True})
    assert list(map(flatten, pipe.batches("train"))) == expected
    batches = pipe.batches("train")
    for _ in range(6):
        next(batches)
    assert list(map(flatten, pipe.batches("train", batches.state()))) == expected[6:]


def test_a_new_iterator_gets_a_changed_table(tmp_path):
    pipe = easyinput.Pipeline.from_file(shop(tmp_path, "cache: true"))
    assert len(read(pipe, "train")["price"]) == 3 * 32
    write_file(tmp_path / "prices", "1,0,99\n")
    assert read(pipe, "train")["price"] == [99] * 3 * 5
