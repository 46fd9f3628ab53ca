"""Scores a request with each of TensorFlow's own loaders, where easyinput cannot be imported.

python score.py EXPORT REQUEST_JSON FOLDER
"""

import json
import sys

import numpy as np
import tensorflow as tf
from tensorflow.python.tools import saved_model_cli

sys.modules["easyinput"] = None
export, request, folder = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3]

model = tf.saved_model.load(export)
scores = model.signatures["serving_default"](**{name: tf.constant(rows) for name, rows in request.items()})
np.save(f"{folder}/v2.npy", scores["probs"])

with tf.compat.v1.Session(graph=tf.Graph()) as session:
    signature = tf.compat.v1.saved_model.load(session, ["serve"], export).signature_def["serving_default"]
    feeds = {signature.inputs[name].name: rows for name, rows in request.items()}
    np.save(f"{folder}/v1.npy", session.run(signature.outputs["probs"].name, feeds))

expressions = ";".join(f"{name}={rows!r}" for name, rows in request.items())
sys.argv[1:] = ["run", "--dir", export, "--tag_set", "serve", "--signature_def", "serving_default"]
sys.argv += ["--input_exprs", expressions, "--outdir", folder]
saved_model_cli.main()
