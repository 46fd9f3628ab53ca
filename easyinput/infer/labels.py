"""Which column is the label, and what kind of model it calls for."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from easyinput.columns import Text
from easyinput.decode.compiled import CompiledBackend
from easyinput.infer import numeric, spellings
from easyinput.infer.answers import Answers, Question
from easyinput.infer.column import Draft, OptionTexts, number, texts
from easyinput.infer.profile import ColumnProfile, NumericProfile
from easyinput.infer.quoting import as_name, example

_MOST_CLASSES = 1000
# A model that starts near 0 does not reach larger labels in a short run.
_LARGEST_PLAIN_LABEL = 200
_NEGATIVE_WORDS = frozenset(
    {"no", "not", "non", "n", "f", "false", "neg", "negative", "none", "ham", "off", "nein", "nee", "nie"}
)
_CLASSES_LIKE_NULLS = frozenset({"none", "unknown", "missing"})
_CLASS_WORDS = frozenset({"class", "category", "type", "kind", "species"})


@dataclass(frozen=True)
class Liked:
    """The rows with a high label."""

    where: str
    share: float


@dataclass
class Target:
    """The label's draft, with the model options and the metrics that it calls for."""

    draft: Draft
    missing: int
    """The rows without a label, those with a stray text too."""
    model_options: OptionTexts = field(default_factory=dict)
    metrics: tuple[str, ...] = ("auc",)
    strays: list[str] = field(default_factory=list)
    """The texts that are no labels, and not known to mean none."""
    liked: Liked | None = None
    """None for a label of many classes, which have no order."""

    @property
    def kind(self) -> str:
        if "loss_type" in self.model_options:
            return "a number"
        return f"one of {self.model_options.get('num_class', 2)} classes"


def shared_model_options(targets: Sequence[Target]) -> OptionTexts:
    """The options of one model for all the labels, whose heads share a loss and a number of classes."""
    first = targets[0]
    other = next((target for target in targets if target.kind != first.kind), None)
    if other:
        are_numbers = all(target.draft.input_type in ("INT32", "FLOAT") for target in targets)
        as_numbers = "Pass --task regression to predict all as numbers, or keep" if are_numbers else "Keep"
        raise Question(
            f"the label {example(first.draft.name)} is {first.kind} and {example(other.draft.name)} is"
            f" {other.kind}, but the labels of one model must be of one kind. {as_numbers} one kind as"
            " --label and pass the others to --drop, so that they do not become features."
        )
    options = dict(first.model_options)
    options.pop("output_offset", None)
    # The heads share the offset too. The least one starts no label further away than 0 would.
    offset = min((float(target.model_options.get("output_offset", 0)) for target in targets), key=abs)
    if offset:
        options["output_offset"] = number(offset)
    return options


def target_of(name: str, profile: ColumnProfile, answers: Answers, decimal_comma: bool) -> Target:
    if profile.has_lists:
        raise Question(
            f"the label {example(name)} holds lists. Which column has one value a row? Pass it as --label."
        )
    numbers = profile.numbers(decimal_comma)
    strays = _strays(profile, numbers, answers.task)
    target = _target(name, profile, numbers, strays, answers.task)
    target.strays = strays
    target.draft.needs_trimming = profile.padded > 0 and target.draft.input_type == "STRING"
    return target


def _strays(profile: ColumnProfile, numbers: NumericProfile, task: str | None) -> list[str]:
    """The few texts among a label's numbers."""
    counts = profile.distinct.sample
    odd = numeric.odd_as_nulls(numbers, profile.rows)
    is_yes_or_no = profile.truths == sum(n for text, n in counts.items() if not spellings.is_null(text))
    if odd and len(counts) > 2 and task != "classification" and not is_yes_or_no:
        return [text for text in odd if not spellings.is_null(text)]
    return []


