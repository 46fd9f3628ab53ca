"""Fast, checked input for recommender models on TensorFlow, from one config."""

from __future__ import annotations

import importlib
import logging
from typing import TYPE_CHECKING, Any

from easyinput import gc_pause, terminal
from easyinput.errors import ConfigError, DataError, EasyInputError
from easyinput.version import __version__

if TYPE_CHECKING:
    from easyinput.config import load_config
    from easyinput.distribute import dataset_fn
    from easyinput.features.functions import register_function
    from easyinput.inputs import Input
    from easyinput.models import Model
    from easyinput.pipeline import Pipeline

__all__ = [
    "ConfigError",
    "DataError",
    "EasyInputError",
    "Input",
    "Model",
    "Pipeline",
    "__version__",
    "dataset_fn",
    "load_config",
    "register_function",
]

logging.getLogger("easyinput").addFilter(terminal.escape_log_record)

# Imported on first use, since TensorFlow takes seconds to load and `--help` needs none of it.
_HOMES = {
    "Input": "inputs",
    "Model": "models",
    "Pipeline": "pipeline",
    "dataset_fn": "distribute",
    "load_config": "config",
    "register_function": "features.functions",
}
_FRAMEWORKS = ("keras", "spark", "torch")


def __getattr__(name: str) -> Any:
    if name in _FRAMEWORKS:
        return importlib.import_module(f"easyinput.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'easyinput' has no attribute {name!r}")
    with gc_pause.paused():
        return getattr(importlib.import_module(f"easyinput.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
