"""Whether rows to score bring their own past: the time of an as-of join, or the fields of `export_only`.

A request has neither, and gets the latest entries. Those would tell a past row about its future.
"""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Collection, Sequence
from typing import cast

from easyinput.config import notices
from easyinput.errors import ConfigError
from easyinput.pipeline import Pipeline
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.reading.files import DataFile
from easyinput.reading.plan import Plan
from easyinput.schema import PREDICT, Schema
from easyinput.serving.feature_subsets import dated_joins, fields_behind


def files_are_past(input_path: Sequence[str], config: PipelineConfig, schema: Schema) -> bool:
    """By the columns of the input's first rows. `schema` has the features to compute."""
    config = copy.deepcopy(config)
    config.data_config.ignore_unused_options = True
    for field in config.data_config.input_fields:
        field.allow_absent = True
    names = sorted(fields_behind(schema.at_own_time))
    with notices.silenced():
        pipe = Pipeline(config)
        plan = Plan([], pipe.schema.rules, encoded=False, raw_fields=names)
        reader = pipe.reader(PREDICT, plan=plan, path=input_path)
        with contextlib.closing(reader.scan(ahead=1)) as blocks:
            first = next((decoded for decoded in blocks if decoded.records.record_count), None)
    if first is None:
        return True
    # Without a header, the lines of a request have too few columns.
    absent = reader.lacked.get(cast(DataFile, first.file), ()) if first.records.rows else names
    return are_past(schema, absent)


def are_past(schema: Schema, absent: Collection[str]) -> bool:
    """Whether rows that lack those fields are joined as in training, and not as a request is."""
    own = fields_behind(schema.at_own_time) - fields_behind(schema)
    lacked = own.intersection(absent)
    held = own - lacked
    if lacked and held:
        raise ConfigError(
            f'the rows have "{min(held)}", as past rows do, but not "{min(lacked)}". Add it to score them as'
            " of their time. For the latest entries, pass --latest_entries or leave both out."
        )
    if lacked:
        [join, *_] = dated_joins(schema)
        notices.warn_once(
            f'{join.spec.title}: the rows have no "{min(lacked)}", so they get the latest entries, as a'
            " request does. If they are past rows, add it."
        )
    return not lacked
