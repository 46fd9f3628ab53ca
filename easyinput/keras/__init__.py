"""A Keras `fit` that goes on from its row after it was killed."""

from easyinput.keras.checkpoint import Checkpoint

__all__ = ["Checkpoint"]
