"""An option that is stated takes effect, or is refused by name."""

import json

import pytest
from google.protobuf import text_format

import easyinput
from easyinput import ConfigError, load_config
from easyinput.cli import main
from easyinput.config import checked, read_config
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.training.options import surprising_options, unhonoured_options
from tests.config.conftest import SHOP
from tests.config.test_validation import feature

pytestmark = pytest.mark.one_release

SAMPLER = "item_id_field: 'city' num_sample: 2 input_path: 'items'"
IN_FEATURES = [
    ("feature_configs { input_names: 'city' boundaries: [18, 65] }", "boundaries"),
    (feature("Raw", "price", "min_val: 40 max_val: 10"), "min_val"),
    (feature("Raw", "price", "min_val: 40"), "min_val"),
    (feature("Raw", "price", "max_val: -1"), "max_val"),
    (feature("Raw", "price", "boundaries: 1 num_buckets: 4"), "num_buckets"),
    (feature("Raw", "price", "num_buckets: 1"), "num_buckets"),
    (feature("Raw", "price", "precision: 0"), "precision"),
    (feature("Id", "city", "hash_bucket_size: 9 vocab_list: 'a'"), "vocab_list"),
    (feature("Id", "city", "vocab_file: 'cities.txt' num_buckets: 9"), "num_buckets"),
    (feature("Id", "price", "num_buckets: 9 precision: 2"), "precision"),
    (feature("Id", "tags", "separator: ','"), "separator"),
    (feature("Tag", "tags", "max_seq_len: 5"), "max_seq_len"),
    (feature("Sequence", "tags", "boundaries: 1"), "boundaries"),
    (feature("Sequence", "tags", "truncate: KEEP_LAST"), "truncate"),
    ("feature_configs { shared_names: 'city' feature_name: 'town' }", "feature_name"),
]
IN_DATA = [
    ("data_config { bad_rows { max_fraction: 0.5 } }", "max_fraction"),
    ("data_config { bad_rows { quarantine_path: 'bad' } }", "quarantine_path"),
    ("data_config { bad_rows { action: FAIL } ignore_error: true }", "action"),
    ("data_config { label_sep: ';' }", "label_sep"),
    ("data_config { sample_weight: 'price' dense_packing {} }", "sample_weight"),
    (f"data_config {{ negative_sampler {{ {SAMPLER} attr_delimiter: ';' }} }}", "attr_delimiter"),
    (f"data_config {{ negative_sampler {{ {SAMPLER} field_delimiter: ',' }} }}", "field_delimiter"),
]
IN_PIPELINE = [
    ("data_config { input_type: RTPInput with_header: true }", "with_header"),
    ("data_config { input_type: ParquetInput encoding: 'latin-1' }", "encoding"),
    ("data_config { input_type: ParquetInput data_compression_type: 'GZIP' }", "data_compression_type"),
    ("data_config { selected_cols: '0,2' }", "selected_cols"),
    ("data_config { input_fields { input_name: 'v' input_shape: 3 } }", "input_shape"),
    ("export_config { best_exporter_metric: 'gauc' }", "best_exporter_metric"),
    (
        "export_config { multi_placeholder: false placeholder_named_by_input: true }",
        "placeholder_named_by_input",
    ),
]
UNUSED = IN_FEATURES + IN_DATA + IN_PIPELINE


def proto(text):
    return text_format.Merge(SHOP + text, PipelineConfig())


@pytest.mark.parametrize(("text", "option"), UNUSED)
def test_an_option_without_effect_is_an_error_at_its_line(write, text, option):
    with pytest.raises(ConfigError, match=f"^shop.config:8: .*{option}"):
        load_config(write(text))


@pytest.mark.parametrize(("text", "option"), UNUSED)
def test_a_config_of_version_1_keeps_it_with_a_warning(write, caplog, text, option):
    assert load_config(write(f"{text} format_version: 1")).data_config.ignore_unused_options
    assert [option in message for message in caplog.messages] == [True]


def test_a_config_of_version_1_without_one_stays_strict(write):
    assert not load_config(write("format_version: 1")).data_config.ignore_unused_options


@pytest.mark.parametrize(("text", "option"), IN_FEATURES + IN_DATA)
def test_an_input_refuses_it_in_a_proto(text, option):
    config = proto(text)
    with pytest.raises(ConfigError, match=option):
        easyinput.Input.create_class("CSVInput")(config.data_config, config.feature_configs, None)


def test_a_pipeline_reads_a_proto_as_it_does_a_file():
    assert easyinput.Pipeline(proto("parquet_train_input: 'a'")).config.train_input_path == "a"
    for text, option in [
        *IN_PIPELINE,
        ("parquet_train_input: 'a' train_input_path: 'b'", "parquet_train_input"),
        ("format_version: 3", "format_version"),
    ]:
        with pytest.raises(ConfigError, match=option):
            easyinput.Pipeline(proto(text))


