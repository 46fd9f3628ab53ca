"""What a model needs to know about the encoded form before any row is read."""

from __future__ import annotations

from dataclasses import dataclass

SAMPLE_WEIGHT = "SAMPLE_WEIGHT"
CURSOR = "_cursor"
MASK = "mask"
MASK_CHANNEL = "mask_ch"
SAMPLING_PROBABILITY = "sampling_probability"
HARD_NEG_INDICES = "hard_neg_indices"


@dataclass(frozen=True)
class OutputSpec:
    """One key of the encoded features, or one label."""

    key: str
    dtype: str
    """A NumPy name such as "int64" or "float32", or "string"."""
    shape: tuple[int | None, ...] = ()
    """The dimensions after the batch. Each None is ragged, and makes the output a RaggedTensor."""
    is_id: bool = False
    size: int | None = None
    """Ids lie in [0, size). None for numbers, and for ids with no declared bound."""
    weight_key: str | None = None
    """The key of the float32 weights that go with these ids."""
    is_sequence: bool = False
    """Whether the first dimension after the batch is a series of steps."""
    embedding_dim: int = 0
    embedding_name: str = ""
    combiner: str = "sum"
