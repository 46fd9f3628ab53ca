"""What `train` would refuse in a config, for `check` to say beforehand."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Collection

from easyinput.config import LoadedConfig, catalogue_checks, feature_groups
from easyinput.config.model_options import is_reference_model
from easyinput.config.notices import silenced
from easyinput.errors import ConfigError, DataError
from easyinput.pipeline import Pipeline
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.training import memory
from easyinput.training.config_checks import refuse_label_inputs, require_rows_and_labels
from easyinput.training.options import unhonoured_options


def train_refusals(loaded: LoadedConfig, pipe: Pipeline, engine: str, builds_model: bool) -> list[str]:
    """The messages that `train` would stop with. There are none for a config that is only read from.

    `builds_model` imports TensorFlow, to find the mistakes that only the model's own class knows of.
    """
    config = loaded.config
    model = config.model_config
    if not model.model_class and not builds_model:
        return []
    used = feature_groups.names_in(model.feature_groups) | feature_groups.attended_names(model)
    checks: list[Callable[[], object]] = [
        lambda: require_rows_and_labels(pipe.schema),
        lambda: memory.check_tables(config),
        lambda: refuse_label_inputs(model, pipe.schema, used),
    ]
    if is_reference_model(model):
        checks += [functools.partial(_check_group, pipe, at) for at in range(len(model.feature_groups))]
    if config.eval_config.catalogue_path and config.eval_input_path:
        checks.append(functools.partial(_check_catalogue, pipe, used))
    if builds_model:
        checks.append(functools.partial(_build, config))
    found = unhonoured_options(loaded, engine)
    for check in checks:
        try:
            # A fault of the data is in the report of its input.
            with contextlib.suppress(DataError), loaded.locating():
                check()
        except ConfigError as error:
            found.append(str(error))
    return list(dict.fromkeys(found))


def _check_group(pipe: Pipeline, index: int) -> None:
    feature_groups.group_specs(pipe.specs, pipe.config.model_config, index)


def _check_catalogue(pipe: Pipeline, used: Collection[str]) -> None:
    from easyinput.training.catalogue import Catalogue

    if not is_reference_model(pipe.config.model_config):
        used = pipe.schema.specs
    try:
        with silenced():
            Catalogue(pipe, used)
    except DataError as error:
        # No report of an input covers the catalogue.
        raise ConfigError(str(error), catalogue_checks.AT) from None


def _build(config: PipelineConfig) -> None:
    from easyinput.training.optimizers import count_slots
    from easyinput.training.task import Task

    memory.check_weights(config, Task(config).blueprint.named_variables(), count_slots(config.train_config))
