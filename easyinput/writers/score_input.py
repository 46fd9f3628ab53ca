"""The input that `predict` scores: its format, and the fields that it is read with."""

from __future__ import annotations

from collections.abc import Sequence

from easyinput.errors import ConfigError, suggestion
from easyinput.inputs import Input
from easyinput.pipeline import Pipeline
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.schema import PREDICT

_TEXT_FORMATS = ("CSV", "RTP")


def scoring_pipeline(config: PipelineConfig) -> Pipeline:
    name = config.data_config.input_class
    if not name or Input.is_registered(name):
        pipe = Pipeline(config)
        if not pipe.own_dataset(PREDICT):
            return pipe
    raise ConfigError(
        f"predict reads the built-in formats, and this export was trained through {name}. Name the format of"
        " --input_path, as in --data_config.input_class=CSVInput, or pass a format's module to --plugin."
    )


def format_name(data: DatasetConfig) -> str:
    return data.input_class or DatasetConfig.InputType.Name(data.input_type)


def is_text(data: DatasetConfig) -> bool:
    return format_name(data).startswith(_TEXT_FORMATS)


def declare_copies(data: DatasetConfig, names: Sequence[str], declared: Sequence[str]) -> None:
    """Columns that are found by name can be copied though the config does not list them."""
    kind = DatasetConfig.InputType.Name(data.input_type)
    by_position = kind.startswith(_TEXT_FORMATS) and not data.with_header
    for name in (name for name in names if name not in declared):
        if by_position:
            raise ConfigError(f'--reserved_cols: there is no field "{name}". {suggestion(name, declared)}')
        data.input_fields.add(input_name=name)
