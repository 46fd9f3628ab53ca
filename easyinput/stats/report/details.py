"""The charts and the table of figures of one feature or label."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from easyinput.config.feature_kinds import class_name
from easyinput.stats.report import charts, comparison, histograms
from easyinput.stats.report.findings import Inputs
from easyinput.stats.report.histograms import Histogram
from easyinput.stats.report.markup import tag
from easyinput.stats.report.measures import Measures, Subject
from easyinput.stats.report.wording import count, number, percent
from easyinput.stats.summaries import FEW_NUMBERS, Figure, NumberSummary

_MOST_CLASSES = 24
_MOST_BUCKETS = 128


def subject_of(inputs: Inputs) -> Subject:
    return next(iter(inputs.values())).subject


def kind_of(subject: Subject) -> str:
    return class_name(subject.config).removesuffix("Feature") if subject.config else ""


def distinct(measures: Measures) -> str:
    if measures.distinct:
        return count(measures.distinct)
    return f">{FEW_NUMBERS}" if measures.numbers.count else ""


def main_histogram(inputs: Inputs) -> Histogram | None:
    if subject_of(inputs).is_numeric:
        return histograms.of_numbers({mode: each.numbers for mode, each in inputs.items()})
    values = histograms.of_values({mode: each.values for mode, each in inputs.items()})
    mode, first = next(iter(inputs.items()))
    return values or histograms.of_rarity(mode, first.values)


def of_label(inputs: Inputs) -> Element:
    histogram = main_histogram(inputs)
    numbers = [each.numbers for each in inputs.values()]
    chart = charts.columns("Values", histogram)
    if histogram and not histogram.edges and len(histogram.names) <= _MOST_CLASSES:
        classes = dict(zip(map(str, range(_MOST_CLASSES)), subject_of(inputs).classes, strict=False))
        names = [classes.get(name, name) for name in histogram.names]
        chart = charts.rows("Balance", replace(histogram, names=names))
        values = sorted({value for each in numbers for value in each.few or ()})
        lines = [
            (
                f"Count of {classes.get(number(v), number(v, 7))}",
                [number(n.count_of(v)) for n in numbers],
            )
            for v in values
        ]
        if not classes:
            lines.append(("Mean", [number(each.mean) for each in numbers]))
    else:
        lines = list(_lines(inputs))
    return tag("div.detail", tag("div.charts", chart), _table(inputs, lines))


def of_feature(inputs: Inputs, histogram: Histogram | None, by_period: list[Element]) -> Element:
    subject = subject_of(inputs)
    mode, first = next(iter(inputs.items()))

    def numbers(title: str, pick: Callable[[Measures], NumberSummary], **options: int) -> Element | None:
        picked = {mode: pick(each) for mode, each in inputs.items()}
        return charts.columns(title, histograms.of_numbers(picked, **options))

    if subject.is_numeric:
        drawn = [charts.columns("Values", histogram)]
        if subject.spec.is_id:
            drawn.append(numbers("Bucket ids", lambda each: each.outputs, most_bars=_MOST_BUCKETS))
        elif subject.config and subject.config.normalizer_fn:
            drawn.append(numbers("After normalizer_fn", lambda each: each.outputs))
    else:
        values = histograms.of_values({mode: each.values for mode, each in inputs.items()})
        unknown = histograms.of_values({mode: each.unknown_values for mode, each in inputs.items()})
        drawn = [
            charts.rows(
                "Frequent values" if first.sees_cells or not subject.spec.is_id else "Frequent ids", values
            ),
            charts.rows("Among the unknown values", unknown if first.sees_cells else None),
            charts.columns("How often a value occurs", histograms.of_rarity(mode, first.values)),
        ]
    drawn += [
        numbers("List lengths", lambda each: each.lengths),
        numbers("Weights", lambda each: each.weights),
    ]
    about = tag("p.about", _description(subject))
    return tag("div.detail", about, tag("div.charts", drawn, by_period), _table(inputs, list(_lines(inputs))))


def _description(subject: Subject) -> str:
    spec = subject.spec
    shape = ", ".join(["batch", *("*" if size is None else str(size) for size in spec.shape)])
    parts = [f"From {', '.join(subject.inputs)}", f"{spec.dtype} [{shape}]"]
    if subject.hash_buckets:
        parts.append(f"hashed into {subject.hash_buckets:,} buckets")
    elif spec.size and subject.has_vocabulary:
        parts.append(f"vocabulary of {spec.size - 1:,}")
    elif spec.size:
        parts.append(f"{spec.size:,} buckets" if subject.is_numeric else f"ids below {spec.size:,}")
    if subject.config and subject.config.normalizer_fn:
        parts.append(subject.config.normalizer_fn)
    if subject.limit:
        parts.append(f"cut at {subject.limit:,} by {subject.limit_option}")
    return " · ".join(parts)


def _table(inputs: Inputs, lines: list[tuple[str, list[str]]]) -> Element:
    head = tag("tr", tag("td"), (tag(f"th.{mode}", mode) for mode in inputs))
    body = (
        tag("tr", tag("th", name), (tag("td", cell) for cell in cells)) for name, cells in lines if any(cells)
    )
    return tag("table.figures", head, body)


def _lines(inputs: Inputs) -> Iterator[tuple[str, list[str]]]:
    figures = [dict(_figures(each)) for each in inputs.values()]
    for name in dict.fromkeys(name for each in figures for name in each):
        yield name, [each.get(name, "") for each in figures]
    if len(inputs) == 2:
        yield "Not seen in train", ["", percent(comparison.unseen(*inputs.values()))]
        yield "Shift from train", ["", percent(comparison.shift(*inputs.values()))]


def _figures(measures: Measures) -> Iterator[tuple[str, str]]:
    numbers = measures.numbers
    lengths = measures.lengths
    outputs = measures.outputs
    yield "Missing", percent(measures.missing)
    yield "Unknown", percent(measures.unknown)
    yield "Distinct values" if measures.sees_cells else "Distinct outputs", distinct(measures)
    yield "Sharing a bucket", percent(measures.colliding)
    if numbers.count:
        yield "Mean", number(numbers.mean)
        yield "Standard deviation", number(numbers.deviation)
        yield "Least", number(numbers.low, 7)
        yield from _quantiles(numbers, {"1st percentile": 0.01, "Median": 0.5, "99th percentile": 0.99})
        yield "Greatest", number(numbers.high, 7)
    if outputs.count and not np.allclose([outputs.low, outputs.high], [numbers.low, numbers.high], atol=0):
        yield "Model gets", f"{number(outputs.low, 3)} to {number(outputs.high, 3)}"
    if lengths.count:
        yield "Empty lists", percent(Figure(float(lengths.shares_below(np.ones(1))[0]), lengths.is_estimate))
        yield "Mean length", number(lengths.mean, 4)
        yield from _quantiles(lengths, {"Median length": 0.5, "99th percentile length": 0.99})
        yield "Longest", number(lengths.high)
    if measures.cut:
        yield "Rows cut", percent(measures.cut)
        yield "Items dropped", number(measures.cut_items)


def _quantiles(numbers: NumberSummary, ranks: dict[str, float]) -> Iterator[tuple[str, str]]:
    for name, value in zip(ranks, numbers.quantiles(list(ranks.values())).tolist(), strict=True):
        yield name, number(Figure(value, numbers.is_estimate))