@pytest.mark.parametrize(
    ("text", "option"),
    [
        (feature("Raw", "price", "hash_bucket_size: 9"), "hash_bucket_size"),
        (feature("Raw", "price", "separator: ','"), "separator"),
        (
            feature("Sequence", "tags", "sub_feature_type: RawFeature boundaries: 1 sequence_length: 3"),
            "sequence_length",
        ),
        ("train_config { log_step_count_steps: 1 log_step_count_steps: 2 }", "log_step_count_steps"),
    ],
)
def test_what_easyrecs_samples_do_is_one_warning(write, caplog, text, option):
    config = load_config(write(text))
    checked(config.data_config, config.feature_configs)
    assert [option in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("a.config", "train_input_path: 'a'\ntrain_input_path: 'b'", "2: train_input_path .* with commas"),
        ("a.config", "data_config { seed: 1 }\ndata_config { seed: 2 }", "2: seed takes one value"),
        ("a.json", '{"model_dir": "a",\n"modelDir": "b"}', "2: model_dir takes one value"),
        ("a.json", '{"evalInputPath": ["a", "b"]}', "1: eval_input_path .* with commas"),
    ],
)
def test_two_values_for_one_option_are_an_error(write, name, text, problem):
    with pytest.raises(ConfigError, match=problem):
        load_config(write(text, name, start=""))


def test_the_same_value_twice_is_fine(write):
    assert load_config(write("model_dir: 'a' model_dir: 'a'")).model_dir == "a"


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (["--train_input_path", "a", "--train_input_path", "b"], "--train_input_path is given twice"),
        (["--edit_config_json={}", '--edit_config_json={"a": 1}'], "--edit_config_json is given twice"),
        (['--edit_config_json={"model_dir": "a", "model_dir": "b"}'], '"model_dir" is given twice'),
        (
            ["--edit_config_json", json.dumps({"train_input_path": "a", "parquet_train_input": "b"})],
            "two overrides",
        ),
        (["--pipeline_config_path=other.config"], "name different configs"),
    ],
)
def test_two_values_on_the_command_line_are_an_error(write, capsys, flags, problem):
    assert main(["check", write(), *flags]) == 2
    assert problem in capsys.readouterr().err


def test_an_override_replaces_a_choice_with_its_options_but_is_itself_checked(write):
    path = write("data_config { with_header: true }")
    parquet = {"data_config.input_type": "ParquetInput"}
    assert not load_config(path, parquet).data_config.with_header
    with pytest.raises(ConfigError, match=r"override data_config\.multiline: multiline has no effect"):
        load_config(path, {**parquet, "data_config.multiline": True})


def model(name, options):
    return f"model_config {{ model_class: '{name}' {options} }}\n"


@pytest.mark.parametrize(
    ("text", "option"),
    [
        (model("DeepFM", "wide_and_deep { dnn { hidden_units: 4 } }"), "wide_and_deep"),
        (model("DeepFM", "deepfm { l2_regularization: 1 dense_regularization: 2 }"), "l2_regularization"),
        (model("WideAndDeep", "feature_groups { group_name: 'fm' }"), 'no group "fm"'),
        (model("MultiTower", "feature_groups { group_name: 'a' }"), 'no group "a"'),
        (model("NeuMF", "feature_groups { group_name: 'user' wide_deep: WIDE }"), "wide_deep"),
        (model("DSSM", "seq_att_groups { group_name: 'seen' }"), "seq_att_groups"),
        (model("DSSM", "dssm { simi_func: INNER_PRODUCT temperature: 0.1 }"), "temperature"),
    ],
)
def test_train_lists_what_the_model_does_not_read_unless_version_1_stored_it(write, text, option):
    [listed] = unhonoured_options(read_config(write(text)), "loop")
    assert listed.startswith("shop.config:8: model_config.") and option in listed
    assert not unhonoured_options(read_config(write(f"{text} format_version: 1")), "loop")


@pytest.mark.parametrize(
    ("options", "start", "count"),
    [("", "", 1), ("truncate: KEEP_FIRST", "", 0), ("", "format_version: 1", 0)],
)
def test_dins_history_is_cut_only_if_the_config_says_at_which_end(write, options, start, count):
    groups = "seq_att_groups { group_name: 'a' seq_att_map { hist_seq: 'tags' } }"
    text = model("MultiTowerDIN", groups + "multi_tower { din_towers { input: 'a' } }")
    text += feature("Sequence", "tags", f"max_seq_len: 3 {options}")
    listed = unhonoured_options(read_config(write(text + start)), "loop")
    assert ["feature_configs[0].max_seq_len" in option for option in listed] == [True] * count


def test_a_model_of_ones_own_may_read_anything(write):
    text = model("Mine", "deepfm {} feature_groups { group_name: 'a' }")
    assert not unhonoured_options(read_config(write(text)), "loop")


@pytest.mark.parametrize(
    ("options", "temperature"),
    [
        ("", 0.5),
        ("simi_func: INNER_PRODUCT", 1),
        ("simi_func: INNER_PRODUCT temperature_for_inner_product: true", 0.5),
    ],
)
def test_the_temperature_reaches_an_inner_product_only_on_request(write, options, temperature):
    config = load_config(write(model("DSSM", f"dssm {{ temperature: 0.5 {options} }}")))
    assert config.model_config.dssm.temperature == temperature


@pytest.mark.parametrize(
    ("text", "option"),
    [
        (model("DeepFM", "deepfm { wide_regularization: 1 }"), "wide_regularization"),
        (model("WideAndDeep", "wide_and_deep { wide_output_dim: 8 }"), "wide_output_dim"),
        (model("MultiTower", "multi_tower { din_towers {} }"), "din_towers"),
        (
            "train_config { optimizer_config { embedding_learning_rate_multiplier: 9 } }",
            "embedding_step_multiplier",
        ),
    ],
)
def test_train_warns_of_what_may_surprise(write, text, option):
    assert [option in warning for warning in surprising_options(load_config(write(text)))] == [True]
