"""`MixedReader`: the reader of `train_sources`, made of a `Reader` for each source."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from easyinput.config.train_sources import OPTION
from easyinput.errors import ConfigError, DataError
from easyinput.reading.bad_rows import Counts
from easyinput.reading.cursor import (
    SOURCES,
    VERSION,
    WHOLE,
    Position,
    Start,
    State,
    foreign_state,
    refusal_to_resume,
)
from easyinput.reading.decoder import Decoded
from easyinput.reading.input_files import InputFiles, NoRowsError
from easyinput.reading.mixing import MixedPosition, Proportions, SourcePosition, mixed_windows
from easyinput.reading.plan import Plan
from easyinput.reading.reader import Reader
from easyinput.reading.resharding import in_shard_order, is_list_of_states
from easyinput.reading.rows import RowStream, Window
from easyinput.reading.source_reader import SourceReader


class MixedReader(Reader):
    """Its batches hold each source's rows in proportion to `weights`, and its scan each source in turn.

    The stages are started once, and see all sources. They expand each source's windows before the mixing.
    """

    def __init__(self, sources: Sequence[Reader], weights: Sequence[float]) -> None:
        first = sources[0]
        if option := first.plan.batcher.option:
            raise ConfigError(
                f"{OPTION} mixes rows, and a batch of {option} is made of blocks. Remove one of them:"
                " train_input_path takes several paths, with commas.",
                (OPTION,),
            )
        files = InputFiles(
            [file for source in sources for file in source.files.files],
            left_out=sum(source.files.left_out for source in sources),
        )
        super().__init__(first.schema, files, first.format, first.plan, first.mode, first.shard)
        self._sources = sources
        for source in sources:
            source.lacked = self.lacked
        self._weights = list(weights)
        self._of_sources: dict[tuple[int, bool], Reader] = {}

    def scan(
        self,
        plan: Plan | None = None,
        *,
        on_broken_file: Callable[[DataError], object] | None = None,
        **options: Any,
    ) -> Generator[Decoded, None, None]:
        for source in self._sources:
            try:
                yield from source.scan(plan, on_broken_file=on_broken_file, **options)
            except NoRowsError as error:
                if not on_broken_file:
                    raise
                on_broken_file(error)

    def search(self, plan: Plan) -> Generator[Decoded, None, None]:
        for source in self._sources:
            yield from source.search(plan)

    def state_of(self, position: Position) -> State:
        sources = [
            self._reader(index, source.is_whole).state_of(source.position)
            | {"weight": weight, "taken": source.taken, WHOLE: source.is_whole}
            for index, (source, weight) in enumerate(
                zip(self._mixed(position).sources, self._weights, strict=True)
            )
        ]
        return {
            "version": VERSION,
            "epoch": sources[0]["epoch"],
            "batches": position.batches,
            SOURCES: sources,
        }

    def position_of(self, state: Start) -> MixedPosition:
        self._start_stages()
        if state is None or isinstance(state, Position):
            return self._mixed(state or Position())
        try:
            return self._dealt(state) if is_list_of_states(state) else self._resumed(state)
        except (KeyError, TypeError):
            raise foreign_state() from None

    @contextlib.contextmanager
    def row_stream(self, start: Position) -> Iterator[RowStream]:
        start = self._mixed(start)
        with contextlib.ExitStack() as stack:
            streams = [
                stack.enter_context(self._reader(index, source.is_whole).row_stream(source.position))
                for index, source in enumerate(start.sources)
            ]

            def counted(window: Window) -> Window:
                self.counts = sum((stream.counts for stream in streams), Counts())
                return window

            windows = mixed_windows(streams, Proportions(self._weights, self.plan.batcher.batch_size), start)
            stack.enter_context(contextlib.closing(windows))
            yield RowStream(map(counted, windows), (), self.shard[0], start, self.counts)

    def _resumed(self, state: Any) -> MixedPosition:
        sources = [
            SourcePosition(self._reader(index, saved[WHOLE]).position_of(saved), saved["taken"], saved[WHOLE])
            for index, saved in enumerate(self._source_states(state))
        ]
        return MixedPosition(batches=state["batches"], sources=tuple(sources))

    def _dealt(self, listed: Any) -> MixedPosition:
        """From the states of all old shards. Each source deals out the rest of its own pass."""
        states = in_shard_order(listed, self.schema.data.chief_redundant)
        by_source = zip(*map(self._source_states, states), strict=True)
        sources = [
            SourcePosition(self._reader(index, is_whole).position_of(saved), 0, is_whole)
            for index, (saved, is_whole) in enumerate(zip(by_source, self._are_whole, strict=True))
        ]
        if len(states) == self.shard[1]:
            return self._resumed(states[self.shard[0]])
        return MixedPosition(batches=max(state["batches"] for state in states), sources=tuple(sources))

    def _source_states(self, state: Any) -> list[State]:
        if not isinstance(state, Mapping) or SOURCES not in state:
            raise refusal_to_resume(f"it was saved without {OPTION}")
        if [source["weight"] for source in state[SOURCES]] != self._weights:
            raise refusal_to_resume(f"the number or the weights of {OPTION} have changed")
        return list(state[SOURCES])

    def _mixed(self, position: Position) -> MixedPosition:
        """A plain position is one in the first source, with the others at their start."""
        if isinstance(position, MixedPosition):
            return position
        positions = [position, *[Position()] * (len(self._sources) - 1)]
        sources = [SourcePosition(at, 0, whole) for at, whole in zip(positions, self._are_whole, strict=True)]
        return MixedPosition(batches=position.batches, sources=tuple(sources))

    @cached_property
    def _are_whole(self) -> list[bool]:
        """A source that repeats for ever must be in every batch, even if the shard has none of its rows."""
        may_end = [bool(self.schema.data.num_epochs), *[False] * (len(self._sources) - 1)]
        return [
            self.shard[1] > 1 and not ends and not _has_rows(source)
            for source, ends in zip(self._sources, may_end, strict=True)
        ]

    def _reader(self, index: int, is_whole: bool) -> Reader:
        if (index, is_whole) not in self._of_sources:
            self._start_stages()
            source = SourceReader(self._sources[index], self, index, is_whole, self._tables)
            self._of_sources[index, is_whole] = source
        return self._of_sources[index, is_whole]


def _has_rows(source: Reader) -> bool:
    # One split at a time, since the first most likely has a good row.
    with contextlib.closing(source.scan(ahead=1)) as blocks:
        return any(decoded.block.rows for decoded in blocks)
