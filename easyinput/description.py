"""What a batch of the encoded form holds, worked out from the config alone."""

from __future__ import annotations

import html
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from easyinput import terminal
from easyinput.columns import Block
from easyinput.config.row_checks import has_weights
from easyinput.config.sampler_checks import POINTWISE, DrawnFields
from easyinput.layouts.dense_packing import packs
from easyinput.planning import batch_plan
from easyinput.schema import EVAL, PREDICT, TRAIN, Schema
from easyinput.spec import HARD_NEG_INDICES, MASK, SAMPLE_WEIGHT, SAMPLING_PROBABILITY, OutputSpec

_HEADINGS = ("key", "type", "shape", "size", "holds")
_LETTERS = {
    "B": "B is the batch size.",
    "N": "N is the number of sampled negatives.",
    "H": "H is the number of hard negatives.",
    "*": "* is the length of a list, which varies.",
}
_SIZE = 3


class Output(NamedTuple):
    """One row of the table: a key of the features or the labels."""

    key: str
    dtype: str
    shape: tuple[int | str, ...]
    size: int | None
    holds: str


@dataclass(frozen=True, repr=False)
class Description:
    """The outputs of a batch. It shows as a table, in a terminal and in a notebook."""

    outputs: Sequence[Output]

    def __repr__(self) -> str:
        return "\n".join([*terminal.table([_HEADINGS, *self._cells()]), self._legend()]).rstrip()

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            parts = (
                f'<{tag} style="text-align:{"right" if index == _SIZE else "left"};white-space:pre">'
                f"{html.escape(terminal.printable(cell))}</{tag}>"
                for index, cell in enumerate(cells)
            )
            return f"<tr>{''.join(parts)}</tr>"

        body = "".join(row("td", cells) for cells in self._cells())
        # The classes keep a notebook from reading the text between two dollar signs as a formula.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><thead>{row("th", _HEADINGS)}</thead>'
            f"<tbody>{body}</tbody></table><p>{self._legend()}</p>"
        )

    def _cells(self) -> Iterator[Sequence[str]]:
        for key, dtype, shape, size, holds in self.outputs:
            yield key, dtype, f"[{', '.join(map(str, shape))}]", f"{size:,}" if size else "", holds

    def _legend(self) -> str:
        used = {letter for output in self.outputs for size in output.shape for letter in str(size)}
        return " ".join(meaning for letter, meaning in _LETTERS.items() if letter in used)


def describe(schema: Schema, mode: str) -> Description:
    plan = batch_plan(schema, mode, encoded=True)
    if packs(schema.data):
        arrays = plan.rows.present(plan.batcher.empty_batch(Block(0, {})).columns)[0]
        option = plan.batcher.option
        return Description(
            [Output(key, each.dtype.name, each.shape, None, option) for key, each in arrays.items()]
        )
    specs = _with_additions(schema, mode)
    sampled = _rows_with_negatives(schema, mode)
    for stage in plan.stages:
        specs = stage.specs(specs)
    outputs = []
    for key, spec in specs.items():
        rows = sampled.get(key if key in schema.specs else key.partition("/")[2] or key, "B")
        outputs.append(_output(key, spec, rows, _content(schema, spec)))
        if spec.weight_key:
            weights = OutputSpec(spec.weight_key, "float32", spec.shape)
            outputs.append(_output(weights.key, weights, rows, f"weights of {key}"))
    labels = {} if mode == PREDICT else schema.label_specs
    return Description([*outputs, *(_output(key, spec, "B", "label") for key, spec in labels.items())])


def _output(key: str, spec: OutputSpec, rows: str, holds: str) -> Output:
    return Output(key, spec.dtype, (rows, *(size or "*" for size in spec.shape)), spec.size, holds)


def _content(schema: Schema, spec: OutputSpec) -> str:
    if spec.is_id:
        return "ids"
    if spec.dtype == "string":
        return "text"
    if spec.dtype == "bool":
        return "flags"
    return "weights of rows" if spec.key == SAMPLE_WEIGHT and spec.key not in schema.specs else "numbers"


def _shared_sampler(schema: Schema, mode: str) -> str:
    option = schema.data.WhichOneof("sampler") or ""
    return "" if mode == PREDICT or option == POINTWISE else option


def _with_additions(schema: Schema, mode: str) -> Mapping[str, OutputSpec]:
    """The features, and the keys that options of `data_config` add."""
    sampler = _shared_sampler(schema, mode)
    additions = {
        OutputSpec(SAMPLE_WEIGHT, "float32"): has_weights(schema.data, mode == TRAIN) and mode != PREDICT,
        OutputSpec(MASK, "bool"): schema.data.HasField("candidate_lists") and mode == EVAL,
        OutputSpec(SAMPLING_PROBABILITY, "float32"): sampler,
        OutputSpec(HARD_NEG_INDICES, "int64", (2,)): sampler.startswith("hard"),
    }
    return schema.specs | {spec.key: spec for spec, is_added in additions.items() if is_added}


def _rows_with_negatives(schema: Schema, mode: str) -> dict[str, str]:
    if not (sampler := _shared_sampler(schema, mode)):
        return {}
    drawn = DrawnFields(schema.data)
    rows = "B + N + H" if sampler.startswith("hard") else "B + N"
    keys = [
        config.feature_name for _, config in schema.feature_configs if drawn.are_the_items(config.input_names)
    ]
    return dict.fromkeys([*keys, SAMPLING_PROBABILITY], rows) | {HARD_NEG_INDICES: "H"}
