"""Loading an export takes far longer than using it, so tests of the commands load each one once."""

import functools

from easyinput.serving.loaded import LoadedExport

loaded_once = functools.lru_cache(maxsize=2)(LoadedExport)
