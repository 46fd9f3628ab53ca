"""One class for each kind of feature."""

from easyinput.features.base import Feature, Step
from easyinput.registry import import_modules

import_modules(__name__)

__all__ = ["Feature", "Step"]
