"""What the config will say about one column."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from easyinput.infer.quoting import example, quoted

OptionTexts = dict[str, str]
"""Options by name, each value spelt as the config will have it."""

BAD_CELL = "<cell>"
"""Stands for a draft's `bad_cell` in its warning."""


@dataclass
class Draft:
    """What the config will say about one column: its field, its features and its comment."""

    name: str
    role: str
    """What it was taken for and why, in a few words."""
    input_type: str = "STRING"
    field_options: OptionTexts = field(default_factory=dict)
    features: dict[str, OptionTexts] = field(default_factory=dict)
    """The options of each feature, by the suffix that its key adds to the column's name."""
    ids: int = 0
    """The number of distinct ids."""
    fit: str = ""
    """What `easyinput fit` may fill in."""
    null_values: Sequence[str] = ()
    """The texts that mean no value in this column."""
    needs_trimming: bool = False
    warning: str = ""
    bad_cell: str = ""
    """The one value that a warning is about. It is printed, and stays out of the config's comments."""
    is_key: bool = False
    """Whether a join or the event log reads the field, even if no feature does."""

    @property
    def is_used(self) -> bool:
        return self.is_key or bool(self.features)

    @property
    def about(self) -> str:
        """The comment for the config, which quotes no cell."""
        return self._text("One value")

    @property
    def doubt(self) -> str:
        """The warning for the terminal, which quotes the bad cell."""
        return self._text(example(self.bad_cell))

    def _text(self, cell: str) -> str:
        return f"{quoted(self.name)}: {self.role}. {self.warning.replace(BAD_CELL, cell)}".rstrip()


@dataclass(frozen=True)
class Setting:
    """A line of the config, and the comment above it."""

    text: str
    reason: str = ""


def left_out(name: str, reason: str, warning: str = "", bad_cell: str = "") -> Draft:
    return Draft(name, f"left out: {reason}", warning=warning, bad_cell=bad_cell)


def number(value: float, digits: int = 10) -> str:
    return f"{value:.{digits}g}"


def block(name: str, options: OptionTexts) -> str:
    return f"{name} {{ {' '.join(f'{option}: {value}' for option, value in options.items())} }}"


def texts(values: Sequence[str]) -> str:
    return f"[{', '.join(map(quoted, values))}]"
