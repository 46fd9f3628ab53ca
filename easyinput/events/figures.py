"""What is counted on the way through a log."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class LogFigures:
    """Each task of an engine fills in its own, and they add up."""

    events: int = 0
    end: float | None = None
    """The latest time, in the log's own unit."""
    ties: Counter[tuple[str, ...]] = field(default_factory=Counter)
    """By the fields of a key, the events that share it and their time with another."""
    rows: Counter[int] = field(default_factory=Counter)
    """The written rows, by the inputs that they are of."""

    def __add__(self, other: LogFigures) -> LogFigures:
        total = LogFigures(self.events, self.end, self.ties + other.ties, self.rows + other.rows)
        total.add_events(other.events, other.end)
        return total

    def add_events(self, count: int, end: float | None) -> None:
        self.events += count
        self.end = max((time for time in (self.end, end) if time is not None), default=None)
