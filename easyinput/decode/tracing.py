"""Notes what is done to the cells of one split, so that one kernel call can do it all to the next.

A split outgrows the cache, so each operation on the whole of it waits for memory. A program does them all to
one piece after another. What it has not done is done when it is asked for, so no result depends on the trace.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from easyinput import buffers
from easyinput.columns import Text
from easyinput.decode.instructions import Instruction, Shape, Spans
from easyinput.kernels import programs
from easyinput.kernels.cutting import ROOM_FOR_PLACES
from easyinput.kernels.numbers import SCRATCH_BYTES
from easyinput.kernels.tiles import ROOM
from easyinput.lazy import lazy_property

LEAST_TRACED_BYTES = 512 << 10
"""A smaller split stays in the cache anyway."""

# An instruction is left out once its results were asked for less often than this, as those for a bad row are.
_LEAST_USE = 1 / 4
# An output has room for the most items of recent splits, and this much more.
_SPARE = 1.2
_SPARE_ITEMS = 1024
_FADING = 0.95


@dataclass(eq=False)
class Trace:
    """What has been done to one text of each split. Threads share it: a lost update only costs time."""

    uses: dict[Instruction, _Use] = field(default_factory=dict)
    items_per_byte: float = 0


class _Use:
    """One instruction on one text, and how often its results were asked for and made by a program."""

    def __init__(self, instruction: Instruction) -> None:
        self.asked = 0
        self.run = 0
        self.results = [Trace() for _ in range(instruction.text_count)]
        self.code = instruction.code
        self.dtypes = instruction.dtypes()
        self.constants = np.atleast_2d(instruction.constants())


Outputs = dict[_Use, list[np.ndarray]]


class Program:
    """The instructions of a trace as a kernel takes them, with outputs for a split of `size` bytes."""

    def __init__(self, trace: Trace, size: int) -> None:
        self.outputs: Outputs = {}
        self._size = size
        self._rows: list[tuple[Any, ...]] = []
        self._registers = 1
        self._add(trace, source=0, target=1)

    def __len__(self) -> int:
        return len(self._rows)

    def arguments(self) -> tuple[Any, ...]:
        """For a kernel of `kernels.pieces`: the address of what runs it, its table, and a Machine's parts."""
        table = np.array(self._rows, np.int64).view(programs.INSTRUCTION).ravel()
        room = (
            buffers.empty((self._registers, programs.REGISTER_ITEMS), np.int64),
            np.empty(self._registers, programs.GRID),
            ROOM.rows,
            np.empty(ROOM_FOR_PLACES, np.uint32),
            np.empty(SCRATCH_BYTES, np.uint8),
        )
        return programs.RUN_PROGRAM.address, table, room

    def _add(self, trace: Trace, source: int, target: int) -> None:
        """Depth first, so that few registers are in use at once. Those from `target` on are free."""
        capacity = int(_SPARE * trace.items_per_byte * self._size) + _SPARE_ITEMS
        for use in list(trace.uses.values()):
            if use.asked <= _LEAST_USE * use.run:
                continue
            use.run += 1
            outputs = self.outputs[use] = [buffers.empty(capacity, dtype) for dtype in use.dtypes]
            addresses = [*map(buffers.address, outputs), 0, 0][:2]
            kernel = programs.KERNELS[use.code].address if use.code in programs.KERNELS else 0
            constants = buffers.address(use.constants), *use.constants.shape
            self._rows.append((use.code, kernel, source, target, *addresses, capacity, 0, *constants))
            free = target + len(use.results)
            self._registers = max(self._registers, free)
            for register, result in enumerate(use.results, target):
                self._add(result, register, free)


class TracedText(Text):
    """A text whose uses go into a trace. A program may have seen to them, and then it needs no spans.

    Args:
        outputs: of the program that ran on the split, if any.
        make: gives the same texts with their spans.
    """

    _trace: Trace
    _outputs: Outputs
    _data: np.ndarray
    _shape: Shape
    _make: Callable[[], Text]

    def __init__(
        self, trace: Trace, outputs: Outputs, data: np.ndarray, shape: Shape, make: Callable[[], Text]
    ) -> None:
        # A frozen class sets each attribute through a call of its own.
        vars(self).update(_trace=trace, _outputs=outputs, _data=data, _shape=shape, _make=make)
        trace.items_per_byte = max(math.prod(shape) / len(data), _FADING * trace.items_per_byte)

    @property
    def data(self) -> np.ndarray:  # type: ignore[override]
        return self._data

    @lazy_property
    def spans(self) -> np.ndarray:  # type: ignore[override]
        return self.apply(Spans())[0]

    @property
    def shape(self) -> Shape:
        return self._shape

    def __len__(self) -> int:
        return self._shape[0]

    def reshape(self, shape: Sequence[int]) -> Text:
        if list(shape) != [-1] or math.prod(self._shape) != len(self):
            return super().reshape(shape)
        return self._like(self._trace, (len(self),), lambda: self._plain.reshape(shape))

    def apply(self, instruction: Instruction) -> tuple[Any, ...]:
        use = self._use_of(instruction)
        use.asked += 1
        if (outputs := self._outputs.get(use)) is None:
            results = instruction(self._plain)
            texts = zip(use.results, results, strict=False)
            traced = [self._like(trace, text.shape, lambda text=text: text) for trace, text in texts]
            return *traced, *results[len(traced) :]
        arrays = [instruction.shaped(output, self._shape, math.prod(self._shape)) for output in outputs]
        shape = instruction.text_shape(arrays, self._shape)
        traced = [
            self._like(trace, shape, lambda at=at: instruction(self._plain)[at])
            for at, trace in enumerate(use.results)
        ]
        return *traced, *arrays

    def _use_of(self, instruction: Instruction) -> _Use:
        uses = self._trace.uses
        if use := uses.get(instruction):
            return use
        return uses.setdefault(instruction, _Use(instruction))

    def _like(self, trace: Trace, shape: Shape, make: Callable[..., Text]) -> TracedText:
        return TracedText(trace, self._outputs, self._data, shape, make)

    @lazy_property
    def _plain(self) -> Text:
        has_spans = self._trace.uses.get(Spans()) in self._outputs
        return Text(self._data, self.spans) if has_spans else self._make()


def applied(instruction: Instruction, text: Text) -> tuple[Any, ...]:
    return text.apply(instruction) if isinstance(text, TracedText) else instruction(text)
