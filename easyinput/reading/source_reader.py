"""`SourceReader`: the rows of one of `train_sources`, on their way to being mixed."""

from __future__ import annotations

import copy
from collections.abc import Generator
from dataclasses import replace
from functools import cached_property

from easyinput.reading.decoder import Decoded
from easyinput.reading.input_files import InputFiles, Segment
from easyinput.reading.matching import VocabularyMatches
from easyinput.reading.plan import Plan
from easyinput.reading.reader import Reader
from easyinput.reading.splits import SPLIT_BYTES


class SourceReader(Reader):
    """Reads the same input as `source`, for the reader `mixed`, which has started the stages.

    A vocabulary or a join's table needs a match in only one of the sources.

    Args:
        index: its place among the sources. All but the first repeat for ever.
        is_whole: read all the files, and not only the shard.
        tables: those that the stages have loaded. The first source's state records them.
    """

    def __init__(
        self, source: Reader, mixed: Reader, index: int, is_whole: bool, tables: list[InputFiles]
    ) -> None:
        segments = [Segment(0, source.files.size)] if is_whole else source.segments
        data = copy.deepcopy(source.schema.data)
        schema = replace(source.schema, data=data)
        super().__init__(
            schema, source.files, source.format, source.plan, source.mode, source.shard, segments
        )
        self._mixed = mixed
        self._source_index = index
        self._are_stages_started = True
        self._tables = [] if index else tables
        if index:
            data.num_epochs = 0
            # A small source may be passed over several times for one batch.
            data.cache |= sum(each.stop - each.start for each in self._ranges) < SPLIT_BYTES // 16

    @cached_property
    def vocabulary_matches(self) -> VocabularyMatches:
        return self._mixed.vocabulary_matches

    def _search_all_sources(self, plan: Plan) -> Generator[Decoded, None, None]:
        return self._mixed.search(plan)
