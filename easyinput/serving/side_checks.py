"""Whether `rank` and the towers give what `serving_default` gives for the same rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from easyinput.columns import Block, Column, take_rows
from easyinput.config.request_fields import request_fields
from easyinput.decode.source import Records, RecordsInMemory
from easyinput.protos.export_pb2 import ExportConfig
from easyinput.reading.decoder import Decoder
from easyinput.schema import Schema
from easyinput.serving.loaded import DEFAULT_SIGNATURE, RANK_SIGNATURE, LoadedExport, RefusedRequestError
from easyinput.serving.parity_report import ParityReport
from easyinput.serving.requests import Request, Requests
from easyinput.serving.score_checks import Outputs, first_unlike

_ITEMS_PER_REQUEST = 10


class SideCheck:
    """Checks the signatures that take the user's and the item's side of a row apart.

    `schema` and `options` are the export's own, and `default` makes the requests of `serving_default`.
    """

    def __init__(
        self,
        loaded: LoadedExport,
        schema: Schema,
        options: ExportConfig,
        default: Requests,
        report: ParityReport,
    ) -> None:
        self._loaded = loaded
        self._default = default
        self._takes_lines = not options.multi_placeholder
        self._once = request_fields(options, schema.rules.fields)
        self._requests = Requests(schema, options, loaded.manifest) if self._takes_lines else default
        self._report = report
        report.side_signatures = [RANK_SIGNATURE] * bool(self._once) + [*loaded.manifest.tower_features]

    def run(self, records: Records, chosen: Sequence[int]) -> None:
        """On the `chosen` records. For `rank`, some rows lend their request's fields to the next ones."""
        if not self._report.side_signatures:
            return
        decoded = Decoder(self._requests.plan)(records)
        rows = np.flatnonzero(np.isin(decoded.record_of_row, chosen))
        for tower in self._loaded.manifest.tower_features:
            if fault := self._fault(tower, self._requests.of, decoded.block.take(rows)):
                self._report.add_side_fault(tower, f"{decoded.place(rows[fault[0]])}: {fault[1]}")
        if not self._once:
            return
        for items in np.split(rows, range(_ITEMS_PER_REQUEST, len(rows), _ITEMS_PER_REQUEST)):
            if fault := self._fault(
                RANK_SIGNATURE, self._requests.for_rank, self._as_items(decoded.block, items)
            ):
                place = (
                    f"{decoded.place(items[fault[0]])}, with the request_fields of {decoded.place(items[0])}"
                )
                self._report.add_side_fault(RANK_SIGNATURE, f"{place}: {fault[1]}")
                return

    def _as_items(self, block: Block, rows: np.ndarray) -> Block:
        """Those rows, each with the request's fields of the first."""
        first = rows[:1].repeat(len(rows))
        columns: dict[Any, Column] = block.columns
        taken = {
            slot: take_rows(column, first if slot.key in self._once else rows)
            for slot, column in columns.items()
        }
        return Block(len(rows), taken)

    def _fault(
        self, signature: str, request_of: Callable[[Block], Request], block: Block
    ) -> tuple[int, str] | None:
        """The first row at which the signature fails, among those that `serving_default` takes, and how."""
        for rows, expected in self._loaded.answers(self._default_request, block):
            if isinstance(expected, str):
                continue
            part = block.slice(rows.start, rows.stop)
            try:
                answer = self._loaded.run(request_of(part), signature)
            except RefusedRequestError as error:
                return (
                    rows.start,
                    f'"{DEFAULT_SIGNATURE}" answers, but signature "{signature}" cannot\n  {error}',
                )

            def again(part: Block = part) -> Outputs:
                return self._loaded.run(self._default_request(part))

            if fault := first_unlike(answer, signature, expected, again, DEFAULT_SIGNATURE, len(rows)):
                return rows[fault.row], fault.text
        return None

    def _default_request(self, block: Block) -> Request:
        if not self._takes_lines:
            return self._requests.of(block)
        # A line can hold more of a list than its padded form does.
        carried = RecordsInMemory(self._requests.carried(block), block.rows, "a request")
        plan = replace(self._default.plan, rules=self._default.rules_once_sent)
        return self._default.of(Decoder(plan)(carried).block)
