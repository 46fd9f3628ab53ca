"""Labels and the sample weight."""

from __future__ import annotations

from collections.abc import Sequence

from easyinput.columns import Column, Text
from easyinput.decode import ragged
from easyinput.decode.backend import FLOAT_LIMITS, Backend
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import Field
from easyinput.decode.formulas import is_missing
from easyinput.decode.lists import read_exactly
from easyinput.decode.problems import Problem, field_subjects, missing_weight
from easyinput.decode.vocabulary import Vocabulary
from easyinput.features.base import Columns, Step
from easyinput.features.functions import find_function, is_registered
from easyinput.spec import SAMPLE_WEIGHT, OutputSpec


class Label(Step):
    """One of `label_fields`: a number or a vector for each row, after its `user_define_fn`."""

    def __init__(self, field: Field, width: int, separator: str, function_name: str) -> None:
        self.name = field.name
        self.inputs = (field.name,)
        self.computes = bool(function_name)
        self._dtype = "float32" if field.dtype == "string" else field.dtype
        self._width = width
        self._separator = separator
        self._function_name = function_name

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        if self._width == 1:
            return {self.name: Column(reader.scalar(self.name, self._dtype, is_label=True))}
        values = read_exactly(reader, self.name, self._separator, self._width, self._dtype, is_label=True)
        return {self.name: Column(values)}

    def compute(self, columns: Columns, ops: Backend, encoded: bool) -> Columns:
        labels = columns[self.name].values
        result = find_function(self._function_name, "user_define_fn")(ops, labels)
        if ops.dtype(result) in FLOAT_LIMITS:
            problem = Problem("result not finite", field_subjects(self.inputs), self._not_finite)
            ops.reject(~ops.math("is_finite", result), problem, lambda: labels)
        return {self.name: Column(result)}

    @property
    def computes_in_tensorflow(self) -> bool:
        return is_registered(self._function_name)

    def specs(self) -> list[OutputSpec]:
        dtype = self._dtype
        shape = (self._width,) if self._width > 1 else ()
        if self.computes:
            dtype = find_function(self._function_name, "user_define_fn").result_dtype(dtype, shape)
        return [OutputSpec(self.name, dtype, shape)]

    def _not_finite(self, value: str) -> str:
        return f'the label {value} gives no finite number. Check user_define_fn "{self._function_name}".'


class ClassLabel(Label):
    """A label that names its class, and is read as that name's position."""

    def __init__(self, field: Field, classes: Sequence[str], function_name: str) -> None:
        super().__init__(field, 1, "", function_name)
        self._dtype = "int64"
        self._classes = Vocabulary(Text.of([name.encode() for name in classes]))

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        names = reader.scalar(self.name, is_label=True)
        positions = reader.ops.look_up(names, self._classes)
        problem = Problem(
            "unknown class",
            field_subjects(self.inputs),
            lambda value: f'"{value}" is not in label_vocab. Correct it, or add it there.',
        )
        reader.ops.reject(positions >= len(self._classes), problem, lambda: names)
        return {self.name: Column(positions)}


class SampleWeight(Step):
    """The field that `sample_weight` names, as a float32."""

    def __init__(self, name: str) -> None:
        self.inputs = (name,)

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        ops = reader.ops
        weights, gaps = reader.scalars_and_gaps(self.inputs, "float32")
        if not reader.rules.allow_bad_weights:
            missing = missing_weight(self.inputs[0], 'Give the field a default_val, such as "1".')
            ops.reject(gaps, missing, lambda: weights)
            negative = Problem("negative weight", field_subjects(self.inputs), _negative_weight)
            ops.reject(weights < 0, negative, lambda: weights)
        return {SAMPLE_WEIGHT: Column(ops.reshape(weights, [-1]))}


def _negative_weight(value: str) -> str:
    fix = "Correct it, or set allow_bad_weights if it is meant."
    return f"the weight {value} is negative, so training would raise this row's loss. {fix}"


class KeptField(Step):
    """A field that is kept in the batch for a metric or a sampler, whether or not a feature reads it."""

    def __init__(self, name: str, key: str = "") -> None:
        self.inputs = (name,)
        self.key = key or f"_field/{name}"

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        return {self.key: Column(reader.scalar(self.inputs[0]))}


class KeptWithGaps(KeptField):
    """A field as a list of its one value, which is empty where the value is missing."""

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        values = ragged.singletons(reader.ops, reader.scalar(self.inputs[0]))
        return {self.key: ragged.select(reader.ops, values, ~is_missing(reader, self.inputs[0]))}
