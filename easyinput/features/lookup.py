"""The values of a row's map whose key equals another field."""

from __future__ import annotations

from dataclasses import replace

from easyinput.columns import Array, Column
from easyinput.decode import maps, ragged
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.lists import read_lists
from easyinput.decode.problems import Problem, field_subjects
from easyinput.features.base import Columns, ListInput
from easyinput.features.ids import _IdsFeature
from easyinput.spec import OutputSpec


class LookupFeature(_IdsFeature):
    """A list of ids for each row: the values in its map field whose key equals its key field."""

    @property
    def _pair_separator(self) -> str:
        return self.config.kv_separator or ":"

    def read(self, reader: FieldReader, encoded: bool) -> Columns:
        ops = reader.ops
        key_name, map_name = self.inputs
        wanted_keys = reader.for_ids().scalar(key_name, "string", self.config.precision)
        pairs = self._pairs(reader, wanted_keys)
        if reader.may_need_trimming(pairs.values):
            pairs = pairs.with_values(self._without_inner_spaces(reader, pairs.values))
        hits, unpaired = ops.find_values(pairs, wanted_keys, self._pair_separator)
        if not self.config.skip_unpaired:
            problem = Problem("map item without a key", field_subjects([map_name]), _unpaired)
            ops.reject(unpaired, problem, lambda: pairs.values, pairs.splits)
        hits = hits.with_values(reader.trimmed(hits.values))
        hits = ragged.truncate(ops, hits, self.config.lookup_max_sel_elem_num)
        return {self.key: self.read_ids(reader, hits, map_name, encoded)}

    def _without_inner_spaces(self, reader: FieldReader, pairs: Array) -> Array:
        ops = reader.ops
        keys, last_parts = ops.cut_at_last(pairs, self._pair_separator)
        bare_keys, bare_parts = map(reader.trimmed, (keys, last_parts))
        if bare_keys is keys and bare_parts is last_parts:
            return pairs
        is_unpaired = ops.equal(ops.text_length(keys), ops.text_length(pairs))
        return ops.where(is_unpaired, pairs, ops.join([bare_keys, self._pair_separator, bare_parts]))

    def _pairs(self, reader: FieldReader, wanted_keys: Array) -> Column:
        name = self.inputs[1]
        raw = reader.source.field(name)

        def all_pairs() -> Column:
            return reader.items(read_lists(reader, name, self.config.separator, keep_empty=False), name)

        if not maps.is_map(reader, name, raw):
            return all_pairs()
        pairs = maps.joined_pairs(reader, name, raw.column, self._pair_separator, wanted_keys)
        pairs = pairs.with_values(reader.trimmed(pairs.values))
        if not reader.rules.fields[name].default_text:
            return pairs
        return ragged.choose_rows(reader.ops, raw.column.lengths > 0, pairs, all_pairs())

    def own_ids(self) -> dict[str, int]:
        """Its ids are text within the map, and so keep their gaps."""
        return {}

    def specs(self) -> list[OutputSpec]:
        return [self.id_spec(self.config, (None,))]

    def list_inputs(self) -> dict[str, ListInput]:
        pairs = self.list_input(self.inputs[1], keep_empty=False, inner_separator=self._pair_separator)
        return {self.inputs[1]: replace(pairs, is_automatic=False)}


def _unpaired(item: str) -> str:
    return f'"{item}" has no kv_separator, so no key matches it. Check kv_separator, or set skip_unpaired.'
