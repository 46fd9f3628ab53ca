"""A file that changes after it was listed is never read as if it had not."""

import os
import random

import pytest

from easyinput import DataError
from easyinput.formats.streams import read_stream
from easyinput.reading.files import find_files
from tests.inputs.test_compression import CODECS
from tests.reading.numbered import flat, numbered
from tests.support import write_file

pytestmark = pytest.mark.one_release


def age(path):
    """The clock of a disk ticks slowly, so a file from just now could get the same time again."""
    os.utime(path, (1e9, 1e9))


def replace(path):
    write_file(path.with_name("new"), path.read_bytes()).replace(path)


def replace_keeping_its_time(path):
    listed = path.stat().st_ctime_ns
    replace(path)
    while path.stat().st_ctime_ns == listed or path.stat().st_mtime != 1e9:
        age(path)


def rewrite(path):
    with path.open("r+b") as file:
        file.write(path.read_bytes())


def grow(path):
    with path.open("ab") as file:
        file.write(b"\n")


CHANGES = [replace, replace_keeping_its_time, rewrite, grow, lambda path: os.truncate(path, 20)]


def after_a_first_batch(folder, form):
    pipe = numbered(folder, form, (50,), "num_epochs: 200 batch_size: 50 num_parallel_calls: 1")
    age(folder / "part-00")
    batches = pipe.batches("train")
    next(batches)
    return batches


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("form", ["csv", "gzip", "tfrecord", "parquet"])
def test_a_change_during_a_run_stops_it(tmp_path, form, change):
    batches = after_a_first_batch(tmp_path, form)
    change(tmp_path / "part-00")
    with pytest.raises(DataError, match="part-00: the file was changed or replaced"):
        flat(batches)


def test_new_rights_and_links_are_no_change(tmp_path):
    batches = after_a_first_batch(tmp_path, "csv")
    (tmp_path / "part-00").chmod(0o400)
    os.link(tmp_path / "part-00", tmp_path / "backup")
    assert len(flat(batches)) == 199 * 50


@pytest.mark.parametrize("compression", [None, "gzip", "zstd", "zip"])
def test_a_change_in_the_middle_of_a_stream_is_seen(tmp_path, compression):
    path = write_file(tmp_path / "data", CODECS.get(compression, bytes)(random.Random(0).randbytes(3 << 20)))
    age(path)
    parts = read_stream(find_files([str(path)])[0], compression, 1 << 16)
    next(parts)
    rewrite(path)
    with pytest.raises(DataError, match="data: the file was changed or replaced"):
        list(parts)
