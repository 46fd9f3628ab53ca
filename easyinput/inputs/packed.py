"""TFRecord files with one `dense_packing` block in each record, as Google's ALX writes them."""

from __future__ import annotations

from typing import Any

from easyinput.inputs.tfrecord import TFRecordInput
from easyinput.protos.dataset_pb2 import DatasetConfig


class PackedTFRecordInput(TFRecordInput):
    """`dense_packing` gives the shapes, and its stage reads the blocks in place of packing them."""

    def __init__(self, data_config: DatasetConfig, *args: Any, **kwargs: Any) -> None:
        data = DatasetConfig()
        data.CopyFrom(data_config)
        data.input_type = DatasetConfig.PackedTFRecordInput
        super().__init__(data, *args, **kwargs)
