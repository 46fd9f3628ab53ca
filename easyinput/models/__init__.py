"""Small reference models, and the parts to build your own. Importing this package registers them."""

from easyinput.models.base import Model
from easyinput.models.deepfm import DeepFM
from easyinput.models.embeddings import Embeddings
from easyinput.models.layers import DNN, Dense
from easyinput.models.multi_tower import MultiTower
from easyinput.models.wide_and_deep import WideAndDeep
from easyinput.registry import import_modules

import_modules(__name__)

__all__ = ["DNN", "DeepFM", "Dense", "Embeddings", "Model", "MultiTower", "WideAndDeep"]
