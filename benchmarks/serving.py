"""The latency of an export's feature graph, against the hand-written ops of baseline.py.

    python benchmarks/serving.py [--calls N]

Both run in a session with the default options, as in a server, and take turns so that they meet the same
load. Each figure is the median of the calls.
"""

from __future__ import annotations

import argparse
import functools
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import baseline
import numpy as np
import tensorflow as tf
import workloads
from tensorflow.core.protobuf.config_pb2 import CallableOptions

import easyinput
from easyinput.serving.outputs import dense_parts

v1 = tf.compat.v1
Request = dict[str, np.ndarray]

WORKLOADS = {
    "clicks": (workloads.clicks, baseline._clicks),
    "histories": (workloads.histories, baseline._histories),
}
SIGNATURES = {"fields": "serving_default", "lines": "serving_default", "examples": "serve_examples"}
SIZES = (1, 256)
TURN = 20


def empty_value(name: str) -> Any:
    return np.int64(0) if name in workloads.NUMBERS else ""


def request_of(table: dict[str, list], form: str) -> Request:
    if form == "lines":
        return {"features": np.array([line[:-1] for line in workloads._records(table, "csv")], object)}
    if form == "examples":
        return {"examples": np.array(workloads._records(table, "tfrecord"), object)}
    return {
        name: np.array([cell or 0 for cell in cells])
        if name in workloads.NUMBERS
        else np.array([(cell or "").encode() for cell in cells], object)
        for name, cells in table.items()
    }


def caller(session: Any, inputs: dict[str, Any], outputs: dict[str, Any]) -> Callable[[Request], dict]:
    """`Session.run` would add so much Python to both sides that they would look closer than they are."""
    options = CallableOptions(
        feed=[tensor.name for tensor in inputs.values()], fetch=[tensor.name for tensor in outputs.values()]
    )
    call = session._make_callable_from_options(options)
    return lambda request: dict(zip(outputs, call(*(request[key] for key in inputs)), strict=True))


def exported(workload: str, form: str) -> Callable[[Request], dict]:
    with tempfile.TemporaryDirectory() as folder, tf.Graph().as_default() as graph:
        (config := Path(folder, "pipeline.config")).write_text(workloads._config("none", f"{workload}.csv"))
        overrides = {"export_config.multi_placeholder": form != "lines"}
        easyinput.Pipeline.from_file(config, overrides).export(f"{folder}/export")
        session = v1.Session(graph=graph)
        signature = v1.saved_model.load(session, ["serve"], f"{folder}/export").signature_def[
            SIGNATURES[form]
        ]
    return caller(session, dict(signature.inputs), dict(signature.outputs))


def hand_written(workload: str, form: str, names: list[str]) -> Callable[[Request], dict]:
    with tf.Graph().as_default() as graph:
        defaults = {name: tf.constant(empty_value(name)) for name in names}
        if form == "fields":
            inputs = columns = {name: v1.placeholder(value.dtype, [None]) for name, value in defaults.items()}
        elif form == "lines":
            inputs = {"features": v1.placeholder(tf.string, [None])}
            columns = dict(
                zip(names, tf.io.decode_csv(inputs["features"], [*defaults.values()]), strict=True)
            )
        else:
            inputs = {"examples": v1.placeholder(tf.string, [None])}
            specs = {name: tf.io.FixedLenFeature([], value.dtype, value) for name, value in defaults.items()}
            columns = tf.io.parse_example(inputs["examples"], specs)
        outputs = dense_parts(WORKLOADS[workload][1](columns | {"label": None})[0])
    return caller(v1.Session(graph=graph), inputs, outputs)


def median_microseconds(sides: list[Callable[[], object]], calls: int) -> list[float]:
    seconds: list[list[float]] = [[] for _ in sides]
    for _ in range(max(calls // TURN, 1)):
        for side, taken in zip(sides, seconds, strict=True):
            for _ in range(TURN):
                started = time.perf_counter()
                side()
                taken.append(time.perf_counter() - started)
    return [1e6 * statistics.median(taken) for taken in seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--calls", type=int, default=600, help="for each figure")
    parser.add_argument("--forms", nargs="+", choices=SIGNATURES, default=[*SIGNATURES])
    args = parser.parse_args()
    print("| config | request | rows | export, µs | hand-written, µs | ratio |\n" + "| --- " * 6 + "|")
    for form in args.forms:
        for workload, (generate, _) in WORKLOADS.items():
            table = generate(np.random.default_rng(0), max(SIZES))
            del table["label"]
            sides = [exported(workload, form), hand_written(workload, form, list(table))]
            for rows in SIZES:
                request = request_of({name: cells[:rows] for name, cells in table.items()}, form)
                ours, theirs = (side(request) for side in sides)
                for key, values in theirs.items():
                    np.testing.assert_allclose(ours[key], values, rtol=1e-6, err_msg=key)
                calls = [functools.partial(side, request) for side in sides]
                export, by_hand = median_microseconds(calls, args.calls)
                figures = f"{export:,.0f} | {by_hand:,.0f} | {export / by_hand:.2f}"
                print(f"| {workload} | {form} | {rows} | {figures} |")


if __name__ == "__main__":
    main()
