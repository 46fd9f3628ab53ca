"""Subclasses in the manner of EasyRec's, which build their own dataset."""

import contextlib

import pytest
import tensorflow as tf

import easyinput
from tests.support import flatten, open_input, pipeline, read, rows_of, write_config

FIELDS = "y:INT32 city:STRING=rome n:INT64=3 price:DOUBLE=0.5 tags:STRING"
FEATURES = [
    'Id(city) vocab_list: ["oslo", "rome"]',
    "Id(n) hash_bucket_size: 9",
    "Raw(price) max_val: 2",
    "Tag(tags)",
]
DATA = "1,oslo,7,1,1|2\n0,,,,\n1,bern,9,4,5\n"


class OwnLinesInput(easyinput.Input):
    def __init__(self, data_config, feature_configs, input_path, task_index=0, task_num=1):
        super().__init__(data_config, feature_configs, input_path, task_index, task_num)

    def _pre_build(self, mode, params):
        pairs = zip(self._input_field_types, self._input_field_defaults, strict=True)
        self._defaults = [self.get_type_defaults(kind, default) for kind, default in pairs]

    def _parse(self, lines):
        columns = tf.io.decode_csv(lines, self._defaults, self._data_config.separator)
        assert [column.dtype for column in columns] == list(map(self.get_tf_type, self._input_field_types))
        return dict(zip(self._input_fields, columns, strict=True))

    def _shaped(self, lines):
        return lines.batch(self._data_config.batch_size).map(self._parse)

    def _build(self, mode, params):
        lines = tf.data.TextLineDataset(self._input_path).shard(self._task_num, self._task_index)
        fields = self._shaped(lines.repeat(self.num_epochs if mode == "train" else 1))
        dataset = fields.map(self._preprocess).prefetch(self._prefetch_size)
        if mode == "infer":
            return dataset.map(self._get_features)
        return dataset.map(lambda each: (self._get_features(each), self._get_labels(each)))


class OwnRowsInput(OwnLinesInput):
    def _shaped(self, lines):
        return lines.map(self._parse)


class OwnColumnsInput(OwnLinesInput):
    def _shaped(self, lines):
        return lines.map(self._parse).batch(1).batch(2)


class OwnListsInput(OwnLinesInput):
    def _parse(self, lines):
        fields = super()._parse(lines)
        tags = tf.strings.regex_replace(fields["tags"], r"\|", " ")
        return fields | {"tags": tf.strings.to_number(tf.strings.split(tags), tf.int32).to_sparse()}


class OwnConstantInput(OwnLinesInput):
    def _parse(self, lines):
        return super()._parse(lines) | {"tags": tf.constant("4|5")}


class OwnCheckedInput(OwnLinesInput):
    __init__ = easyinput.Input.__init__


class OwnEndlessInput(OwnCheckedInput):
    def _shaped(self, lines):
        return super()._shaped(lines.repeat())


def _own_rows(folder, kind, mode="eval", encoded=False, options="", data=DATA, shard=(0, 1)):
    pipe = pipeline(folder, FIELDS, FEATURES, data, f'input_class: "{kind}" {options}')
    return rows_of(map(flatten, pipe.dataset(mode, encoded, shard)))


@pytest.mark.parametrize(
    ("kind", "mode", "encoded"),
    [
        ("OwnLinesInput", "eval", False),
        ("OwnLinesInput", "predict", True),
        ("OwnRowsInput", "train", True),
        ("OwnColumnsInput", "predict", False),
        ("OwnListsInput", "eval", True),
    ],
)
def test_a_subclass_gives_the_rows_of_the_built_in_reader(tmp_path, kind, mode, encoded):
    expected = read(pipeline(tmp_path, FIELDS, FEATURES, DATA), mode, encoded)
    assert _own_rows(tmp_path, kind, mode, encoded) == expected


def test_a_scalar_among_batches_stands_for_every_row(tmp_path):
    assert _own_rows(tmp_path, "OwnConstantInput")["tags"] == [[4, 5]] * 3


def test_a_subclass_sees_its_shard_and_the_epochs(tmp_path):
    rows = _own_rows(tmp_path, "OwnLinesInput", "train", options="num_epochs: 2", shard=(0, 2))
    assert rows["city"] == ["oslo", "bern"] * 2


def test_a_subclass_is_an_input_fn_in_a_graph_with_no_initializer(tmp_path):
    reader, _ = open_input(write_config(tmp_path, FIELDS, FEATURES, DATA), "OwnLinesInput")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        dataset = reader.create_input()("train", {}, None)
        batch = flatten(session.run(tf.compat.v1.data.make_one_shot_iterator(dataset).get_next()))
    assert (batch["city"], batch["tags"], batch["labels/y"]) == (["oslo", "rome"], [[1, 2], []], [1, 0])


def test_a_bad_value_from_a_subclass_is_named(tmp_path):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"field \W+tags\W+x\W+ is not a number"):
        _own_rows(tmp_path, "OwnLinesInput", data="1,oslo,7,1,1|x\n")


@pytest.mark.parametrize("context", [contextlib.nullcontext, lambda: tf.Graph().as_default()])
def test_check_mode_reads_a_subclass_once_before_its_first_batch(tmp_path, context):
    def dataset(data):
        config = write_config(tmp_path, FIELDS, FEATURES, data, "num_epochs: 0")
        reader, _ = open_input(config, "OwnCheckedInput", check_mode=True)
        with context():
            reader.create_input()("train")
        return reader

    assert dataset(DATA).num_epochs is None
    with pytest.raises(easyinput.DataError, match=r'field "tags": "x" is not a number'):
        dataset(DATA * 5 + "1,oslo,7,1,1|x\n")


def test_check_mode_passes_over_a_subclass_that_never_ends(tmp_path, caplog):
    reader, _ = open_input(write_config(tmp_path, FIELDS, FEATURES, DATA), "OwnEndlessInput", check_mode=True)
    assert flatten(next(iter(reader.create_input()("eval"))))["city"] == ["oslo", "rome"]
    assert "OwnEndlessInput repeats for ever" in caplog.text


def test_a_field_left_out_of_preprocess_is_named(tmp_path):
    reader, _ = open_input(write_config(tmp_path, "price:FLOAT", ["Raw(price)"]))
    with pytest.raises(easyinput.ConfigError, match=r'no field "price"\. Did you mean Price'):
        reader._preprocess({"Price": [1.0]})


def test_a_subclass_of_a_format_may_change_its_options_after_init(tmp_path):
    class ThreeAtOnce(easyinput.Input.create_class("CSVInput")):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self._data_config.batch_size = 3

    pipe = pipeline(tmp_path, FIELDS, FEATURES, DATA, 'input_class: "ThreeAtOnce"')
    assert [len(labels["y"]) for _, labels in pipe.batches("train")] == [3]


def test_another_inputs_preprocess_keeps_its_own_features_inside_a_build(tmp_path):
    other, _ = open_input(write_config(tmp_path / "other", "m:INT64", ["PassThrough(m)"]))

    class Borrowing(easyinput.Input):
        def _build(self, mode, params):
            return tf.data.Dataset.from_tensors({"m": [5]}).map(lambda row: other._preprocess(row)["feature"])

    [batch] = pipeline(tmp_path, FIELDS, FEATURES, DATA, 'input_class: "Borrowing"').dataset("predict")
    assert flatten(batch) == {"m": [5]}
