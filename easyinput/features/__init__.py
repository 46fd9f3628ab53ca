"""One class for each kind of feature. Importing a module registers its kind."""

from easyinput.features import combo, expr, id, lookup, passthrough, raw, sequence, tag
from easyinput.features.base import Feature, Step

__all__ = ["Feature", "Step", "combo", "expr", "id", "lookup", "passthrough", "raw", "sequence", "tag"]
