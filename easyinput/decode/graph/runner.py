"""Running stock ops on NumPy columns, from any thread."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from easyinput.columns import Column
from easyinput.decode.graph import forks, wire
from easyinput.decode.graph.backend import GraphBackend
from easyinput.decode.graph.threads import ops_on_this_thread
from easyinput.decode.problems import Finding


def _own_session(graph: tf.Graph) -> tf.compat.v1.Session:
    """A session with threads of its own, so it never waits for the pool in which its caller may run."""
    config = tf.compat.v1.ConfigProto(
        device_count={"GPU": 0}, use_per_session_threads=True, inter_op_parallelism_threads=1
    )
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return tf.compat.v1.Session(graph=graph, config=config)


class GraphCall:
    """A small graph with its own session, which runs alike under eager execution and under an Estimator."""

    def __init__(
        self, types: Sequence[wire.ColumnType], build: Callable[[dict[Hashable, Column]], Any]
    ) -> None:
        forks.note_tensorflow_use(needs_pools=False)
        with tf.Graph().as_default() as graph:
            self._inputs = [
                tf.compat.v1.placeholder(spec.dtype, spec.shape) for spec in wire.tensor_specs(types)
            ]
            self._fetches = build(wire.from_tensors(types, self._inputs))
        self._session = _own_session(graph)
        self._in_this_thread = tf.compat.v1.RunOptions(inter_op_thread_pool=-1)

    def __call__(self, columns: wire.ColumnMap, part: int | None = None) -> Any:
        """What `build` returned, or one item of it. Ops that the item does not need are not run."""
        feeds = dict(zip(self._inputs, wire.to_arrays(columns), strict=True))
        fetches = self._fetches if part is None else self._fetches[part]
        with ops_on_this_thread():
            return self._session.run(fetches, feeds, options=self._in_this_thread)


class ColumnGraph:
    """Maps columns to columns with a `GraphBackend`, and reports its checks as findings."""

    def __init__(
        self,
        types: Sequence[wire.ColumnType],
        build: Callable[[GraphBackend, dict[Hashable, Column]], dict[Hashable, Column]],
    ) -> None:
        self._ops = GraphBackend()
        self._marked: list[Column] = []

        def fetches(inputs: dict[Hashable, Column]) -> tuple[Any, Any]:
            self._outputs = build(self._ops, inputs)
            results = [tensor for column in self._outputs.values() for tensor in wire.fetches_of(column)]
            failed = tf.reduce_any([False, *(tf.reduce_any(c.mask) for c in self._ops.checks)])
            details = []
            for check in self._ops.checks:
                flat = self._ops.nonzero(tf.reshape(check.mask, [-1]))
                self._marked.append(Column(tf.gather(tf.reshape(check.values, [-1]), flat), check.splits))
                details += [flat, tf.shape(check.mask), *wire.fetches_of(self._marked[-1])]
            return [failed, *results], details

        self._call = GraphCall(types, fetches)

    def __call__(self, columns: wire.ColumnMap) -> tuple[dict[Hashable, Column], list[Finding]]:
        failed, *results = self._call(columns, 0)
        fetched = iter(results)
        outputs = {key: wire.from_fetched(like, fetched) for key, like in self._outputs.items()}
        # A second run, so that clean blocks do not pay for locating and spelling bad values.
        return outputs, self._findings(iter(self._call(columns, 1))) if failed else []

    def _findings(self, fetched: Iterator[Any]) -> list[Finding]:
        findings = []
        for check, like in zip(self._ops.checks, self._marked, strict=True):
            flat = next(fetched)
            shape = next(fetched)
            marked = wire.from_fetched(like, fetched)
            if len(flat):
                findings.append(
                    Finding.at(check.problem, flat, math.prod(shape[1:]), marked.splits, marked.values)
                )
        return findings
