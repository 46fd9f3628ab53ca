"""One `Input` subclass for each file format. Importing a module registers its class."""

from easyinput.inputs.base import Input
from easyinput.inputs.csv import CSVInput
from easyinput.inputs.tfrecord import TFRecordInput

__all__ = ["CSVInput", "Input", "TFRecordInput"]
