"""Stages that add negative rows."""

from easyinput.registry import import_modules

import_modules(__name__)
