"""Matching fields to the names that a file gives its columns."""

from __future__ import annotations

from collections.abc import Sequence


def matching_columns(header: Sequence[str], fields: Sequence[str]) -> dict[str, list[int]]:
    """The columns that each field matches: exactly, or else without regard to case and outer spaces."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    taken = set(fields)
    for at, name in enumerate(header):
        exact.setdefault(name, []).append(at)
        if name not in taken:
            loose.setdefault(name.strip().casefold(), []).append(at)
    return {name: exact.get(name) or loose.get(name.strip().casefold(), []) for name in fields}
