"""The public side of `Reader`, and the seams of the way of a row."""

import pickle

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from easyinput import ConfigError, Pipeline
from easyinput.adapters.numpy_batches import Batches
from easyinput.columns import Column
from easyinput.decode.field_steps import FieldStep
from easyinput.decode.source import Raw
from easyinput.reading.input_files import Segment
from easyinput.reading.plan import Plan
from tests.reading.numbered import flat, numbered, write
from tests.support import pipeline, write_file

pytestmark = [pytest.mark.one_release, pytest.mark.usefixtures("small_splits")]


def values_of(block, key):
    [column] = (column for (_, name), column in block.columns.items() if name in (key, (key,)))
    return column.values.ravel().tolist()


@pytest.mark.parametrize("form", ["csv", "gzip", "tfrecord", "parquet"])
def test_any_segments_and_the_gaps_between_them_hold_each_row_once(tmp_path, form):
    pipe = numbered(tmp_path, form, (120, 1, 70))
    size = pipe.reader().files.size

    @settings(max_examples=8, suppress_health_check=[HealthCheck.too_slow])
    @given(st.sets(st.integers(0, size), min_size=2, max_size=6))
    def check(cuts):
        edges = sorted({0, size, *cuts})
        segments = list(map(Segment, edges, edges[1:]))
        halves = [flat(Batches(pipe.reader("eval", segments=segments[first::2]))) for first in (0, 1)]
        assert sorted(halves[0] + halves[1]) == list(range(191))

    check()


def test_a_scan_gives_each_row_with_its_place_and_lists_the_bad_ones(tmp_path):
    blocks = list(numbered(tmp_path, sizes=(90,), bad=(3, 50)).reader("eval").scan())
    places = {n: each.place(row) for each in blocks for row, n in enumerate(values_of(each.block, "n"))}
    assert len(blocks) > 2
    assert places == {n: f"{tmp_path}/part-00:{n + 1}" for n in range(90) if n not in (3, 50)}
    assert sum(len(each.bad_rows) for each in blocks) == 2


class Doubled(FieldStep):
    inputs = ("a",)
    outputs = ("b",)

    def apply(self, reader):
        return {"b": Raw(Column(2 * reader.scalar("a")))}


def test_features_read_a_field_steps_output_and_are_recomputed_when_its_input_changes(tmp_path):
    features = ["PassThrough(b)", "PassThrough(c)"]
    pipe = pipeline(tmp_path, "a:INT64 b:INT64 c:INT64", features, "a,c\n1,5\n4,6\n", "with_header: true")
    plan = Plan(pipe.schema.features, pipe.schema.rules, encoded=True, field_steps=[Doubled()])
    [decoded] = pipe.reader("eval", plan=plan).scan()
    assert values_of(decoded.block, "b") == [2, 8]
    assert [step.key for step in plan.recompute(["a"]).steps] == ["b"]
    assert plan.recompute(["c"]).fields == ("c",)


def in_days(folder, days):
    for first, day in enumerate(days):
        (folder / day).mkdir(parents=True)
        write(folder / day / "part-0", "csv", range(40 * first, 40 * first + 40), ())
    return pipeline(folder, "y:INT64 n:INT64 note:STRING", ["Id(n)"], path=folder / "day=*" / "part-0")


def test_a_state_knows_files_by_their_path_below_the_root(tmp_path):
    batches = in_days(tmp_path / "here", ["day=1", "day=2"]).batches("train")
    next(batches)
    state = batches.state()
    assert flat(in_days(tmp_path / "moved", ["day=1", "day=2"]).batches("train", state)) == flat(batches)
    with pytest.raises(ConfigError, match="the input files have changed"):
        in_days(tmp_path / "renamed", ["day=1", "day=3"]).batches("train", state)


def test_a_pipeline_reads_a_vocabulary_once(tmp_path):
    words = write_file(tmp_path / "words", "a\nb\n")
    pipe = pipeline(tmp_path, "w:STRING", [f'Id(w) vocab_file: "{words}"'], "b\n")
    first = pipe.reader("train")
    words.write_text("b\na\n")
    assert pipe.reader("eval").schema.features is first.schema.features
    assert next(pipe.batches("eval"))[0]["w"].tolist() == [1]
    assert next(Pipeline(pipe.config).batches("eval"))[0]["w"].tolist() == [0]


def test_the_schema_follows_a_config_that_is_changed(tmp_path):
    pipe = pipeline(tmp_path, "w:STRING", ["Id(w) hash_bucket_size: 10"], "b\n")
    assert pipe.specs["w"].size == 10
    pipe.config.feature_configs[0].hash_bucket_size = 1000
    assert pipe.schema.specs["w"].size == pipe.specs["w"].size == 1000


def test_a_pickled_pipeline_keeps_attributes_that_a_user_added(tmp_path):
    pipe = numbered(tmp_path, sizes=(20,))
    pipe.owner = "ranking"
    assert pipe.specs
    copied = pickle.loads(pickle.dumps(pipe))
    assert (copied.owner, flat(copied.batches())) == ("ranking", list(range(20)))
