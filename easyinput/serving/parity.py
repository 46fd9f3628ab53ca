"""Whether an export computes, from real rows, the features that training does, and scores them.

Requests are made by the export's own config, as its clients make them, and the expected features by the
config under test. So a rule that has changed since the export shows as a difference.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from easyinput.columns import Block, Column
from easyinput.config.exported import Manifest, exported_config, without_outside_needs
from easyinput.decode.graph import wire
from easyinput.decode.graph.runner import GraphCall
from easyinput.decode.source import Records
from easyinput.errors import DataError, EasyInputError
from easyinput.reading.decoder import Decoded, Decoder
from easyinput.reading.files import DataFile
from easyinput.reading.job import Job, Splitter
from easyinput.reading.shares import interleaved
from easyinput.reading.stage import plan_for
from easyinput.reading.tally import Tally
from easyinput.schema import EVAL, PREDICT, Schema
from easyinput.serving.comparing import listed, same
from easyinput.serving.loaded import (
    DEFAULT_SIGNATURE,
    EXAMPLES_SIGNATURE,
    FEATURES_BEHIND,
    FEATURES_SIGNATURE,
    LoadedExport,
)
from easyinput.serving.made_rows import MadeRows
from easyinput.serving.models import Scorer
from easyinput.serving.outputs import dense_parts, reassembled
from easyinput.serving.parity_report import WHOLE_ROW, Outcome, Report
from easyinput.serving.request_example import row_of_defaults
from easyinput.serving.requests import ExampleRequests, Requests, default_requests
from easyinput.serving.score_checks import ScoreCheck

_GUARD_ROWS = 300

_log = logging.getLogger("easyinput")


class Reader(Protocol):
    """What parity needs of an `Input`."""

    _schema: Schema
    _input_path: str | Sequence[str] | None

    @property
    def _builds_itself(self) -> bool: ...

    def _files(self, mode: str) -> list[DataFile]: ...

    def _splitter(self, fields: Sequence[str], predicting: bool) -> Splitter: ...


def guard(reader: Reader, export: Path, loaded: LoadedExport, scorer: Scorer | None = None) -> None:
    """Keeps a new export from being put in place if it differs. Input that cannot be read does not."""
    report = _on_first_rows(reader, export, loaded, scorer)
    if report is None:
        if scorer:
            _guard_without_rows(reader._schema, export, loaded, scorer)
        return
    _refuse_differences(report)
    # Few clients send Examples, and every DOUBLE field would bring a warning about them.
    report.losses = {key: loss for key, loss in report.losses.items() if loss.signature == FEATURES_SIGNATURE}
    report.warn_of_losses()
    _log.info("%s", report)


def _on_first_rows(
    reader: Reader, export: Path, loaded: LoadedExport, scorer: Scorer | None
) -> Report | None:
    if not reader._input_path:
        _log.info("Parity is not checked: there is no eval_input_path.")
        return None
    try:
        return compare(reader, export, _GUARD_ROWS, loaded, scorer)
    except (EasyInputError, OSError) as error:
        _log.warning("parity is not checked: %s", error)
        return None


def _guard_without_rows(schema: Schema, export: Path, loaded: LoadedExport, scorer: Scorer) -> None:
    """A sound model may fail on one made-up row, such as one with empty lists. It must fail on two."""
    requests = _forms(schema, export, loaded.manifest)[DEFAULT_SIGNATURE][0]
    ones = MadeRows.of_cells(dict.fromkeys(schema.rules.fields, b"1"), "a row of ones")
    for records in (row_of_defaults(schema), ones):
        report = Report()
        if not isinstance(_served(loaded, FEATURES_SIGNATURE, requests, records, 1)[0], str):
            ScoreCheck(loaded, DEFAULT_SIGNATURE, requests, scorer, report).run(records, [0])
        if not report.differences:
            return
    _refuse_differences(report)


def _refuse_differences(report: Report) -> None:
    if report.differences:
        raise DataError(f"the export is withheld, since it fails the parity check.\n{report}")


def compare(
    reader: Reader, export: Path, rows: int, loaded: LoadedExport | None = None, scorer: Scorer | None = None
) -> Report:
    """On the reader's first `rows` rows, and on one of empty cells, which shows every default.

    The scoring signatures must give finite scores for the reader's rows, equal to those of `scorer`.
    """
    if reader._builds_itself:
        raise DataError(f"{type(reader).__name__} builds its own dataset, which does not show its raw rows.")
    loaded = loaded or LoadedExport(export)
    report = Report()
    if FEATURES_SIGNATURE not in loaded.signatures:
        raise DataError(f'{export}: the export has no "{FEATURES_SIGNATURE}" signature. Export it again.')
    forms = _forms(reader._schema, export, loaded.manifest)
    sent = forms[DEFAULT_SIGNATURE][0].plan.fields
    if unknown := [name for name in sent if name not in reader._schema.rules.fields]:
        report.compare_names("field", [], unknown)
        return report
    training = _Training(reader, sent)
    report.compare_names("feature", training.keys, loaded.output_names(FEATURES_SIGNATURE))

    def compare_rows(records: Records, count: int, checks_scores: bool) -> int:
        trained = training.outcomes(records, count)
        good = [row for row in range(count) if not isinstance(trained[row], str)]
        for scoring, (requests, own_requests) in forms.items():
            signature = FEATURES_BEHIND[scoring]
            served = _served(loaded, signature, requests, records, count)
            differing = {row: _differing(trained[row], served[row]) for row in good}
            if any(differing.values()):
                carried = training.outcomes_once_sent(own_requests, records, count)
                for row, keys in differing.items():
                    for key in keys:
                        is_form = same(_part(carried[row], key), _part(served[row], key))
                        report.add(signature, key, records, row, trained[row], served[row], is_form)
            if checks_scores:
                answered = [row for row in good if not isinstance(served[row], str)]
                ScoreCheck(loaded, scoring, requests, scorer, report).run(records, answered)
        return len(good)

    for records, count in training.first_records(rows):
        report.rows += compare_rows(records, count, checks_scores=True)
    if not report.rows:
        raise DataError(f"{training.job.files[0].path}: no good rows to compare. Check eval_input_path.")
    empty = MadeRows.of_cells(dict.fromkeys(training.job.plan.fields, b""))
    compare_rows(empty, 1, checks_scores=False)
    return report


def _forms(schema: Schema, export: Path, manifest: Manifest) -> dict[str, tuple[Requests, Requests]]:
    """For each scoring signature, its requests by the export's rules and by the config under test."""
    config = without_outside_needs(exported_config(export).config)
    exported = Schema.of(config.data_config, config.feature_configs)
    options = config.export_config
    # Clients send lines as the files have them, so a new separator must reach the export.
    separator = (schema if schema.data.HasField("separator") else exported).data.separator
    return {
        DEFAULT_SIGNATURE: (
            default_requests(exported, options, manifest, separator),
            default_requests(schema, options, manifest, separator),
        ),
        EXAMPLES_SIGNATURE: (
            ExampleRequests(exported, options, manifest),
            ExampleRequests(schema, options, manifest),
        ),
    }