def _target(
    name: str, profile: ColumnProfile, numbers: NumericProfile, strays: list[str], task: str | None
) -> Target:
    subject = f"the label {example(name)}"
    counts = {text: count for text, count in profile.distinct.sample.items() if text not in strays}
    values = list(counts)
    known = [text for text in values if not spellings.is_null(text)]
    if len(known if numbers.count else values) < 2 or not known:
        state = "always the same" if known else "always missing"
        raise Question(f"{subject} is {state}, so there is nothing to learn. Is it the right --label?")
    marks = [text for text in numbers.odd.sample if spellings.is_null(text)]
    truths = sum(counts[text] for text in known)
    if len(known) > 1 and profile.truths == truths and task != "regression":
        input_type = "INT32" if numbers.count == profile.truths else "BOOL"
        marks = [text for text in values if text.lower() in spellings.NULL_MARKS]
        ones = CompiledBackend().parse(Text.of([text.encode() for text in known]), "bool", 0).values
        share = sum(counts[text] for text, one in zip(known, ones, strict=True) if one) / truths
        draft = Draft(name, "label: yes or no", input_type, null_values=marks)
        return Target(draft, profile.rows - truths, liked=Liked(f"{as_name(name)} == 1", share))
    is_only_marked = numbers.odd.is_complete and set(numbers.odd.sample) <= {*marks, *strays}
    are_numbers = is_only_marked and numbers.count > 0
    if are_numbers and not _are_classes(name, known, numbers, task):
        return _regression(name, profile, numbers, marks)
    if task == "regression" or (not profile.is_text and not numbers.are_whole):
        kind = "values that are no numbers" if task == "regression" else "fractions"
        raise Question(f"{subject} has {kind}, which does not suit --task {task}. Leave that out.")
    if len(values) > _MOST_CLASSES or (len(values) > 20 and 2 * len(values) > profile.filled):
        problem = f"{subject} has too many values for classes"
        if are_numbers:
            raise Question(f"{problem}. Is it the right --label? For a number, pass --task regression.")
        raise Question(
            f"{problem}, and {numbers.odd_count:,} of its cells are no numbers. Is it the right --label?"
            " If they mean no value, pass their text as --null_values."
        )
    named = known if are_numbers else [text for text in values if _is_class(text, known)]
    return _classes(name, profile, named if len(named) > 1 else values, are_numbers)


def _is_class(text: str, known: list[str]) -> bool:
    """Whether a text is one of the classes, although it may look like a mark for no value."""
    if text == "NA":
        # Among codes such as DE and FR, or EMEA, APAC and LATAM, it is a place.
        return all(map(str.isupper, known)) and (len(known) > 2 or {len(code) for code in known} == {2})
    if text in ("-", "--"):
        return "+" in known
    return text in known or text.lower() in _CLASSES_LIKE_NULLS


def _are_classes(name: str, values: list[str], numbers: NumericProfile, task: str | None) -> bool:
    if task:
        return task == "classification"
    return numbers.are_whole and (len(values) == 2 or bool(_CLASS_WORDS & {*spellings.words_of(name)}))


def _regression(name: str, profile: ColumnProfile, numbers: NumericProfile, nulls: list[str]) -> Target:
    low, high = numeric.round_range(numbers)
    role = f"label: a number to predict, {number(low, 6)} to {number(high, 6)}"
    if numbers.are_whole and profile.distinct.count <= 20:
        role += " (for classes, pass --task classification)"
    draft = Draft(name, role, "FLOAT", null_values=nulls)
    options = {"loss_type": "L2_LOSS"}
    if numbers.usual_size > _LARGEST_PLAIN_LABEL:
        draft.field_options["user_define_fn"] = '"signed_log1p"'
        draft.role += "; trained on its logarithm, and predicted in its own unit"
        options["output_offset"] = number(numbers.mean_signed_log1p, 3)
    metrics = ("mean_squared_error", "mean_absolute_error")
    return Target(
        draft, profile.rows - numbers.count, options, metrics, liked=_above_mean(name, profile, numbers)
    )


def _above_mean(name: str, profile: ColumnProfile, numbers: NumericProfile) -> Liked:
    least = math.floor(numbers.mean) + 1 if numbers.are_whole else float(number(numbers.mean, 3))
    counts = {
        float(text.replace(",", ".")): count
        for text, count in profile.distinct.sample.items()
        if spellings.is_number(text)
    }
    share = sum(count for value, count in counts.items() if value >= least) / max(sum(counts.values()), 1)
    return Liked(f"{as_name(name)} >= {number(least, 15)}", share)


def _classes(name: str, profile: ColumnProfile, commonest_first: list[str], are_numbers: bool) -> Target:
    counts = profile.distinct.sample
    classes = list(commonest_first)
    if are_numbers:
        classes.sort(key=lambda text: float(text.replace(",", ".")))
    elif len(classes) == 2:
        classes.sort(key=lambda text: text[0] != "<" and not _NEGATIVE_WORDS & {*spellings.words_of(text)})
    else:
        classes.sort()
    nulls = [text for text in counts if text not in classes and spellings.is_null(text)]
    draft = Draft(name, "", field_options={"label_vocab": texts(classes)}, null_values=nulls)
    missing = profile.rows - sum(counts[text] for text in classes)
    if len(classes) == 2:
        draft.role = f"label: {example(classes[1])} is 1, and {example(classes[0])} is 0"
        text = classes[1].replace("'", "''")
        liked = Liked(f"{as_name(name)} == '{text}'", counts[classes[1]] / (profile.rows - missing))
        return Target(draft, missing, liked=liked)
    draft.role = f"label: {len(classes):,} classes"
    return Target(draft, missing, {"num_class": str(len(classes))}, ("accuracy",))
