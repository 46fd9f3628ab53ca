"""A join's table in a store."""

import pytest

from tests.joins.market import table
from tests.support import pipeline, read

pytestmark = pytest.mark.one_release


def test_a_table_in_a_store_is_joined_and_read_again_once_it_has_changed(s3, tmp_path):
    s3.put("items/kind=a/part.csv", b"item,price\n7,1\n")
    s3.put("items/kind=b/part.csv", b"item,price\n8,2\n")
    block = table("item:INT64 price:FLOAT kind:STRING", "with_header: true")
    join = f'joins {{ path: "s3://shop/items/" key: "item" {block} }}'
    pipe = pipeline(tmp_path, "item:INT64", ["Raw(price)", "Id(kind) hash_bucket_size: 9"], "8\n9\n7\n", join)
    rows = read(pipe)
    assert (rows["price"], rows["kind"]) == ([2, 0, 1], ["b", "", "a"])
    s3.put("items/kind=b/part.csv", b"item,price\n8,3\n")
    assert read(pipe)["price"] == [3, 0, 1]
