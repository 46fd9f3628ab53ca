import pytest

from easyinput.config import checked, default_value, expand_names, load_config
from easyinput.errors import ConfigError
from easyinput.protos.dataset_pb2 import DatasetConfig


def feature(kind, inputs, options=""):
    return f"feature_configs {{ feature_type: {kind}Feature input_names: {inputs.split()} {options} }}\n"


def check(path):
    config = load_config(path)
    return checked(config.data_config, config.feature_configs)


def test_names_expand_in_copies_only(write):
    config = load_config(
        write(
            "data_config { auto_expand_input_fields: true input_fields { input_name: 'f[1-3]' } }"
            + feature("Raw", "f1", "feature_name: 'first' shared_names: 'f[2-3]' max_val: 9")
            + feature("Combo", "f[1-2]", "feature_name: 'pair' hash_bucket_size: 5")
        )
    )
    before = config.SerializeToString()
    data, features = checked(config.data_config, config.feature_configs)
    assert [field.input_name for field in data.input_fields][4:] == ["f1", "f2", "f3"]
    assert [(index, each.feature_name, list(each.input_names), each.max_val) for index, each in features] == [
        (0, "first", ["f1"], 9),
        (0, "f2", ["f2"], 9),
        (0, "f3", ["f3"], 9),
        (1, "pair", ["f1", "f2"], 0),
    ]
    assert config.SerializeToString() == before
    copies = [each for _, each in features]
    assert checked(data, copies) == (data, list(enumerate(copies)))


def test_ranges_keep_zeros_and_suffixes():
    assert expand_names("f[08-10]_id") == ["f08_id", "f09_id", "f10_id"]
    assert expand_names("f[0-10]")[:2] == ["f0", "f1"]
    assert expand_names("price[eur]") == ["price[eur]"]


def test_each_label_gets_a_dim_and_a_separator(write):
    data, _ = check(write("data_config { label_fields: 'tags' label_dim: 1 }"))
    assert (data.label_dim, data.label_sep) == ([1, 1], ["|", "|"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("input_fields { input_name: 'city' }", '"city" is declared twice'),
        ("input_fields { input_type: BOOL }", "no input_name"),
        ("input_fields { input_name: 'n' input_type: INT32 default_val: '2.5' }", "does not fit INT32"),
        ("input_fields { input_name: 'n' user_define_fn: 'f' }", "labels only"),
        ("auto_expand_input_fields: true input_fields { input_name: 'f[3-1]' }", "runs backwards"),
        (
            "auto_expand_input_fields: true input_fields { input_name: 'f[1-9999999999]' }",
            "max_expanded_fields",
        ),
        ("input_fields { input_name: 'f[1-2]' } label_fields: 'f1'", "auto_expand_input_fields"),
        ("label_fields: 'prise'", "Did you mean price"),
        ("label_fields: 'clicked'", "twice"),
        ("sample_weight: 'Price'", "Did you mean price"),
        ("label_dim: [1, 2]", "one per label"),
        ("label_dim: 2 label_sep: ''", "label_sep cannot be empty"),
        ("eval_batch_size: 0", "1 or more"),
        ("seed: -1", "0 or more"),
        ("separator: ''", "separator is empty"),
        ("separator: '\"'", "double quote"),
        (r"separator: '\n'", "line break"),
        ("encoding: 'base64'", "encoding"),
        ("data_compression_type: 'gz'", "GZIP"),
        ("bad_rows { max_fraction: 5 }", "between 0 and 1"),
        ("negative_sampler { attr_fields: ['city', 'tag'] }", "Did you mean tags"),
        ("candidate_lists { size: 0 }", "size must be 1 or more"),
        ("channels { name: 'user' feature_names: 'age' }", 'no feature "age"'),
    ],
)
def test_a_bad_data_option_is_refused_at_its_line(write, text, message):
    with pytest.raises(ConfigError, match=f"^shop.config:8: .*{message}"):
        load_config(write(f"data_config {{ {text} }}"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (feature("Id", "citty"), "Did you mean city"),
        (feature("Id", ""), "no input_names"),
        (feature("Id", "city tags"), "shared_names"),
        (feature("Id", "city", "hash_bucket_size: 0"), "1 or more"),
        (feature("Id", "city", "num_buckets: -3"), "1 or more"),
        (feature("Id", "price", "hash_bucket_size: 9"), "precision"),
        (feature("Id", "city", "vocab_list: ['a', 'b', 'a']"), '"a" 2 times'),
        (feature("Raw", "price", "boundaries: [1, 100, 10]"), "10 follows 100"),
        (feature("Raw", "price", "boundaries: [1, 1e39]"), "finite"),
        (feature("Raw", "price", "max_val: nan"), "finite"),
        (feature("Raw", "tags", "raw_input_dim: 2 separator: ''"), "separator is empty"),
        (feature("Raw", "tags", "seq_multi_sep: ';' combiner: 'sqrtn'"), "no combiner"),
        (feature("Tag", "tags", "combiner: 'meen'"), "Did you mean mean"),
        (feature("Tag", "tags", "kv_separator: '|'"), "must differ"),
        (feature("Tag", "tags city", "kv_separator: ':'"), "Keep one"),
        (feature("Sequence", "tags", "sub_feature_type: TagFeature"), "seq_multi_sep"),
        (feature("Lookup", "city"), "a key and a map"),
        (feature("Lookup", "city price"), "must be a STRING"),
        (feature("Expr", "price"), "needs an expression"),
        (feature("Expr", "price", "expression: 'price + city'"), '"city" at position 9'),
        (feature("Combo", "city tags", "vocab_list: 'a'"), "needs hash_bucket_size"),
        (feature("Combo", "city price", "hash_bucket_size: 9"), "precision"),
        (feature("Combo", "city tags", "hash_bucket_size: 9 combo_input_seps: '|'"), "1 values for 2 inputs"),
        ("export_config { multi_value_fields { input_name: 'tag' } }", "Did you mean tags"),
        ("export_config { exporter_type: 'last' }", "Did you mean latest"),
    ],
)
def test_a_bad_feature_or_export_option_is_refused_at_its_line(write, text, message):
    with pytest.raises(ConfigError, match=f"^shop.config:8: .*{message}"):
        load_config(write(text))


