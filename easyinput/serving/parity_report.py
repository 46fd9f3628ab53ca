"""What a parity check found, in words."""

from __future__ import annotations

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from easyinput.decode.problems import shown
from easyinput.decode.source import Records

Outcome = dict[str, Any] | str
"""A row's features as plain lists and values, or why it was refused."""
WHOLE_ROW = ""
"""Stands for the feature where the export refuses a row."""

_SCORES = "\n"
"""Stands for the feature where the fault is in the scores."""
_MOST_SHOWN = 10
_LONGEST_LIST = 12

_log = logging.getLogger("easyinput")


@dataclass
class Difference:
    """One way in which an export differs: its first instance, and how many rows show it in that signature."""

    text: str
    signature: str = ""
    rows: int = 0

    def __str__(self) -> str:
        return self.text + (f"\n  ({self.rows:,} rows in all)" if self.rows > 1 else "")


@dataclass
class ParityReport:
    """The findings of a parity check. It holds if there are no `differences`."""

    rows: int = 0
    features: int = 0
    differences: dict[str, Difference] = field(default_factory=dict)
    losses: dict[str, Difference] = field(default_factory=dict)
    """Differences in rows that a request cannot carry whole. The export treats the rest as training would."""
    refusal: str = ""
    """The first row that neither the export nor the model itself can score."""
    side_signatures: list[str] = field(default_factory=list)
    """Those that were compared with the default signature: `rank` and the towers."""

    def compare_names(self, kind: str, configured: Collection[str], exported: Collection[str]) -> None:
        self.features = len(configured)
        for name in sorted({*configured} ^ {*exported}):
            has = "config" if name in configured else "export"
            lacks = "export" if name in configured else "config"
            self.differences[name] = Difference(f'{kind} "{name}" is in the {has}, but not in the {lacks}')

    def add(
        self, signature: str, key: str, records: Records, row: int, trained: Any, served: Any, is_loss: bool
    ) -> None:
        found = self.losses if is_loss else self.differences
        if key not in found:
            place = records.place(row)
            if key == WHOLE_ROW:
                text = f'{place}: training takes the row, but signature "{signature}" cannot\n  {served}'
            else:
                expected, given = _apart(trained[key], served[key])
                text = (
                    f'{place}: feature "{key}" differs in signature "{signature}"\n'
                    f"  training: {expected}\n  export:   {given}"
                )
            found[key] = Difference(text, signature)
        if found[key].signature == signature:
            found[key].rows += 1

    def add_score_fault(self, signature: str, text: str) -> None:
        """Keeps the first, since both signatures mostly show the same one."""
        self.differences.setdefault(_SCORES, Difference(text, signature))

    def add_side_fault(self, signature: str, text: str) -> None:
        self.differences.setdefault(_SCORES + signature, Difference(text, signature))

    def warn_of_losses(self) -> None:
        if self.refusal:
            _log.warning("%s\n  The model itself refuses this row too.", self.refusal)
        for loss in list(self.losses.values())[:_MOST_SHOWN]:
            _log.warning(
                "%s\n  Such a request cannot carry this row whole (docs/serving.md lists the limits).", loss
            )

    def __str__(self) -> str:
        if not self.differences:
            allowance = ", as far as requests can carry them" if self.losses else ""
            sides = f" It holds for {', '.join(self.side_signatures)} too." if self.side_signatures else ""
            return f"Parity holds for {self.features:,} features in {self.rows:,} rows{allowance}.{sides}"
        texts = [str(difference) for difference in self.differences.values()]
        lines = texts[:_MOST_SHOWN]
        if len(texts) > _MOST_SHOWN:
            lines.append(f"... and {len(texts) - _MOST_SHOWN:,} more")
        return "\n".join(lines)


def _apart(left: Any, right: Any) -> tuple[str, str]:
    """Both values. Long lists are shown from a little before the first item that differs."""
    start = 0
    if isinstance(left, list) and isinstance(right, list):
        unequal = (at for at, (one, other) in enumerate(zip(left, right, strict=False)) if one != other)
        first = next(unequal, min(len(left), len(right)))
        start = first - 2 if first >= _LONGEST_LIST else 0
    return _spelt(left, start), _spelt(right, start)


def _spelt(value: Any, start: int = 0) -> str:
    if isinstance(value, list):
        items = [_spelt(item) for item in value[start : start + _LONGEST_LIST]]
        if start:
            items.insert(0, f"... {start} items")
        if len(value) > start + _LONGEST_LIST:
            items.append("...")
        return f"[{', '.join(items)}]"
    if isinstance(value, float) and abs(value) < 2**127 and float(np.float32(value)) == value:
        return str(np.float32(value))
    return f'"{shown(value)}"' if isinstance(value, bytes) else str(value)
