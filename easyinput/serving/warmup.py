"""The file of requests that TensorFlow Serving runs before it takes traffic."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

from easyinput.serving.loaded import LoadedExport, RefusedRequestError
from easyinput.serving.requests import Request

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"

# Field numbers in tensorflow_serving/apis/{prediction_log,predict,model}.proto.
_PREDICT_LOG = 6  # PredictionLog.predict_log
_REQUEST = 1  # PredictLog.request
_MODEL_SPEC = 1  # PredictRequest.model_spec
_INPUTS = 2  # PredictRequest.inputs
_SIGNATURE_NAME = 3  # ModelSpec.signature_name
_MAP_KEY = 1
_MAP_VALUE = 2

_log = logging.getLogger("easyinput")


def write_warmup(export: Path, loaded: LoadedExport, requests: Mapping[str, Request]) -> None:
    """Writes each signature's request. One that fails is left out, since it would stop the server."""
    records = []
    for signature, request in requests.items():
        try:
            loaded.run(request, signature)
        except RefusedRequestError as error:
            _log.warning(
                'signature "%s" refuses a row of defaults, so it has no warm-up: %s', signature, error
            )
        else:
            records.append(_prediction_log(signature, request))
    with tf.io.TFRecordWriter(str(export / WARMUP_FILE)) as writer:
        for record in records:
            writer.write(record)


def _prediction_log(signature: str, request: Request) -> bytes:
    message = _field(_MODEL_SPEC, _field(_SIGNATURE_NAME, signature.encode()))
    for key, values in request.items():
        tensor = tf.make_tensor_proto(values).SerializeToString()
        message += _field(_INPUTS, _field(_MAP_KEY, key.encode()) + _field(_MAP_VALUE, tensor))
    return _field(_PREDICT_LOG, _field(_REQUEST, message))


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited field. Serving's generated classes would bring gRPC and pin TensorFlow."""
    head = bytearray([number << 3 | 2])
    length = len(content)
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    head.append(length)
    return bytes(head) + content
