"""Stages that give a batch another shape."""

from easyinput.registry import import_modules

import_modules(__name__)
