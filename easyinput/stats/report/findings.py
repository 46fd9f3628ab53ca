"""What the figures say that the reader should act on."""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from easyinput.decode.problems import shown
from easyinput.reading.checking import Report, counted
from easyinput.spec import SAMPLE_WEIGHT
from easyinput.stats.report import comparison
from easyinput.stats.report.measures import Measures
from easyinput.stats.report.wording import count, number, percent
from easyinput.stats.summaries import Figure

ERROR = "error"
WARNING = "warning"
NOTE = "note"
LEVELS = (ERROR, WARNING, NOTE)
_ENOUGH_ROWS = 100
_LABEL_DIFFERS = "A label differs between train and eval"
_EVAL_DIFFERS = "Eval differs from train"
_PARTICULARS = re.compile(r"^.*?: |\d[\d,.]*")

Inputs = Mapping[str, Measures]
"""One subject's measures by input, train first. Inputs with no good row are left out."""
_Case = tuple[float, str] | None
"""How grave it is, and the figures that show it."""


class Case(NamedTuple):
    """One feature, label, file or option that a finding concerns."""

    text: str
    subject: str = ""
    """The key of its feature or label."""
    place: str = ""
    """With the subject, what tells it from the finding's other cases, on this day and on any other."""
    is_known: bool = False
    """Whether an earlier check had it too."""


@dataclass(frozen=True)
class ReportFinding:
    """One card of the report: a kind of problem, the advice on it, and the cases found."""

    level: str
    title: str
    advice: str
    cases: list[Case]


def of_subjects(labels: list[Inputs], features: list[Inputs], by_day: bool) -> Iterator[ReportFinding]:
    """`by_day` says that eval has days of its own, which are judged against how much days differ."""
    labels = [inputs for inputs in labels if _first(inputs).subject.spec.key != SAMPLE_WEIGHT]
    for rules, subjects in ((_LABEL_RULES, labels), (_FEATURE_RULES, features)):
        for level, title, rule, advice in rules:
            cases = [(*case, _first(each).subject.spec.key) for each in subjects if (case := rule(each))]
            cases.sort(key=lambda case: -case[0])
            is_minor = by_day and title in (_LABEL_DIFFERS, _EVAL_DIFFERS)
            found = [Case(text, key) for _, text, key in cases]
            yield ReportFinding(NOTE if is_minor else level, title, advice, found)


def of_reading(reports: Mapping[str, Report]) -> Iterator[ReportFinding]:
    def cases(texts: Callable[[Report], list[str]]) -> list[Case]:
        return [
            Case(f"{mode}: {text}", place=_digest(text))
            for mode, report in reports.items()
            for text in texts(report)
        ]

    bad_rows = [
        Case(
            f"{mode}: {counted(kind.count, 'row')} ({percent(kind.count / report.rows)})"
            f" like {kind.places[0]}",
            place=name,
        )
        for mode, report in reports.items()
        for name, kind in sorted(report.bad_rows.items(), key=lambda item: -item[1].count)
    ]
    advice = "No bad-row policy gets past these. The figures cover only what could be read."
    yield ReportFinding(ERROR, "Errors that stop any job", advice, cases(lambda report: report.faults))
    advice = "Training stops at the first, unless the config has bad_rows { action: SKIP } or ignore_error."
    are_expected = all(report.bad_rows_are_expected for report in reports.values() if report.bad_rows)
    yield ReportFinding(WARNING if are_expected else ERROR, "Bad rows", advice, bad_rows)
    yield ReportFinding(WARNING, "Warnings while reading", "", cases(lambda report: report.warnings))


def _digest(message: str) -> str:
    """The same for a message about another day's file or another count. The message may quote a cell."""
    return f"{zlib.crc32(_PARTICULARS.sub('', message).encode(errors='replace')):08x}"


def _first(inputs: Inputs) -> Measures:
    return next(iter(inputs.values()))


def _anywhere(rule: Callable[[Measures], _Case]) -> Callable[[Inputs], _Case]:
    """The rule's gravest case among the inputs."""

    def gravest(inputs: Inputs) -> _Case:
        cases = [(case[0], f"{mode}: {case[1]}") for mode, each in inputs.items() if (case := rule(each))]
        return max(cases, key=lambda case: case[0], default=None)

    return gravest


