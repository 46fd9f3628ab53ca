"""A pipeline's batches for PyTorch and TorchRec. Nothing here imports TensorFlow."""

from easyinput.errors import needing_extra

with needing_extra("torch", "easyinput.torch"):
    import torch  # noqa: F401

from easyinput.torch.bags import keyed_jagged
from easyinput.torch.dataset import Dataset
from easyinput.torch.tables import embedding_bag_configs, is_weighted
from easyinput.torch.tensors import Jagged, Transform

__all__ = ["Dataset", "Jagged", "Transform", "embedding_bag_configs", "is_weighted", "keyed_jagged"]
