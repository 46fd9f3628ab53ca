import random

import pytest

from easyinput import DataError
from easyinput.schema import EVAL
from easyinput.spark.folders import shared_folder
from easyinput.spark.shards import shards_of
from easyinput.storage.outputs import output_path
from tests import support
from tests.storage.conftest import memory  # noqa: F401

pytestmark = pytest.mark.one_release


@pytest.mark.parametrize("form", [{}, {"gzip": True}, {"encoding": "utf-16"}])
def test_shards_end_to_end_are_in_file_order(tmp_path, small_splits, small_shards, form):
    numbers = random.Random(0).sample(range(10**6), 900)
    for name, part in zip("abcd", (numbers[:2], numbers[2:600], [], numbers[600:]), strict=True):
        support.write_file(tmp_path / "rows" / name, {"text": "".join(f"{n}\n" for n in part), **form})
    pipe = support.pipeline(tmp_path, "n:INT64", ["Id(n) num_buckets: 1000000"], path=tmp_path / "rows")
    segments = shards_of(pipe.reader(EVAL).files, pipe.schema.data, cores=2)
    blocks = (decoded.block for each in segments for decoded in pipe.reader(EVAL, segments=each).scan())
    read = [n for block in blocks for column in block.columns.values() for n in column.values.ravel()]
    assert read == numbers
    assert len(segments) > (1 if form else 2)


def test_a_folder_in_a_store_is_marked_until_it_is_whole(memory):  # noqa: F811
    def write(url, fails):
        with shared_folder(url) as folder:
            with output_path(f"{folder}/part_00000.parquet") as path:
                path.write_text("rows")
            assert memory.exists(f"{url}/UNFINISHED")
            if fails:
                raise DataError("a bad row")

    with pytest.raises(DataError, match="a bad row"):
        write("memory://shop/failed", fails=True)
    write("memory://shop/whole", fails=False)
    assert memory.find("/shop") == ["/shop/whole/_SUCCESS", "/shop/whole/part_00000.parquet"]
