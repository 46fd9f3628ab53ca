"""Whether each candidate list is one user's. A wrong size, or rows out of order, make lists of several."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from easyinput.training.metrics import UndefinedError

_ROWS_TO_LEARN_ITEMS = 100_000


class UserCheck:
    """The check that no candidate list holds the rows of several users.

    The lists mix users if a column of the user changes within one. Such columns are `of_user`, and any of
    `ids` that the item does not determine. But a column that changes between lists, and never within one,
    shows the lists to be right.
    """

    def __init__(self, size: int, of_user: Collection[str], ids: Collection[str] = ()) -> None:
        self._size = size
        self._of_user = set(of_user)
        self._value_by_item: dict[str, dict[object, object]] = {name: {} for name in ids}
        self._rows = 0
        self._first_values: dict[str, object] = {}
        self._changing_between: set[str] = set()
        self._changing_within: set[str] = set()

    def add(self, columns: Mapping[str, np.ndarray], items: np.ndarray) -> None:
        for name, values in columns.items():
            lists = values.reshape(-1, self._size)
            if (lists != lists[:, :1]).any():
                self._changing_within.add(name)
            elif (lists[:, 0] != self._first_values.setdefault(name, values[:1])).any():
                self._changing_between.add(name)
        if self._rows < _ROWS_TO_LEARN_ITEMS:
            for name in self._value_by_item.keys() - self._of_user:
                known = self._value_by_item[name]
                pairs = zip(items.tolist(), columns[name].tolist(), strict=True)
                if any(known.setdefault(item, value) != value for item, value in pairs):
                    self._of_user.add(name)
        self._rows += len(items)

    def finish(self) -> None:
        mixed = self._of_user & self._changing_within
        if mixed and not self._changing_between - self._changing_within:
            raise UndefinedError(
                f'the lists mix users: "{min(mixed)}" changes within a list of {self._size} rows. Keep each'
                " user's rows together in the eval input, and check candidate_lists.size. If another field"
                " says whose list it is, name that in eval_config.user_id_field."
            )
