"""`Input`, and its subclass for each `input_type`."""

from easyinput.inputs import built_in  # noqa: F401  (its classes register themselves)
from easyinput.inputs.base import Input

__all__ = ["Input"]
