"""Finding times among events that are sorted by key and then by time."""

from __future__ import annotations

from typing import Any

from easyinput.kernels.jit import kernel


@kernel
def first_not_before(times: Any, bounds: Any, starts: Any, stops: Any, out: Any) -> None:
    """For each bound, the first of `times[start:stop]` that is not below it, or else `stop`.

    The results never fall, so each search goes on from the last.
    """
    at = 0
    for row in range(len(bounds)):
        at = max(at, starts[row])
        while at < stops[row] and times[at] < bounds[row]:
            at += 1
        out[row] = at