@pytest.mark.parametrize(
    ("first", "key"),
    [
        (feature("Id", "city"), "city"),
        (feature("Tag", "tags", "kv_separator: ':'"), "tags_WEIGHT"),
        (feature("Tag", "tags price"), "price"),
        (feature("Raw", "price"), "price_raw_proj_id"),
        (feature("Combo", "city tags", "hash_bucket_size: 9"), "city_1"),
        ("data_config { sample_weight: 'price' }\n", "SAMPLE_WEIGHT"),
    ],
)
def test_two_outputs_cannot_share_a_key(write, first, key):
    with pytest.raises(ConfigError, match=f'^shop.config:9: the key "{key}" is used twice'):
        load_config(write(first + feature("Id", "city", f"feature_name: '{key}'")))


def test_options_at_their_defaults_pass_in_silence(write, caplog):
    _, [(_, copy)] = check(write(feature("Id", "city", "hash_bucket_size: 0 num_buckets: 5 separator: '|'")))
    assert (copy.HasField("hash_bucket_size"), copy.num_buckets, caplog.messages) == (False, 5, [])


def test_a_feature_that_reads_the_label_is_warned_of(write, caplog):
    load_config(write(feature("Raw", "clicked")))
    assert "is a label" in caplog.text


@pytest.mark.parametrize(
    ("field_type", "text", "expected"),
    [
        ("STRING", None, None),
        ("STRING", "", b""),
        ("STRING", " é", " é".encode()),
        ("INT64", "", None),
        ("INT64", " 260.0", 260),
        ("INT64", "9007199254740993", 9007199254740993),
        ("DOUBLE", "1e300", 1e300),
        ("BOOL", "No", False),
    ],
)
def test_a_default_takes_the_type_of_its_field(field_type, text, expected):
    value = default_value(DatasetConfig.Field(input_type=field_type, default_val=text))
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("field_type", "text"),
    [
        ("INT32", "2147483648"),
        ("INT64", "1e999999999"),
        ("INT64", "1_0"),
        ("FLOAT", "1e39"),
        ("DOUBLE", "inf"),
    ],
)
def test_a_default_that_does_not_fit_is_refused(field_type, text):
    with pytest.raises(ConfigError, match="does not fit"):
        default_value(DatasetConfig.Field(input_type=field_type, default_val=text))
