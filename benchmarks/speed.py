#!/usr/bin/env python3
"""The figures of docs/performance.md that compare.py does not give.

    python benchmarks/speed.py [forms memory scale start training] [--dir DIR]

Each measurement runs in a process of its own. Linux only.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import workloads

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

PASSES = 3
MODEL = """
model_config {
  model_class: "DeepFM"
  feature_groups { group_name: "wide" feature_names: ["I[1-13]", "C[1-26]"] wide_deep: WIDE }
  feature_groups { group_name: "deep" feature_names: "C[1-26]" wide_deep: DEEP }
  deepfm { dnn { hidden_units: [256, 128] use_bn: false } }
}
train_config {
  optimizer_config { adagrad_optimizer { learning_rate { constant_learning_rate { learning_rate: 0.05 } } } }
}
export_config { exporter_type: "none" }
data_config { allow_eval_in_train: true }
"""


def in_child(function: Callable[..., Any], *args: Any, **environment: str) -> Any:
    call = json.dumps([function.__name__, *args], default=str)
    command = [sys.executable, __file__, "--child", call]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def rows_of(workload: str) -> int:
    return workloads.FILES * workloads.ROWS_PER_FILE[workload.partition(".")[0]]


def builder(config: str, overrides: dict[str, Any], encoded: bool = True) -> Callable[[], Any]:
    import easyinput

    return lambda: easyinput.Pipeline.from_file(config, overrides).dataset("train", encoded)


def pass_seconds(config: str, overrides: dict[str, Any], passes: int) -> dict[str, float]:
    """The median pass after a first one, and the memory that the first added to imported TensorFlow."""
    import compare

    def peak_mb() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    before = peak_mb()
    build = builder(config, overrides)
    compare.one_pass(build)
    added = peak_mb() - before
    return {"seconds": compare.measure([build], passes)[0][0], "mb": added}


def beside_dataset(config: str) -> dict[str, float]:
    """The speed of the other ways in, each as a fraction of `Pipeline.dataset`'s."""
    import compare

    import easyinput

    def input_fn(encoded: bool) -> Any:
        loaded = easyinput.load_config(config)
        arguments = loaded.data_config, loaded.feature_configs, loaded.train_input_path
        return easyinput.Input.create_class("CSVInput")(*arguments).create_input(encoded=encoded)("train")

    builds = {
        "dataset": builder(config, {}),
        "input_fn, encoded": lambda: input_fn(encoded=True),
        "input_fn, parsed": lambda: input_fn(encoded=False),
        "decoder: GRAPH": builder(config, {"data_config.decoder": "GRAPH"}),
    }
    walls = [wall for wall, _ in compare.measure(list(builds.values()), PASSES)]
    return {name: walls[0] / wall for name, wall in zip(builds, walls, strict=True)}


def consumer_share(config: str) -> float:
    """The part of the process's CPU time that the thread which takes `batches()` spends."""
    import easyinput

    shares = []
    for _ in range(1 + PASSES):
        batches = easyinput.Pipeline.from_file(config).batches("train")
        thread_start = time.thread_time()
        process_start = time.process_time()
        for _ in batches:
            pass
        shares.append((time.thread_time() - thread_start) / (time.process_time() - process_start))
    return statistics.median(shares[1:])


def first_batch_seconds(config: str) -> float:
    import tensorflow  # noqa: F401

    start = time.perf_counter()
    iterator = iter(builder(config, {})())
    next(iterator)
    return time.perf_counter() - start


def forms(root: Path) -> None:
    config = workloads.prepare(root, "clicks.csv")[0]
    for name, fraction in in_child(beside_dataset, config).items():
        print(f"clicks.csv, {name}: {fraction:.2f} of Pipeline.dataset")
    print(f"clicks.csv: the consumer's thread takes {in_child(consumer_share, config):.1%} of the CPU time")


def memory(root: Path) -> None:
    for workload in workloads.INPUT_TYPES:
        run = in_child(pass_seconds, workloads.prepare(root, workload)[0], {}, 1)
        print(f"{workload}: {run['mb']:.0f} MB added")


def scale(root: Path) -> None:
    for workload in workloads.INPUT_TYPES:
        config, files = workloads.prepare(root, workload)
        with tempfile.TemporaryDirectory(dir=root) as folder:
            for index, path in enumerate(files * 10):
                os.symlink(path, f"{folder}/{index}")
            # By default, ten links to a file give it once.
            overrides = {"train_input_path": folder, "data_config.plain_listing": True}
            run = in_child(pass_seconds, config, overrides, 1)
        rate = 10 * rows_of(workload) / run["seconds"]
        print(f"{workload} ten times over: {rate:,.0f} rows/s, {run['mb']:.0f} MB added")


def start(root: Path) -> None:
    config = workloads.prepare(root, "clicks.csv")[0]
    with tempfile.TemporaryDirectory(dir=root) as folder:
        wide = Path(folder, "wide.config")
        Path(folder, "wide.csv").write_text(("1" + ",7" * 300 + ",abcdef" * 700 + "\n") * 5000)
        wide.write_text(f"""train_input_path: "{folder}/wide.csv"
            data_config {{ batch_size: 4096 auto_expand_input_fields: true label_fields: "y"
              input_fields {{ input_name: "y" input_type: INT64 }}
              input_fields {{ input_name: "n[1-300]" input_type: FLOAT }}
              input_fields {{ input_name: "c[1-700]" }} }}
            feature_configs {{ shared_names: "n[1-300]" feature_type: RawFeature
              normalizer_fn: "signed_log1p" }}
            feature_configs {{ shared_names: "c[1-700]" hash_bucket_size: 1000 }}""")
        for name, path in (("39 features", config), ("1,000 features", wide)):
            runs = [in_child(first_batch_seconds, path) for _ in range(4)]
            print(f"first batch, {name}, warm cache: {statistics.median(runs[1:]):.2f} s")
        print(
            f"first batch, cold cache: {in_child(first_batch_seconds, config, NUMBA_CACHE_DIR=folder):.1f} s"
        )


def training(root: Path) -> None:
    config, files = workloads.prepare(root, "clicks.csv")
    with tempfile.TemporaryDirectory(dir=root) as folder:
        path = Path(folder, "deepfm.config")
        path.write_text(config.read_text().replace(str(workloads.BUCKETS), "100000") + MODEL)
        command = [sys.executable, "-m", "easyinput", "train", path, "--model_dir", f"{folder}/model"]
        done = subprocess.run(
            [*command, "--eval_input_path", files[0]], capture_output=True, text=True, check=False
        )
    print(next((line for line in done.stderr.splitlines() if line.startswith("Trained")), done.stderr))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (forms, memory, scale, start, training)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--dir", type=Path, default=Path(tempfile.gettempdir()) / "easyinput-bench")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        name, *arguments = json.loads(args.child)
        print(json.dumps(globals()[name](*arguments)))
    else:
        for name in args.parts:
            parts[name](args.dir)
