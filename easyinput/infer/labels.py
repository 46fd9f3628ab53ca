"""Which column is the label, and what kind of model it calls for."""

from __future__ import annotations

from dataclasses import dataclass, field

from easyinput.infer import numeric, spellings
from easyinput.infer.answers import Answers, Question
from easyinput.infer.column import Draft, OptionTexts, number, texts
from easyinput.infer.profile import ColumnProfile, NumericProfile
from easyinput.infer.quoting import example

_MOST_CLASSES = 1000
# A model that starts near 0 does not reach larger labels in a short run.
_LARGEST_PLAIN_LABEL = 200
_NEGATIVE_WORDS = frozenset(
    {"no", "not", "non", "n", "f", "false", "neg", "negative", "none", "ham", "off", "nein", "nee", "nie"}
)
_CLASSES_LIKE_NULLS = frozenset({"none", "unknown", "missing"})
_CLASS_WORDS = frozenset({"class", "category", "type", "kind", "species"})


@dataclass
class Target:
    """The label's draft, with the model options and the metrics that it calls for."""

    draft: Draft
    missing: int
    """The rows without a label."""
    model_options: OptionTexts = field(default_factory=dict)
    metrics: tuple[str, ...] = ("auc",)


def target_of(name: str, profile: ColumnProfile, answers: Answers, decimal_comma: bool) -> Target:
    numbers = profile.numbers(decimal_comma)
    subject = f"the label {example(name)}"
    if profile.has_lists:
        raise Question(f"{subject} holds lists. Which column has one value a row? Pass it as --label.")
    nulls = numeric.odd_as_nulls(numbers, profile.rows)
    values = list(profile.distinct.sample)
    known = [text for text in values if not spellings.is_null(text)]
    if len(known if numbers.count else values) < 2 or not known:
        state = "always the same" if known else "always missing"
        raise Question(f"{subject} is {state}, so there is nothing to learn. Is it the right --label?")
    marked = sum(count for text, count in profile.distinct.sample.items() if spellings.is_null(text))
    if len(known) > 1 and profile.truths + marked == profile.filled and answers.task != "regression":
        odd = [text for text in numbers.odd.sample if text.lower() in spellings.NULL_MARKS]
        input_type = "INT32" if numbers.count == profile.truths else "BOOL"
        draft = Draft(name, "label: yes or no", input_type, null_values=odd)
        return Target(draft, profile.rows - profile.truths)
    are_numbers = nulls is not None and (len(values) > 2 or not nulls)
    if are_numbers and not _are_classes(name, known, numbers, answers.task):
        return _regression(name, profile, numbers, nulls or [])
    if answers.task == "regression" or (not profile.is_text and not numbers.are_whole):
        kind = "values that are no numbers" if answers.task == "regression" else "fractions"
        raise Question(f"{subject} has {kind}, which does not suit --task {answers.task}. Leave that out.")
    if len(values) > _MOST_CLASSES or (len(values) > 20 and 2 * len(values) > profile.filled):
        problem = f"{subject} has too many values for classes"
        if are_numbers:
            raise Question(f"{problem}. Is it the right --label? For a number, pass --task regression.")
        raise Question(
            f"{problem}, and {numbers.odd_count:,} of its cells are no numbers. Is it the right --label?"
            " If they mean no value, pass their text as --null_values."
        )
    named = [text for text in values if text in known or text.lower() in _CLASSES_LIKE_NULLS]
    if are_numbers:
        return _classes(name, profile, known, are_numbers)
    return _classes(name, profile, named if len(named) > 1 else values, are_numbers)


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
    return Target(draft, profile.rows - numbers.count, options, metrics)


def _classes(name: str, profile: ColumnProfile, commonest_first: list[str], are_numbers: bool) -> Target:
    counts = profile.distinct.sample
    classes = [text for text in commonest_first if not are_numbers or spellings.is_number(text)]
    if are_numbers:
        classes.sort(key=lambda text: float(text.replace(",", ".")))
    elif len(classes) == 2:
        classes.sort(key=lambda text: text[0] != "<" and not _NEGATIVE_WORDS & {*spellings.words_of(text)})
    else:
        classes.sort()
    nulls = [text for text in counts if text not in classes]
    draft = Draft(name, "", field_options={"label_vocab": texts(classes)}, null_values=nulls)
    missing = profile.rows - sum(counts[text] for text in classes)
    if len(classes) == 2:
        draft.role = f"label: {example(classes[1])} is 1, and {example(classes[0])} is 0"
        return Target(draft, missing)
    draft.role = f"label: {len(classes):,} classes"
    return Target(draft, missing, {"num_class": str(len(classes))}, ("accuracy",))
