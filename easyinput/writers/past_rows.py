"""Whether rows to score bring their own past: the time of an as-of join, or the fields of `export_only`.

A request has neither, and gets the latest entries. Those would tell a past row about its future.
"""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Collection, Sequence

from easyinput.config import notices
from easyinput.errors import ConfigError
from easyinput.pipeline import Pipeline
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.reading.plan import Plan
from easyinput.schema import PREDICT, Schema
from easyinput.serving.feature_subsets import dated_joins, fields_behind


def absent_fields(config: PipelineConfig, input_path: Sequence[str]) -> set[str]:
    """The fields that the input's first rows have no column for."""
    config = copy.deepcopy(config)
    config.data_config.ignore_unused_options = True
    for field in config.data_config.input_fields:
        field.allow_absent = True
    with notices.silenced():
        pipe = Pipeline(config)
        names = sorted(fields_behind(pipe.schema) | fields_behind(pipe.schema.at_own_time))
        plan = Plan([], pipe.schema.rules, encoded=False, raw_fields=names)
        reader = pipe.reader(PREDICT, plan=plan, path=input_path)
        with contextlib.closing(reader.scan(ahead=1)) as blocks:
            file = next((decoded.file for decoded in blocks if decoded.records.rows), None)
    return reader.lacked.get(file, set()) if file else set()


def has_own_time(schema: Schema, absent: Collection[str]) -> bool:
    """Whether rows that lack those fields are joined as in training, and not as a request is."""
    if not (joins := dated_joins(schema)):
        return False
    own = fields_behind(schema.at_own_time) - fields_behind(schema)
    lacked = own.intersection(absent)
    held = own - lacked
    if lacked and held:
        raise ConfigError(
            f'the rows have "{min(held)}", as past rows do, but not "{min(lacked)}". Add it to score them as'
            " of their time. For the latest entries, pass --latest_entries or leave both out."
        )
    if lacked:
        notices.warn_once(
            f'{joins[0].spec.title}: the rows have no "{min(lacked)}", so they get the latest entries, as a'
            " request does. If they are past rows, add it."
        )
    return not lacked
