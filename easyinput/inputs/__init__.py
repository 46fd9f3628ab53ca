"""One `Input` subclass for each file format."""

from easyinput.inputs.base import Input
from easyinput.registry import import_modules

import_modules(__name__)

__all__ = ["Input"]
