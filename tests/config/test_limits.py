"""Each size has a stated limit, and one that is over it is refused with its line."""

import argparse
import importlib
import re
from pathlib import Path

import pytest

import easyinput
from easyinput.cli import COMMANDS, main
from easyinput.config import limits
from easyinput.errors import ConfigError
from easyinput.protos.pipeline_pb2 import PipelineConfig
from tests.support import open_input, pipeline, write_config

pytestmark = pytest.mark.one_release

VECTOR = 'feature_configs { input_names: "tags" feature_type: RawFeature '
STEPS = 'feature_configs { input_names: "tags" feature_type: SequenceFeature sub_feature_type: RawFeature '
SHARED = 'data_config { negative_sampler { input_path: "a" item_id_field: "city" attr_fields: "city" %s } }'
PACKING = 'row_id_field: "clicked" history_field: "tags" num_rows_per_batch: 8'
HISTORY = 'channels { name: "positive_history" feature_names: "tags" }'
MANY = 'data_config { auto_expand_input_fields: true input_fields { input_name: "f[1-1000]" } }'


def whole_numbers(message=PipelineConfig.DESCRIPTOR, block=""):
    """Each option that is a whole number, with the name of its block."""
    for field in message.fields:
        # A table's options are those of data_config itself.
        if field.message_type and field.name != "table":
            yield from whole_numbers(field.message_type, field.name)
        elif field.cpp_type in (
            field.CPPTYPE_INT32,
            field.CPPTYPE_INT64,
            field.CPPTYPE_UINT32,
            field.CPPTYPE_UINT64,
        ):
            yield block, field.name


def test_every_whole_number_of_a_config_has_an_entry_and_every_entry_an_option():
    options = set(whole_numbers())
    assert [option for option in options if not limits.limit_of(*option)] == []
    names = {name for _, name in options} | {".".join(option) for option in options}
    assert {option for limit in limits.OPTIONS for option in limit.options} - names == set()


def test_the_manual_has_the_limit_of_every_numeric_flag():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text("utf-8")
    flags = set()
    for name in COMMANDS:
        parser = argparse.ArgumentParser()
        importlib.import_module(f"easyinput.cli.{name}").add_arguments(parser)
        numeric = [each for each in parser._actions if each.type in (int, float) or each.metavar == "N"]
        flags |= {each.option_strings[0] for each in numeric}
    assert "--top_k" in flags
    assert flags - set(re.findall(r"--\w+", page)) == set()


@pytest.mark.parametrize(
    ("option", "template"),
    [
        ("batch_size", "data_config { %s }"),
        ("prefetch_size", "data_config { %s }"),
        ("num_parallel_calls", "data_config { %s }"),
        ("label_dim", "data_config { %s }"),
        ("input_dim", 'data_config { input_fields { input_name: "more" %s } }'),
        ("size", 'data_config { candidate_lists { item_id_field: "city" %s } }'),
        ("raw_input_dim", VECTOR + "%s }"),
        ("sequence_length", STEPS + "%s }"),
        ("num_sample", SHARED),
        ("hidden_units", "model_config { multi_tower { towers { dnn { %s } } } }"),
        ("num_gpus_per_worker", "train_config { %s }"),
    ],
)
def test_a_size_is_taken_up_to_its_limit(write, option, template):
    most = limits.limit_of("candidate_lists", option).most
    easyinput.load_config(write(template % f"{option}: {most}"))
    over = template % f"{option}: {most + 1}"
    with pytest.raises(
        ConfigError, match=f"shop.config:8: {option} is {most + 1:,}, over its limit of {most:,}"
    ):
        easyinput.load_config(write(over))
    easyinput.load_config(write(over + " data_config { ignore_size_limits: true }"))


def test_negatives_for_each_row_have_a_lower_limit_than_shared_ones(write):
    sampler = 'pointwise_sampler { user_id_field: "tags" item_id_field: "city" num_sample: 100000 }'
    with pytest.raises(ConfigError, match="num_sample is 100,000, over its limit of 65,536"):
        easyinput.load_config(write(f"data_config {{ {sampler} }}"))


