"""`score`: an export's outputs as new columns of a DataFrame."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from easyinput.config.exported import find_export
from easyinput.errors import ConfigError
from easyinput.formats.in_memory import MemoryFormat
from easyinput.reading.bad_rows import BadRowTracker
from easyinput.reading.decoder import Decoder
from easyinput.spark import exports

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from easyinput.schema import Schema

_PLACE = "score"


def score(
    frame: DataFrame,
    saved_model_dir: str | os.PathLike[str],
    outputs: Sequence[str] = (),
    overrides: Mapping[str, Any] | None = None,
    plugins: Sequence[str] = (),
) -> DataFrame:
    """The frame with a column for each of the export's outputs. Its rows are scored when Spark needs them.

    A column that is named like an output gets the prefix `input_`.

    Args:
        frame: has the export's fields as columns, or as members of columns. It needs no labels.
        saved_model_dir: an export, or a folder whose newest one to take. Spark copies it to the executors.
        outputs: the outputs to add, by default all.
        overrides: options of the export's config by their dotted names, as for `Pipeline.from_file`.
        plugins: the modules that define the config's own feature classes. The executors import them too.

    Raises:
        ConfigError, DataError: for an output that the export lacks, or a column that the frame does.
    """
    if not hasattr(frame, "mapInArrow"):
        raise ConfigError(f"{_PLACE} takes a Spark DataFrame, and got a {type(frame).__name__}.")
    from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
    from pyspark.sql.types import StructField, StructType

    from easyinput.serving.feature_subsets import fields_behind
    from easyinput.writers.past_rows import are_past

    export = find_export(os.fspath(saved_model_dir))
    scoring = exports.Scoring.of(
        overrides or {}, (), [outputs] if isinstance(outputs, str) else outputs, False
    )
    _import(plugins)
    no_rows = to_arrow_schema(frame.schema, timezone="UTC").empty_table()

    def has_past_rows(_: object, needed: Schema) -> bool:
        columns = MemoryFormat(needed, sorted(fields_behind(needed.at_own_time)), _PLACE)
        return are_past(needed, columns.absent_fields(no_rows))

    predictor = scoring.predictor(export, are_past=has_past_rows)
    scoring = replace(scoring, has_past_rows=predictor.has_past_rows)
    MemoryFormat(predictor.schema, predictor.plan.fields, _PLACE).records(no_rows)
    types = predictor.output_types(predictor.parquet_scores({}))
    types = {name: _signed(kind) for name, kind in types.items()}
    partitions = _Partitions(
        scoring, exports.ship(frame.sparkSession.sparkContext, export), frame.columns, types, plugins
    )

    added = from_arrow_schema(pa.schema(types))
    names = [*_without_clashes(frame.columns, added.names), *added.names]
    # mapInArrow fails for a name that has a dot or comes twice, so it gets numbers.
    numbered = frame.toDF(*_numbers(len(frame.columns)))
    fields = zip(_numbers(len(names)), [*frame.schema, *added], strict=True)
    schema = StructType(
        [StructField(name, each.dataType, each.nullable, each.metadata) for name, each in fields]
    )
    return numbered.mapInArrow(partitions.scored, schema).toDF(*names)


@dataclass(frozen=True)
class _Partitions:
    """What a task needs to score its partition."""

    scoring: exports.Scoring
    export: str
    columns: Sequence[str]
    output_types: Mapping[str, pa.DataType]
    plugins: Sequence[str]

    def scored(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        _import(self.plugins)
        predictor = exports.executor_predictor(self.scoring, exports.shipped(self.export))
        rows = MemoryFormat(predictor.schema, predictor.plan.fields, _PLACE)
        decoder = Decoder(predictor.plan)
        form = predictor.parquet_scores({})
        tracker = BadRowTracker(predictor.schema.data)
        names = list(self.output_types)
        for batch in batches:
            batch = batch.rename_columns(self.columns)
            start = 0
            for count, columns in predictor.scored(decoder(rows.records(batch)), form, tracker):
                outputs = exports.typed(names, columns, self.output_types)
                columns = [*batch.slice(start, count).columns, *outputs]
                yield pa.record_batch(columns, _numbers(len(columns)))
                start += count
        tracker.close()


def _import(plugins: Sequence[str]) -> None:
    for name in plugins:
        importlib.import_module(name)


def _numbers(count: int) -> list[str]:
    return [f"c{number}" for number in range(count)]


def _without_clashes(columns: Sequence[str], outputs: Sequence[str]) -> Iterator[str]:
    """As `predict` names its copies, but Spark finds a column whatever its case."""
    from easyinput.writers.score_columns import free_name

    reserved = [name.lower() for name in outputs]
    taken = [*reserved, *(name.lower() for name in columns)]
    for name in columns:
        free = free_name(name.lower(), "input_", taken) if name.lower() in reserved else name.lower()
        yield free.removesuffix(name.lower()) + name


def _signed(kind: pa.DataType) -> pa.DataType:
    """Spark has no unsigned integers."""
    if pa.types.is_list(kind):
        return pa.list_(_signed(kind.value_type))
    if kind == pa.uint64():
        return pa.decimal128(20)
    return pa.int64() if pa.types.is_unsigned_integer(kind) else kind
