"""Fields, features and outputs may have any name."""

import csv
import json

import pytest
import tensorflow as tf

from easyinput import Pipeline
from easyinput.cli import main
from easyinput.errors import ConfigError
from tests import support

KEYS = {
    "class": "class__",
    "class_": "class_",
    "self": "self_",
    "user.age": "user.age_",
    "user_age": "user_age",
    "unit price": "unit price",
    "年龄": "年龄",
    "m²": "m_",
    "7d": "7d_",
    "arg_7d": "arg_7d",
    "a,b": "a,b",
}


def test_any_name_loads_and_is_scored(tmp_path):
    text = 'eval_input_path: "rows" data_config { separator: ";" '
    text += "".join(f'input_fields {{ input_name: "{name}" input_type: INT64 }}' for name in KEYS) + "}"
    text += "".join(f'feature_configs {{ input_names: "{name}" }}' for name in KEYS)
    text += "export_config { placeholder_named_by_input: true }"
    config = support.write_file(tmp_path / "pipeline.config", text)
    numbers = {name: number for number, name in enumerate(KEYS)}
    rows = support.write_file(tmp_path / "rows", ";".join(map(str, numbers.values())) + "\n")
    export = tmp_path / "export"
    Pipeline.from_file(config).export(export, lambda features: features)

    assert list(json.loads((export / "assets" / "request.json").read_text())["inputs"]) == [*KEYS.values()]
    signature = tf.saved_model.load(str(export)).signatures["serving_default"]
    outputs = signature(**{key: tf.constant([numbers[name]], tf.int64) for name, key in KEYS.items()})
    assert support.flatten(outputs) == {name: [number] for name, number in numbers.items()}

    assert main(["parity", str(config), f"--saved_model_dir={export}"]) == 0
    paths = [f"--saved_model_dir={export}", f"--input_path={rows}", f"--output_path={tmp_path / 'out'}"]
    assert (
        main(["predict", *paths, '--output_cols=unit price,"a,b",class int64', "--reserved_cols=class"]) == 0
    )
    assert list(csv.reader((tmp_path / "out").read_text().splitlines())) == [
        ["input_class", "unit price", "a,b", "class"],
        ["0", "5", "10", "0"],
    ]


def test_a_name_that_a_part_of_a_list_would_hide_is_refused(tmp_path):
    pipe = support.pipeline(tmp_path, "a:STRING", ["Tag(a)", 'Raw(a) feature_name: "a/values"'])
    with pytest.raises(ConfigError, match='the list "a" would hide "a/values"'):
        pipe.export(tmp_path / "export")