@pytest.mark.parametrize(
    ("text", "total", "option"),
    [
        (
            STEPS + "sequence_length: 9000 raw_input_dim: 5000 }",
            "in a row come to 45,000,001",
            "sequence_length",
        ),
        (
            VECTOR + "raw_input_dim: 999999 } data_config { batch_size: 2000 }",
            "2,000,000,000",
            "raw_input_dim",
        ),
        (
            VECTOR + "raw_input_dim: 999 } data_config { eval_batch_size: 2000000 }",
            "batch",
            "eval_batch_size",
        ),
        (
            VECTOR + "raw_input_dim: 999 } " + SHARED % "num_sample: 2000000",
            "in a batch come to 2,000,000,000",
            "num_sample",
        ),
        (
            STEPS
            + f"}} data_config {{ batch_size: 4096 {HISTORY} history_split {{ long_length: 500000 }} }}",
            "in a batch come to 2,048,004,096",
            "long_length",
        ),
        (
            f"data_config {{ dense_packing {{ {PACKING} seq_len: 1000 num_devices: 50000 }} }}",
            "in a batch come to 1,600,000,000",
            "num_devices",
        ),
        (
            VECTOR + "num_buckets: 10000000000 }",
            "boundaries of all features come to 10,000,000,000",
            "num_buckets",
        ),
        (
            MANY
            + 'feature_configs { shared_names: "f[1-1000]" feature_type: RawFeature num_buckets: 20000 }',
            "boundaries of all features come to 20,000,000",
            "num_buckets",
        ),
    ],
)
def test_sizes_that_are_too_large_together_name_the_largest(write, text, total, option):
    with pytest.raises(ConfigError, match=f"shop.config:8: .*{total}.* Lower {option}, or set"):
        easyinput.load_config(write(text))


def test_a_long_list_is_not_copied_for_many_shared_names(write):
    feature = f'feature_configs {{ shared_names: "f[1-1000]" vocab_list: "{"w" * 300_000}" }}'
    with pytest.raises(ConfigError, match=r"shop.config:8: .* shared_names copies .* vocab_file"):
        easyinput.load_config(write(MANY + feature))


@pytest.mark.parametrize(
    ("side", "problem"), [(2000, "input_dim is 4,000,000"), (99999, "spec.yaml:1: a has")]
)
def test_the_dimensions_of_a_feature_spec_have_a_limit(write, side, problem):
    Path("spec.yaml").write_text(
        f"feature_spec: {{a: {{dtype: float32, dimensions: [{side}, {side}]}}}}\n"
        "source_spec: {train: [{type: csv, features: [a], files: [a.csv]}]}"
    )
    with pytest.raises(ConfigError, match=problem):
        easyinput.load_config(write('feature_spec { path: "spec.yaml" }', start=""))


def test_reading_takes_any_number_of_ids(tmp_path):
    features = ["Id(a) hash_bucket_size: 10000000000 embedding_dim: 8", f"Id(b) num_buckets: {2**63 - 1}"]
    pipe = pipeline(tmp_path, "a:STRING b:INT64", features, f"x,{2**62}\n")
    assert next(pipe.batches("predict"))["b"].tolist() == [2**62]


def test_a_config_that_was_made_in_python_has_the_same_limits(tmp_path):
    source, config = open_input(write_config(tmp_path, "a:STRING", ["Raw(a)"], "1\n"))
    config.feature_configs[0].raw_input_dim = 2**31
    with pytest.raises(ConfigError, match="raw_input_dim is 2,147,483,648"):
        type(source)(config.data_config, config.feature_configs, config.train_input_path).checked_schema()
    config.model_config.num_class = 2**31
    with pytest.raises(ConfigError, match="num_class is 2,147,483,648"):
        easyinput.Pipeline(config)


@pytest.mark.parametrize(
    ("steps", "padded", "problem"),
    [
        ("", 2**31, 'the padded length of "a" is 2,147,483,648'),
        ("max_seq_len: 2000000000", True, 'the padded length of "a" is 2,000,000,000'),
        ('seq_multi_sep: ";"', 5000, "the values in a row come to 25,000,000"),
        ("", 1_000_000, "the values in a batch come to 4,096,000,000"),
    ],
)
def test_padded_lengths_have_limits(tmp_path, steps, padded, problem):
    pipe = pipeline(tmp_path, "a:STRING", [f"Sequence(a) num_buckets: 5 {steps}"], "1\n", "batch_size: 4096")
    with pytest.raises(ConfigError, match=problem):
        pipe.batches(padded=padded)


@pytest.mark.parametrize("flag", ["--prebatch_size=2000000000", "--part_mb=1e308"])
def test_convert_refuses_a_size_that_is_over_its_limit(write, capsys, flag):
    assert main(["convert", write(), "--to=prebatched", "--output_path=out", flag]) == 2
    assert capsys.readouterr().err.startswith(f"error: {flag.partition('=')[0]} ")


def test_version_1_had_no_limits(write):
    text = 'format_version: 1 data_config { batch_size: 1000000000 selected_cols: "0" }'
    data = easyinput.load_config(write(text)).data_config
    assert (data.batch_size, data.ignore_size_limits, data.ignore_unused_options) == (10**9, True, True)
    assert not easyinput.load_config(write("format_version: 1")).data_config.HasField("ignore_size_limits")
