"""Running one function of a `Backend` on either decoder."""

import functools
import itertools

import numpy as np

from easyinput.columns import Column, Text
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.graph import wire
from easyinput.decode.graph.runner import ColumnGraph


def column(values):
    return Column(values if isinstance(values, np.ndarray) else Text.of(values))


def as_rows(column):
    rows = column.values.tolist()
    if isinstance(column.values, Text) and len(column.values.shape) > 1:
        rows = np.array(rows, object).reshape(column.values.shape).tolist()
    for splits in reversed(column.splits):
        rows = [rows[start:stop] for start, stop in itertools.pairwise(splits)]
    return rows


def _columns(function, ops, inputs, options):
    results = function(ops, *(each.values for each in inputs.values()), *options)
    results = results if isinstance(results, tuple) else (results,)
    return {at: each if isinstance(each, Column) else Column(each) for at, each in enumerate(results)}


@functools.cache
def _graph(function, types, options):
    return ColumnGraph(types, lambda ops, inputs: _columns(function, ops, inputs, options))


def run(decoder, function, arrays, *options):
    """The rows of each result of `function(ops, *arrays, *options)`. Equal calls share a graph."""
    inputs = dict(enumerate(map(column, arrays)))
    if decoder == "GRAPH":
        results, _ = _graph(function, wire.types_of(inputs), options)(inputs)
    else:
        results = _columns(function, CompiledBackend(), inputs, options)
    return [as_rows(each) for each in results.values()]
