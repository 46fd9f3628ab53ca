"""Histograms drawn in plain HTML, so that their text keeps its size on any screen and can be searched."""

from __future__ import annotations

import math
from xml.etree.ElementTree import Element

from easyinput.stats.report.histograms import Histogram
from easyinput.stats.report.markup import tag
from easyinput.stats.report.wording import percent

_AXIS_CHARACTERS = 44
"""What fits under a chart on a phone."""
_SPARK_HEIGHT = 20


def columns(title: str, histogram: Histogram | None) -> Element | None:
    """A chart of upright bars."""
    if histogram is None:
        return None
    peak = _peak(histogram)
    labels = histogram.edges or histogram.names
    every = math.ceil(len(labels) * (max(map(len, labels)) + 1) / _AXIS_CHARACTERS)
    zero = labels.index("0") if "0" in labels else 0
    bars = []
    for at, name in enumerate(histogram.names):
        shares = {mode: shares[at] for mode, shares in histogram.shares.items()}
        hint = ", ".join(f"{mode} {percent(share)}" for mode, share in shares.items())
        marks = [
            tag(f"i.{mode}" if share.value else f"i.{mode}.empty", style=f"height:{share.value / peak:.1%}")
            for mode, share in shares.items()
        ]
        label = tag("span", labels[at]) if (at - zero) % every == 0 else None
        bars.append(tag("div", marks, label, title=f"{name}: {hint}"))
    plot = tag("div.columns.ranges" if histogram.edges else "div.columns", bars, data_peak=percent(peak))
    return _figure(title, histogram, plot)


def rows(title: str, histogram: Histogram | None) -> Element | None:
    """A chart of horizontal bars, which leaves room for long names."""
    if histogram is None:
        return None
    peak = _peak(histogram)
    lines = []
    for at, name in enumerate(histogram.names):
        shares = {mode: shares[at] for mode, shares in histogram.shares.items()}
        marks = [tag(f"i.{mode}", style=f"width:{share.value / peak:.1%}") for mode, share in shares.items()]
        figures = [tag(f"td.{mode}", percent(share)) for mode, share in shares.items()]
        lines.append(tag("tr", tag("th", name, title=name), tag("td.bars", marks), figures))
    return _figure(title, histogram, tag("table.rows", lines))


def spark(histogram: Histogram | None) -> Element | None:
    """The shape alone: the first input filled, and the second as a line over it."""
    if histogram is None:
        return None
    peak = _peak(histogram)
    width = max(len(histogram.names), 6)
    paths = []
    for mode, shares in histogram.shares.items():
        steps = "".join(f"V{_SPARK_HEIGHT * (1 - share.value / peak):.3g}h1" for share in shares)
        paths.append(tag(f"path.{mode}", d=f"M0 {_SPARK_HEIGHT}{steps}V{_SPARK_HEIGHT}"))
    box = f"0 0 {width} {_SPARK_HEIGHT}"
    return tag("svg", paths, viewBox=box, preserveAspectRatio="none", aria_hidden="true")


def _peak(histogram: Histogram) -> float:
    return max(share.value for shares in histogram.shares.values() for share in shares) or 1


def _figure(title: str, histogram: Histogram, plot: Element) -> Element:
    is_estimate = any(share.is_estimate for shares in histogram.shares.values() for share in shares)
    remarks = filter(None, [histogram.remark, "≈ estimated" if is_estimate else ""])
    return tag("figure", tag("figcaption", title, " ", tag("small", ", ".join(remarks))), plot)
