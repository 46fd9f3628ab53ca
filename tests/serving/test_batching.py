"""Exports under the rules of TensorFlow Serving's batcher and warm-up, as its sources state them."""

import json

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from tensorflow.core.framework.tensor_pb2 import TensorProto

from easyinput.serving.loaded import LoadedExport
from tests import support

FIELDS = "seen:INT64 words:STRING prices:FLOAT pair:DOUBLE"
FEATURES = [
    "Sequence(seen) num_buckets: 10",
    'Sequence(words) vocab_list: ["", "a", "b"]',
    "Sequence(prices) sub_feature_type: RawFeature",
    "Raw(pair) raw_input_dim: 2",
]
LISTS = ("seen", "words", "prices")


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batching")
    top = 'export_config { multi_value_fields { input_name: "words" } }'
    support.pipeline(folder, FIELDS, FEATURES, top=top).export(folder / "export", padded=4)
    return folder / "export"


@pytest.fixture(scope="module")
def loaded(export):
    return LoadedExport(export)


def example_of(export):
    return json.loads((export / "assets" / "request.json").read_text())["inputs"]


def merged(tensors):
    """The batcher pads each request with its own first element, and so refuses an empty one."""
    longest = max(len(rows[0]) for rows in tensors)
    return [row + [rows[0][0]] * (longest - len(row)) for rows in tensors for row in rows]


def answer(loaded, request):
    return {key: column.values.tolist() for key, column in loaded.run(request).items()}


def test_requests_like_the_example_get_the_same_answer_alone_and_batched(export, loaded):
    example = example_of(export)
    items = [
        {"seen": [5], "words": ["", "b"], "prices": [np.nan, 1.5]},
        {"seen": [1, 2, 3], "words": ["a"] * 4, "prices": [2.5] * 3},
    ]
    requests = [example, *(example | {key: [example[key][0] + each[key]] for key in LISTS} for each in items)]
    batched = answer(loaded, {key: merged([request[key] for request in requests]) for key in example})
    for row, request in enumerate(requests):
        assert answer(loaded, request) == {key: [rows[row]] for key, rows in batched.items()}
    assert [np.sum(batched[f"{key}_MASK"], axis=1).tolist() for key in LISTS] == [
        [0, 1, 3],
        [0, 2, 4],
        [0, 2, 3],
    ]
    assert batched["words"][1] == [0, 2, 0, 0]


def test_lists_need_no_leading_padding_and_a_vector_may_start_with_a_gap(loaded):
    request = {"seen": [5], "words": [["b", "a", ""]], "prices": [[1.5, np.nan]], "pair": [[np.nan, 2.0]]}
    outputs = answer(loaded, request)
    assert [outputs[key][0] for key in request] == [[5, 0, 0, 0], [2, 1, 0, 0], [1.5, 0, 0, 0], [0, 2]]
    assert answer(loaded, request | {"pair": [[np.nan, 1.0, 2.0]]})["pair"] == [[1, 2]]


def prediction_log_class():
    """The part of tensorflow_serving/apis that a warm-up file uses."""
    messages = {
        "PredictionLog": [("predict_log", 6, "PredictLog")],
        "PredictLog": [("request", 1, "PredictRequest")],
        "PredictRequest": [("model_spec", 1, "ModelSpec"), ("inputs", 2, "Entry")],
        "ModelSpec": [("signature_name", 3, "TYPE_STRING")],
        "Entry": [("key", 1, "TYPE_STRING"), ("value", 2, "TYPE_BYTES")],
    }
    file = descriptor_pb2.FileDescriptorProto(name="serving.proto", syntax="proto3")
    for message, fields in messages.items():
        described = file.message_type.add(name=message)
        for name, number, kind in fields:
            typed = {"type": "TYPE_MESSAGE", "type_name": kind} if kind in messages else {"type": kind}
            label = "LABEL_REPEATED" if name == "inputs" else "LABEL_OPTIONAL"
            described.field.add(name=name, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("PredictionLog"))


def warmup_of(export):
    requests = {}
    for record in tf.data.TFRecordDataset(str(export / "assets.extra" / "tf_serving_warmup_requests")):
        request = prediction_log_class().FromString(record.numpy()).predict_log.request
        tensors = {entry.key: TensorProto.FromString(entry.value) for entry in request.inputs}
        requests[request.model_spec.signature_name] = tensors
    return requests


def test_the_warm_up_calls_both_scoring_signatures_with_their_types(export, loaded):
    requests = warmup_of(export)
    assert list(requests) == ["serving_default", "serve_examples"]
    for signature, tensors in requests.items():
        dtypes = {key: info.dtype for key, info in loaded.signatures[signature].inputs.items()}
        assert {key: tensor.dtype for key, tensor in tensors.items()} == dtypes
        outputs = loaded.run({key: tf.make_ndarray(tensor) for key, tensor in tensors.items()}, signature)
        assert outputs["seen_MASK"].values.tolist() == [[False] * 4]


@pytest.mark.one_release
def test_what_would_stop_a_server_is_warned_of(tmp_path, caplog):
    pipe = support.pipeline(tmp_path, "n:INT64=9", ["Id(n)"], "1\n")
    pipe.export(tmp_path / "export", lambda features: tf.reduce_sum(tf.gather([0.5, 1.5], features["n"])))
    assert warmup_of(tmp_path / "export") == {}
    assert 'signature "serving_default" refuses a row of defaults' in caplog.text
    assert '"output" does not have one row for each row' in caplog.text