class _Training:
    def __init__(self, reader: Reader, more_fields: Sequence[str]) -> None:
        plan = plan_for(reader._schema, PREDICT, encoded=True, serving=True)[0]
        plan.fields = tuple(dict.fromkeys([*plan.fields, *more_fields]))
        self.job = Job(reader._schema, reader._files(EVAL), reader._splitter, plan, PREDICT)
        no_rows = self.job.no_rows().columns
        self._present = GraphCall(wire.types_of(no_rows), lambda slots: dense_parts(plan.present(slots)[0]))
        self.keys = list(reassembled(self._present(no_rows)))

    def first_records(self, rows: int) -> Iterator[tuple[Records, int]]:
        tally = Tally(self.job.schema.data)
        for piece in interleaved(self.job.runs(), 1):
            records = piece()
            # Any rows serve for a comparison, and outcomes are matched by record.
            records.chosen = None
            count = min(rows, records.rows + len(records.malformed))
            decoded = self.job.decoder(records)
            if decoded.bad_rows and decoded.bad_rows[0].record < count:
                tally.refuse_if_strict(decoded)
            yield records, count
            if not (rows := rows - count):
                return

    def outcomes(self, records: Records, count: int) -> list[Outcome]:
        return _by_record(
            self.job.decoder(records), count, lambda block: _rows(reassembled(self._present(block.columns)))
        )

    def outcomes_once_sent(self, requests: Requests, records: Records, count: int) -> list[Outcome]:
        """What training makes of as much of each row as a request can carry."""
        return _by_record(
            Decoder(requests.plan)(records),
            count,
            lambda block: self.outcomes(MadeRows(requests.carried(block), block.rows), block.rows),
        )


def _served(
    loaded: LoadedExport, signature: str, requests: Requests, records: Records, count: int
) -> list[Outcome]:
    def outcomes(block: Block) -> list[Outcome]:
        answers = loaded.answers(requests.of, block, signature)
        return [
            row for _, answer in answers for row in ([answer] if isinstance(answer, str) else _rows(answer))
        ]

    return _by_record(Decoder(requests.plan)(records), count, outcomes)


def _by_record(decoded: Decoded, count: int, outcomes_of: Callable[[Block], list[Outcome]]) -> list[Outcome]:
    """For each of the first `count` records why it is bad, or else what `outcomes_of` makes of its row."""
    bad = {row.record: row.message for row in decoded.bad_rows if row.record < count}
    good = iter(outcomes_of(decoded.block.slice(0, count - len(bad))) if len(bad) < count else ())
    return [bad[record] if record in bad else next(good) for record in range(count)]


def _rows(columns: Mapping[str, Column]) -> list[Outcome]:
    rows = zip(*map(listed, columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _differing(trained: Outcome, served: Outcome) -> list[str]:
    if isinstance(trained, str) or isinstance(served, str):
        return [WHOLE_ROW]
    return [key for key, value in trained.items() if key in served and not same(value, served[key])]


def _part(outcome: Outcome, key: str) -> Any:
    """All refusals count as one outcome, since the two decoders word theirs differently."""
    return None if isinstance(outcome, str) else outcome.get(key, ())
