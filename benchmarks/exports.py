"""What an export costs at size: large vocabularies, and `predict` with wide outputs.

    python benchmarks/exports.py [--only vocabularies|predict]

Each figure is of a new process. Memory is its peak, TensorFlow included. Linux only.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

VOCABULARY_CONFIG = """
data_config { input_fields { input_name: "item" } input_fields { input_name: "seen" } }
feature_configs { input_names: "item" vocab_file: "words.txt" }
feature_configs { input_names: "seen" feature_type: SequenceFeature vocab_file: "words.txt" }
"""
EXPORT_FEATURES = "import easyinput; easyinput.Pipeline.from_file('pipeline.config').export('export')"
LOAD_AND_ANSWER = """
import time, tensorflow as tf
started = time.perf_counter()
model = tf.saved_model.load('export')
word = tf.constant(['item_000000007919'])
assert model.signatures['serving_default'](item=word, seen=word)['item'] == 1
print(time.perf_counter() - started)
"""

EMBEDDING_CONFIG = """
data_config {
  input_fields { input_name: "user" input_type: INT64 } input_fields { input_name: "item" input_type: INT64 }
}
feature_configs { input_names: "user" num_buckets: 1000 }
feature_configs { input_names: "item" num_buckets: 1000 }
"""
EXPORT_EMBEDDINGS = """
import easyinput, tensorflow as tf
table = tf.Variable(tf.random.normal([1000, {width}], seed=0))
pipe = easyinput.Pipeline.from_file('pipeline.config')
pipe.export('export', lambda features: dict((key, tf.gather(table, ids)) for key, ids in features.items()))
"""
PREDICT_ROWS = 200_000


def run(folder: Path, *arguments: str) -> tuple[str, float, int]:
    """What a Python process prints, its seconds, and its peak memory in MB."""
    started = time.perf_counter()
    environment = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"}
    child = subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, env=environment, stdout=subprocess.PIPE
    )
    printed = child.stdout.read().decode()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return printed, time.perf_counter() - started, usage.ru_maxrss >> 10


def vocabularies() -> None:
    print("| words | export, s | export, MB | load and answer, s | load, MB |\n" + "| --- " * 5 + "|")
    for count in (10, 1_000_000, 5_000_000):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "pipeline.config").write_text(VOCABULARY_CONFIG)
            with (folder / "words.txt").open("w") as file:
                file.writelines(f"item_{number * 7919:012d}\n" for number in range(count))
            _, export_seconds, export_memory = run(folder, "-c", EXPORT_FEATURES)
            printed, _, load_memory = run(folder, "-c", LOAD_AND_ANSWER)
        exporting = f"{export_seconds:.0f} | {export_memory:,}"
        print(f"| {count:,} | {exporting} | {float(printed):.1f} | {load_memory:,} |")


def predict() -> None:
    print("| outputs | rows | s | MB |\n" + "| --- " * 4 + "|")
    for width in (128, 512):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "pipeline.config").write_text(EMBEDDING_CONFIG)
            ids = np.random.default_rng(0).integers(0, 1000, (PREDICT_ROWS, 2))
            np.savetxt(folder / "rows.csv", ids, "%d", ",")
            run(folder, "-c", EXPORT_EMBEDDINGS.format(width=width))
            paths = ["--saved_model_dir=export", "--input_path=rows.csv", "--output_path=scores.csv"]
            _, seconds, memory = run(folder, "-m", "easyinput", "predict", *paths)
        print(f"| two of {width} floats | {PREDICT_ROWS:,} | {seconds:.0f} | {memory:,} |")


def main() -> None:
    parts = {"vocabularies": vocabularies, "predict": predict}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for name, measure in parts.items():
        if only in (None, name):
            measure()


if __name__ == "__main__":
    main()