def _in_first(rule: Callable[[Measures], _Case]) -> Callable[[Inputs], _Case]:
    return lambda inputs: rule(_first(inputs))


def _between(rule: Callable[[Measures, Measures], _Case]) -> Callable[[Inputs], _Case]:
    # Eval has train's own measures if it reads the same rows.
    return lambda inputs: rule(*inputs.values()) if len(set(map(id, inputs.values()))) == 2 else None


def _one_class(label: Measures) -> _Case:
    return (1, f"always {number(label.numbers.low)}") if label.numbers.low == label.numbers.high else None


def _rare_class(label: Measures) -> _Case:
    few = label.numbers.few
    if not few or len(few) != 2:
        return None
    value, times = few.most_common()[-1]
    share = times / label.numbers.count
    return (
        (-share, f"{number(value)} occurs {counted(times, 'time')} ({percent(share)})")
        if share < 0.01
        else None
    )


def _label_shift(train: Measures, other: Measures) -> _Case:
    one = train.numbers
    two = other.numbers
    gap = abs(one.mean - two.mean)
    chance = one.deviation * math.sqrt(1 / one.count + 1 / two.count)
    if gap > max(3.3 * chance, 0.05 * one.deviation) > 0:
        return gap / one.deviation, f"mean {number(one.mean, 3)} in train, {number(two.mean, 3)} in eval"
    return None


def _is_never_there(feature: Measures) -> bool:
    return bool(feature.missing and feature.missing.value == 1)


def _always_missing(feature: Measures) -> _Case:
    return (1, f"missing in all {counted(feature.rows, 'row')}") if _is_never_there(feature) else None


def _mostly_missing(feature: Measures) -> _Case:
    missing = feature.missing
    return (missing.value, percent(missing)) if missing and 0.5 < missing.value < 1 else None


def _constant(feature: Measures) -> _Case:
    if feature.rows < 2 or _is_never_there(feature) or feature.subject.is_calendar:
        return None
    if feature.lengths.count and not feature.lengths.high:
        return 1, "every list is empty"
    if feature.lengths.low < feature.lengths.high or feature.weights.low < feature.weights.high:
        return None
    if feature.values.total and feature.values.distinct == Figure(1):
        return 1, f'always "{shown(feature.values.most_frequent(1)[0].text)}"'
    if feature.numbers.low == feature.numbers.high and feature.outputs.low == feature.outputs.high:
        return 1, f"always {number(feature.numbers.low)}"
    return None


def _unknown(feature: Measures) -> _Case:
    unknown = feature.unknown
    # An id for unknown values is there for the rare ones. Under ZERO and MODULO, each passes for another.
    tolerated = 0.05 if feature.subject.has_unknown_id else 0
    if not unknown or unknown.value <= tolerated or _is_never_there(feature):
        return None
    examples = ", ".join(f'"{shown(value.text)}"' for value in feature.unknown_values.most_frequent(3))
    such_as = f", such as {examples}" if examples else ""
    return unknown.value, f"{percent(unknown)} of values{such_as}"


def _collisions(feature: Measures) -> _Case:
    colliding = feature.colliding
    distinct = feature.values.distinct
    if not colliding or colliding.value <= 0.2:
        return None
    buckets = counted(feature.subject.hash_buckets, "bucket")
    return colliding.value, f"{percent(colliding)} of {count(distinct)} distinct values, in {buckets}"


def _cut(feature: Measures) -> _Case:
    cut = feature.cut
    subject = feature.subject
    if not cut or cut.value <= 0.1:
        return None
    lost = percent(feature.cut_items / (feature.lengths.mean * feature.lengths.count))
    return cut.value, f"{percent(cut)} of rows at {subject.limit_option} {subject.limit:,}, {lost} of items"


def _unscaled(feature: Measures) -> _Case:
    outputs = feature.outputs
    if (
        feature.subject.spec.dtype.startswith("float")
        and outputs.count
        and max(outputs.high, -outputs.low) > 1000
    ):
        return max(outputs.high, -outputs.low), f"from {number(outputs.low)} to {number(outputs.high)}"
    return None


