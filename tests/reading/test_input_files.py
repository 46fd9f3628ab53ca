"""What a shard reads to find its rows."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from easyinput import DataError, Pipeline
from easyinput.reading.files import DataFile
from easyinput.reading.input_files import InputFiles
from tests.reading.numbered import flat, numbered
from tests.support import pipeline, read

pytestmark = pytest.mark.one_release

SPLIT = 16 << 10
FIELDS = "y:INT64 n:INT64 note:STRING"


@contextlib.contextmanager
def splits_of(size):
    with pytest.MonkeyPatch.context() as patch:
        for module in ("reading.splits", "formats.text.file", "formats.tfrecord.file"):
            patch.setattr(f"easyinput.{module}.SPLIT_BYTES", size)
        patch.setattr("easyinput.formats.text.file.HEAD_BYTES", size // 4)
        patch.setattr("easyinput.formats.tfrecord.file._SLACK_BYTES", size // 64)
        yield


@pytest.fixture
def reads(monkeypatch):
    """The ranges read so far, with None for each time that a file was opened."""
    ranges, read_range, open_file = [], DataFile.read, DataFile.open

    def noted_read(file, start, stop):
        data = read_range(file, start, stop)
        ranges[-1:] = [(start, start + len(data))] * bool(len(data))
        return data

    monkeypatch.setattr(DataFile, "read", noted_read)
    monkeypatch.setattr(DataFile, "open", lambda file: ranges.append(None) or open_file(file))
    with splits_of(SPLIT):
        yield ranges


@given(st.lists(st.integers(0, 9), max_size=6), st.integers(1, 12))
def test_each_byte_falls_to_the_shard_that_its_place_among_all_bytes_gives(sizes, count):
    files = [DataFile(str(at), size) for at, size in enumerate(sizes)]
    listed = InputFiles(files)
    ranges = [
        (index, each) for index in range(count) for each in listed.ranges([listed.segment_of((index, count))])
    ]
    assert all(each.start < each.stop for _, each in ranges)
    found = [(index, each.file, at) for index, each in ranges for at in range(each.start, each.stop)]
    places = [(file, at) for file in files for at in range(file.size)]
    assert found == [(at * count // len(places), *place) for at, place in enumerate(places)]


def third_of_four(pipe, reads, size):
    """That shard's reads beyond the file's head, the ends of its stretch, and its iterator."""
    batches = pipe.batches("train", shard=(2, 4))
    assert flat(batches)
    epoch = [(start, stop) for start, stop in reads if stop > SPLIT // 4]
    return epoch, size // 2, size * 3 // 4, batches


@pytest.mark.parametrize(
    ("form", "reads_a_split"), [("csv", 1), ("rtp", 1), ("tfrecord", 0.5), ("multiline", 3)]
)
def test_a_shard_reads_its_own_stretch_and_little_else(tmp_path, reads, form, reads_a_split):
    pipe = numbered(tmp_path, form, (12_000,), "batch_size: 4000 num_parallel_calls: 1")
    epoch, start, stop, batches = third_of_four(pipe, reads, (tmp_path / "part-00").stat().st_size)
    assert all(start - 2 * SPLIT < first and last < stop + 2 * SPLIT for first, last in epoch)
    assert sum(last - first for first, last in epoch) < 1.2 * (stop - start)
    assert len(epoch) <= reads_a_split * ((stop - start) / SPLIT + 2)
    reads.clear()
    batches.state()
    assert reads and all(start <= first and last <= stop + 1 for first, last in reads)


@pytest.mark.parametrize("cell", ["x", '""'])
def test_without_quoted_cells_multiline_looks_back_as_far_as_a_row_may_be_long(tmp_path, reads, cell):
    text = "".join(f"1,{n},{cell}\n" for n in range(60_000))
    options = f"multiline: true max_row_bytes: {2 * SPLIT} batch_size: 9000 num_parallel_calls: 1"
    epoch, start, _, _ = third_of_four(pipeline(tmp_path, FIELDS, ["Id(n)"], text, options), reads, len(text))
    assert min(first for first, _ in epoch) > start - 7 * SPLIT > 0


def test_files_in_a_store_give_the_batches_and_the_state_of_local_ones(tmp_path):
    pytest.importorskip("fsspec")
    local = numbered(tmp_path, sizes=(9,) * 50, options="shuffle: true")
    stored = Pipeline.from_file(
        tmp_path / "pipeline.config", {"train_input_path": f"file://{tmp_path}/part-*"}
    )
    ours, theirs = (pipe.batches("train", shard=(1, 2)) for pipe in (local, stored))
    assert flat(ours) == flat(theirs) and ours.state() == theirs.state()


def test_a_shard_without_rows_reads_one_split_to_see_that_others_have_some(tmp_path, reads):
    text = "1,1,x\n" * 40_000 + "\n" * 100_000
    assert not read(pipeline(tmp_path, FIELDS, ["Id(n)"], text, "num_parallel_calls: 1"), shard=(3, 4))
    assert not [first for first, last in reads if last > 2 * SPLIT and first < len(text) * 0.7]


def test_an_input_whose_rows_are_all_bad_is_an_error_on_every_shard(tmp_path):
    pipe = numbered(tmp_path, sizes=(30,), options="ignore_error: true", bad=range(30))
    for index in range(2):
        with pytest.raises(DataError, match=r"no rows to read\. All 30 were bad"):
            read(pipe, shard=(index, 2))


@pytest.mark.parametrize(
    ("form", "sizes", "advice"),
    [
        ("gzip", (90, 90), "a gzip file can only be read from its start"),
        ("tfrecord.gz", (90,), "Decompress it, or write many more files than the 3 workers"),
        ("utf-16", (90,), "Convert it to UTF-8"),
        ("utf-16", (1, 1, 1, 900), "Convert it to UTF-8"),
        ("parquet", (50,), "Write smaller row groups"),
        ("parquet", (900,), None),
        ("gzip", (90,) * 4, None),
        ("csv", (90,), None),
    ],
)
def test_too_few_files_that_cannot_be_split_earn_one_piece_of_advice(
    tmp_path, caplog, monkeypatch, form, sizes, advice
):
    monkeypatch.setattr("easyinput.formats.parquet.file.SPLIT_BYTES", 256)
    pipe = numbered(tmp_path, form, sizes, "num_epochs: 3")
    assert flat(pipe.batches("train")) and not caplog.records
    assert flat(pipe.batches("train", shard=(1, 3))) and flat(pipe.batches("eval", shard=(1, 3)))
    assert [advice in record.message for record in caplog.records] == [True] * bool(advice)


@settings(max_examples=12)
@given(
    st.lists(
        st.lists(st.sampled_from(["a", ",", '""', "\n", "\r\n", "1,-1,x\n", "b" * 20]), max_size=6),
        max_size=30,
    ),
    st.integers(2, 5),
)
def test_late_quoted_breaks_are_read_right_or_refused_by_name(tmp_path_factory, cells, count):
    cells = ["x" * 100] * 6 + ["".join(parts) for parts in cells] * 3
    text = "".join(f"1,{n},{cell}\n" if n < 6 else f'1,{n},"{cell}"\n' for n, cell in enumerate(cells))
    options = "ignore_error: true batch_size: 100"
    pipe = pipeline(tmp_path_factory.mktemp("late"), FIELDS, ["Id(n)"], text, options)
    with splits_of(2048):
        try:
            rows = [n for index in range(count) for n in flat(pipe.batches("eval", shard=(index, count)))]
        except DataError as error:
            assert "Set multiline: true" in str(error)
        else:
            assert rows == list(range(len(cells)))
