"""One of a config's joins, with its table."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cached_property

from easyinput.config.expression import Name
from easyinput.config.formulas import Formula
from easyinput.config.join_specs import JoinSpec
from easyinput.decode.join_table import JoinTable


class Join:
    """Makes fields of the rows out of a table's entries. The table is read when it is first needed, and kept.

    Args:
        time: the field with the row's time, or "" if each key has one entry.
    """

    def __init__(self, spec: JoinSpec, load: Callable[[], JoinTable], time: str) -> None:
        self.spec = spec
        self.time = time
        self.keys = tuple(spec.options.key)
        self.inputs = (*self.keys, time) if time else self.keys
        self.has_entry = f"joins[{spec.index}]"
        """The name of a field that is 1 for the rows which find their entry."""
        self.outputs = (*spec.fields, self.has_entry)
        self._load = load
        self._table: JoinTable | None = None
        self._lock = threading.Lock()

    @property
    def table(self) -> JoinTable:
        with self._lock:
            if self._table is None:
                self._table = self._load()
            return self._table

    def is_outdated(self) -> bool:
        """Whether the table's files have changed since they were read."""
        return self._table is not None and not self._table.is_current()

    @cached_property
    def latest(self) -> Join:
        """As an export has it, which gives every row the latest entry of its key."""
        return Join(self.spec, lambda: self.table.latest, "") if self.time else self

    @cached_property
    def filter(self) -> Formula:
        """The condition of `on_missing: DROP`."""
        return Formula(self.spec.title, "to find an entry", Name(self.has_entry), "int64", (self.has_entry,))
