"""The latency of the signature `rank`, against `serving_default` with the request's fields repeated.

    python benchmarks/ranking.py [--items 500] [--history 100] [--calls N]

Both run in one session with the default options, as in a server, and take turns so that they meet the same
load. Each figure is the median of the calls.
"""

from __future__ import annotations

import argparse
import csv
import functools
import itertools
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from serving import Request, caller, median_microseconds, v1

import easyinput
from easyinput.config.exported import find_export
from easyinput.training import jobs

REQUEST_FIELDS = ["user", "country", "seen_item", "seen_genre"]
ITEM_FIELDS = ["item", "genre", "price"]
ITEM_IDS = 'hash_bucket_size: 100000 embedding_dim: 16 embedding_name: "items"'
GENRE_IDS = 'hash_bucket_size: 1000 embedding_dim: 16 embedding_name: "genres"'
CONFIG = f"""
train_input_path: "rows.csv"
data_config {{
  input_fields {{ input_name: "label" input_type: INT32 }}
  {" ".join(f'input_fields {{ input_name: "{name}" }}' for name in [*REQUEST_FIELDS, "item", "genre"])}
  input_fields {{ input_name: "price" input_type: FLOAT }}
  label_fields: "label"
}}
feature_configs {{ input_names: "user" hash_bucket_size: 100000 embedding_dim: 16 }}
feature_configs {{ input_names: "country" hash_bucket_size: 1000 embedding_dim: 16 }}
feature_configs {{ input_names: "seen_item" feature_type: SequenceFeature {ITEM_IDS} }}
feature_configs {{ input_names: "seen_genre" feature_type: SequenceFeature {GENRE_IDS} }}
feature_configs {{ input_names: "item" {ITEM_IDS} }}
feature_configs {{ input_names: "genre" {GENRE_IDS} }}
feature_configs {{ input_names: "price" feature_type: RawFeature }}
train_config {{ num_steps: 10 }}
export_config {{ request_fields: {REQUEST_FIELDS} }}
"""
MODELS = {
    "DeepFM": f"""
      feature_groups {{ group_name: "wide" feature_names: {REQUEST_FIELDS + ITEM_FIELDS} }}
      feature_groups {{ group_name: "deep" feature_names: {REQUEST_FIELDS + ITEM_FIELDS} }}
      deepfm {{ dnn {{ hidden_units: [256, 128, 64] }} }}""",
    "MultiTowerDIN": f"""
      feature_groups {{ group_name: "user" feature_names: ["user", "country"] }}
      feature_groups {{ group_name: "item" feature_names: {ITEM_FIELDS} }}
      seq_att_groups {{
        group_name: "din"
        seq_att_map {{ key: ["item", "genre"] hist_seq: ["seen_item", "seen_genre"] }}
      }}
      multi_tower {{
        towers {{ input: "user" dnn {{ hidden_units: [128, 64] }} }}
        towers {{ input: "item" dnn {{ hidden_units: [128, 64] }} }}
        din_towers {{ input: "din" dnn {{ hidden_units: [128, 64, 32, 1] }} }}
        final_dnn {{ hidden_units: [128, 64] }}
      }}""",
    "DSSM": f"""
      feature_groups {{ group_name: "user" feature_names: {REQUEST_FIELDS} }}
      feature_groups {{ group_name: "item" feature_names: {ITEM_FIELDS} }}
      dssm {{
        user_tower {{ dnn {{ hidden_units: [256, 128, 64] }} }}
        item_tower {{ dnn {{ hidden_units: [256, 128, 64] }} }}
      }}""",
}
OWN = "own"


class OwnModel(tf.Module):
    """A user's model with mean pooling, which gets the request's features repeated."""

    def __init__(self) -> None:
        super().__init__()
        self.table = tf.Variable(tf.random.stateless_normal([100_000, 16], [0, 0]))
        widths = [6 * 16, 256, 128, 64, 1]
        self.kernels = [
            tf.Variable(tf.random.stateless_normal(shape, [0, 1], stddev=0.1))
            for shape in itertools.pairwise(widths)
        ]

    def __call__(self, features: dict) -> dict:
        vectors = [tf.gather(self.table, features[key]) for key in [*REQUEST_FIELDS, "item", "genre"]]
        hidden = tf.concat([each if each.shape.rank == 2 else tf.reduce_mean(each, 1) for each in vectors], 1)
        for kernel in self.kernels:
            hidden = tf.matmul(tf.nn.relu(hidden), kernel)
        return {"logits": hidden[:, 0]}


def table_of(rows: int, history: int) -> Request:
    random = np.random.default_rng(0)

    def texts(prefix: str, distinct: int, length: int = 1) -> np.ndarray:
        ids = random.integers(distinct, size=(rows, length))
        return np.array(["|".join(f"{prefix}{each}" for each in row) for row in ids], object)

    return {
        "user": texts("u", 100_000),
        "country": texts("c", 50),
        "seen_item": texts("i", 100_000, history),
        "seen_genre": texts("g", 300, history),
        "item": texts("i", 100_000),
        "genre": texts("g", 300),
        "price": random.random(rows, np.float32),
    }


def exported(folder: Path, model: str, table: Request) -> Path:
    with open(folder / "rows.csv", "w", newline="") as file:
        csv.writer(file).writerows(zip((table["price"] > 0.5) * 1, *table.values(), strict=True))
    config = folder / "pipeline.config"
    if model == OWN:
        config.write_text(CONFIG)
        easyinput.Pipeline.from_file(config).export(folder / "model", OwnModel())
    else:
        config.write_text(f'{CONFIG} model_config {{ model_class: "{model}" {MODELS[model]} }}')
        jobs.train(easyinput.load_config(config, {"model_dir": str(folder / "model")}))
    return find_export(str(folder / "model"))


def compare(model: str, table: Request, calls: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        export = exported(Path(folder), model, table)
        with tf.Graph().as_default() as graph:
            session = v1.Session(graph=graph)
            signatures = v1.saved_model.load(session, ["serve"], str(export)).signature_def
    once = {name: table[name][:1] for name in REQUEST_FIELDS}
    requests = {
        "serving_default": table | {name: row.repeat(len(table["item"])) for name, row in once.items()},
        "rank": table | once,
    }
    sides = []
    for name, request in requests.items():
        outputs = {"logits": signatures[name].outputs["logits"]}
        call = caller(session, dict(signatures[name].inputs), outputs)
        sides.append(functools.partial(call, request))
    np.testing.assert_allclose(*(side()["logits"] for side in sides), atol=1e-4)
    default, rank = median_microseconds(sides, calls)
    print(f"| {model} | {default / 1000:.1f} | {rank / 1000:.1f} | {default / rank:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--items", type=int, default=500, help="in a request")
    parser.add_argument("--history", type=int, default=100, help="steps in each of the two histories")
    parser.add_argument("--calls", type=int, default=100, help="for each figure")
    parser.add_argument("--models", nargs="+", choices=[*MODELS, OWN], default=[*MODELS, OWN])
    args = parser.parse_args()
    table = table_of(args.items, args.history)
    print("| model | `serving_default`, ms | `rank`, ms | ratio |\n" + "| --- " * 4 + "|")
    for model in args.models:
        compare(model, table, args.calls)


if __name__ == "__main__":
    main()