def _one_bucket(feature: Measures) -> _Case:
    few = feature.outputs.few
    numbers = feature.numbers
    if not (few and feature.subject.is_numeric and feature.subject.spec.is_id and numbers.low < numbers.high):
        return None
    [(bucket, times)] = few.most_common(1)
    share = times / feature.outputs.sampled
    # No boundaries can part equal numbers, and missing ones all take the default.
    is_one_number = (
        len(set(numbers.quantiles([0.05, 0.95]))) == 1 or numbers.count < 0.1 * feature.outputs.count
    )
    return (share, f"{percent(share)} in bucket {bucket:.0f}") if share > 0.95 and not is_one_number else None


def _row_id(feature: Measures) -> _Case:
    values = feature.values
    if values.total < _ENOUGH_ROWS:
        return None
    share = values.distinct.value / values.total
    if share <= 0.9:
        return None
    return share, f"{count(values.distinct)} distinct values among {values.total:,}"


def _shifted(train: Measures, other: Measures) -> _Case:
    least = max(0.1, comparison.chance_gap(train, other))
    cases = []
    gap = None if train.subject.is_calendar else comparison.widest_gap(train, other)
    if gap and gap.size.value > least:
        one, two = (percent(Figure(share, gap.size.is_estimate)) for share in gap.shares)
        cases.append((gap.size.value, f"{gap.what}: {one} in train, {two} in eval"))
    size = abs(train.missing.value - other.missing.value) if train.missing and other.missing else 0
    if size > least:
        cases.append((size, f"missing: {percent(train.missing)} in train, {percent(other.missing)} in eval"))
    return (max(cases)[0], "; ".join(text for _, text in cases)) if cases else None


def _unseen(train: Measures, other: Measures) -> _Case:
    unseen = comparison.unseen(train, other)
    is_high = unseen and unseen.value > 0.3 and train.subject.spec.is_id
    return (unseen.value, f"{percent(unseen)} of eval's values") if unseen and is_high else None


_Rule = tuple[str, str, Callable[[Inputs], _Case], str]
_LABEL_RULES: list[_Rule] = [
    (
        WARNING,
        "A label has one value",
        _anywhere(_one_class),
        "Unless a sampler or a softmax adds the negatives, there is nothing to learn. Check label_fields.",
    ),
    (
        WARNING,
        _LABEL_DIFFERS,
        _between(_label_shift),
        "Predictions will be off on average. Check that both inputs were sampled in the same way.",
    ),
    (
        NOTE,
        "A class is rare",
        _anywhere(_rare_class),
        "Accuracy will say little, and small batches may hold none of it.",
    ),
]
_FEATURE_RULES: list[_Rule] = [
    (
        WARNING,
        "Always missing",
        _anywhere(_always_missing),
        "Every row takes the default. Check the field's name, its column and null_values.",
    ),
    (
        WARNING,
        _EVAL_DIFFERS,
        _between(_shifted),
        "Check that both inputs were made in the same way.",
    ),
    (
        WARNING,
        "Unknown values",
        _anywhere(_unknown),
        "The model cannot tell them apart. Extend the vocabulary, raise num_buckets, or hash the values.",
    ),
    (
        WARNING,
        "Large numbers reach the model unscaled",
        _in_first(_unscaled),
        'They swamp the other inputs. Set normalizer_fn: "signed_log1p", min_val and max_val, or boundaries.',
    ),
    (
        WARNING,
        "Values share their hash bucket",
        _in_first(_collisions),
        "The model cannot tell them apart. With ten times as many buckets as values, about 10% would.",
    ),
    (
        WARNING,
        "Nearly all numbers fall in one bucket",
        _in_first(_one_bucket),
        "Boundaries apply after scaling and normalizer_fn. easyinput fit finds even ones.",
    ),
    (
        WARNING,
        "Nearly every value is new",
        _in_first(_row_id),
        "An id that occurs once can only be learnt by heart. Remove the feature, or train on more rows.",
    ),
    (WARNING, "Constant", _in_first(_constant), "The model learns nothing from it. Check the field."),
    (NOTE, "Lists are cut", _anywhere(_cut), "Raise the limit, or make sure that the right end is kept."),
    (
        NOTE,
        "Eval has values that train lacks",
        _between(_unseen),
        "Their embeddings are untrained, or trained by other values.",
    ),
    (
        NOTE,
        "Mostly missing",
        _in_first(_mostly_missing),
        "These rows take the default, which the model cannot tell from a real value that equals it.",
    ),
]
