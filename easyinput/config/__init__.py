"""Reading and checking configs. Nothing here imports TensorFlow, so a mistake is reported at once."""

from easyinput.config.expansion import expand_names
from easyinput.config.fields import default_value
from easyinput.config.loading import LoadedConfig, config_text, load_config, read_config
from easyinput.config.paths import split_paths
from easyinput.config.validation import checked

__all__ = [
    "LoadedConfig",
    "checked",
    "config_text",
    "default_value",
    "expand_names",
    "load_config",
    "read_config",
    "split_paths",
]
