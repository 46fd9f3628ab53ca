"""Whether an export computes, from real rows, the features that training does, and scores them.

Requests are made by the export's own config, as its clients make them, and the expected features by the
config under test. So a rule that has changed since the export shows as a difference.
"""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from easyinput.adapters.numpy_batches import Presenter
from easyinput.columns import Block, Column
from easyinput.config.exported import exported_config, without_outside_needs
from easyinput.config.request_fields import request_fields
from easyinput.decode.source import Records, RecordsInMemory
from easyinput.decode.values import column_of
from easyinput.errors import DataError, EasyInputError
from easyinput.planning import serving_plan
from easyinput.protos.export_pb2 import ExportConfig
from easyinput.reading.bad_rows import BadRowTracker
from easyinput.reading.candidates import Unnest
from easyinput.reading.decoder import Decoded, Decoder
from easyinput.reading.plan import Plan
from easyinput.reading.reader import Reader
from easyinput.schema import EVAL, PREDICT, TRAIN, Schema
from easyinput.serving.comparing import listed, same
from easyinput.serving.loaded import (
    DEFAULT_SIGNATURE,
    EXAMPLES_SIGNATURE,
    FEATURES_BEHIND,
    FEATURES_SIGNATURE,
    LoadedExport,
)
from easyinput.serving.models import Scorer
from easyinput.serving.parity_report import WHOLE_ROW, Outcome, ParityReport
from easyinput.serving.request_example import row_of, row_of_defaults
from easyinput.serving.requests import ExampleRequests, Requests, default_requests
from easyinput.serving.score_checks import ScoreCheck
from easyinput.serving.side_checks import SideCheck

_GUARD_ROWS = 300

_log = logging.getLogger("easyinput")


class OpenReader(Protocol):
    """Opens the rows to compare on. It is called late, since input that cannot be read stops no export."""

    def __call__(self, *, plan: Plan) -> Reader: ...


def guard(
    schema: Schema, rows: OpenReader | None, export: Path, loaded: LoadedExport, scorer: Scorer | None = None
) -> None:
    """Raises if a new export fails the parity check. Without readable input, made-up rows are scored."""
    report = _on_first_rows(schema, rows, export, loaded, scorer)
    if report is None:
        if scorer:
            _guard_without_rows(schema, export, loaded, scorer)
        return
    _refuse_differences(report)
    # Few clients send Examples, and every DOUBLE field would bring a warning about them.
    report.losses = {key: loss for key, loss in report.losses.items() if loss.signature == FEATURES_SIGNATURE}
    report.warn_of_losses()
    _log.info("%s", report)


def _on_first_rows(
    schema: Schema, rows: OpenReader | None, export: Path, loaded: LoadedExport, scorer: Scorer | None
) -> ParityReport | None:
    if rows is None:
        _log.info("Parity is not checked: there is no eval_input_path.")
        return None
    try:
        return compare(schema, rows, export, _GUARD_ROWS, loaded, scorer)
    except (EasyInputError, OSError) as error:
        _log.warning("parity is not checked: %s", error)
        return None


def _guard_without_rows(schema: Schema, export: Path, loaded: LoadedExport, scorer: Scorer) -> None:
    """Raises if two made-up rows both fail. A sound model may fail on one, such as that of empty lists."""
    clients = _Clients(schema, export, loaded)
    requests = clients.forms[DEFAULT_SIGNATURE][0]
    ones = row_of({name: field.cell_of(b"1") for name, field in schema.rules.stored.items()}, "a row of ones")
    for records in (row_of_defaults(schema), ones):
        report = ParityReport()
        if not isinstance(_served(loaded, FEATURES_SIGNATURE, requests, records, 1)[0], str):
            ScoreCheck(loaded, DEFAULT_SIGNATURE, requests, scorer, report).run(records, [0])
            clients.side_check(report).run(records, [0])
        if not report.differences:
            return
    _refuse_differences(report)


def _refuse_differences(report: ParityReport) -> None:
    if report.differences:
        raise DataError(f"the export is withheld, since it fails the parity check.\n{report}")


def compare(
    schema: Schema,
    open_reader: OpenReader,
    export: Path,
    rows: int,
    loaded: LoadedExport | None = None,
    scorer: Scorer | None = None,
    options: ExportConfig | None = None,
) -> ParityReport:
    """Checks parity on the reader's first `rows` rows, and on one of empty cells, for the defaults.

    The scoring signatures must give finite scores for the reader's rows, equal to those of `scorer`.
    `options` are those of the config under test, where they may differ from the export's.
    """
    loaded = loaded or LoadedExport(export)
    report = ParityReport()
    if FEATURES_SIGNATURE not in loaded.signatures:
        raise DataError(f'{export}: the export has no "{FEATURES_SIGNATURE}" signature. Export it again.')
    clients = _Clients(schema, export, loaded)
    forms = clients.forms
    if options:
        once = [request_fields(each, schema.rules.fields) for each in (options, clients.options)]
        report.compare_names("request field", *once)
    sent = forms[DEFAULT_SIGNATURE][0].plan.fields
    if unknown := [name for name in sent if name not in schema.rules.stored]:
        report.compare_names("field", [], unknown)
        return report
    training = _Training(schema, open_reader, sent)
    report.compare_names("feature", training.keys, loaded.output_names(FEATURES_SIGNATURE))
    sides = clients.side_check(report)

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
        if checks_scores:
            sides.run(records, good)
        return len(good)

    for records, count in training.first_records(rows):
        report.rows += compare_rows(records, count, checks_scores=True)
    if not report.rows:
        raise DataError(
            f"{training.reader.files.files[0].path}: no good rows to compare. Check eval_input_path."
        )
    empty = row_of(dict.fromkeys(training.fields, b""), "a row of empty cells")
    compare_rows(empty, 1, checks_scores=False)
    return report


class _Clients:
    """How an export's clients make their requests."""

    def __init__(self, schema: Schema, export: Path, loaded: LoadedExport) -> None:
        config = without_outside_needs(exported_config(export).config)
        self._loaded = loaded
        # The fields of a table that is not in the export come from where the config under test has it.
        for theirs, ours in zip(config.data_config.joins, schema.data.joins, strict=False):
            theirs.path = ours.path
        self._exported = Schema.of(config.data_config, config.feature_configs, schema.tables)
        self.options = config.export_config
        # Clients send lines as the files have them, so a new separator must reach the export.
        separator = (schema if schema.data.HasField("separator") else self._exported).data.separator
        both = (self._exported, schema)
        self.forms: dict[str, Sequence[Requests]] = {
            DEFAULT_SIGNATURE: [default_requests(s, self.options, loaded.manifest, separator) for s in both],
            EXAMPLES_SIGNATURE: [ExampleRequests(s, self.options, loaded.manifest) for s in both],
        }
        """For each scoring signature, its requests by the export's rules and by the config under test."""

    def side_check(self, report: ParityReport) -> SideCheck:
        return SideCheck(self._loaded, self._exported, self.options, self.forms[DEFAULT_SIGNATURE][0], report)


class _Training:
    """What the training pipeline makes of each record. `#random=` drops none of them.

    Its joins take the latest entries, as an export's do.
    """

    def __init__(self, schema: Schema, open_reader: OpenReader, more_fields: Sequence[str]) -> None:
        plan = serving_plan(schema.as_exported, encoded=True)
        self.fields = tuple(dict.fromkeys([*plan.rows.fields, *more_fields]))
        self.reader = open_reader(plan=Plan([], schema.rules, encoded=True, raw_fields=self.fields))
        self._decoder = Decoder(plan.rows)
        self._decoder_once_sent = Decoder(serving_plan(schema.served, encoded=True).rows)
        self._presenter = Presenter(plan)
        self.keys = list(self._features(self._decoder.empty_block()))

    def first_records(self, rows: int) -> Iterator[tuple[Records, int]]:
        """The first splits' records, unnested as in a request, each with how many of them to compare."""
        tracker = BadRowTracker(self.reader.schema.data)
        # A bad row may be one that a filter keeps from training.
        is_unfiltered = not (self.reader.schema.filters(TRAIN) or self.reader.schema.filters(EVAL))
        unnest = Unnest(self.reader.schema, PREDICT, self.fields)
        with contextlib.closing(self.reader.scan(ahead=1)) as splits:
            for records in (part for split in splits for part in unnest.in_parts(split.records, rows)):
                count = min(rows, records.record_count)
                decoded = self._decoder(records)
                if is_unfiltered and decoded.bad_rows and decoded.bad_rows[0].record < count:
                    tracker.refuse_if_strict(decoded)
                yield records, count
                rows -= count
                if not rows:
                    return

    def outcomes(self, records: Records, count: int) -> list[Outcome]:
        return self._outcomes(self._decoder(records), count)

    def outcomes_once_sent(self, requests: Requests, records: Records, count: int) -> list[Outcome]:
        """What training makes of as much of each row as a request can carry."""

        def outcomes(block: Block) -> list[Outcome]:
            sent = RecordsInMemory(requests.carried(block), block.rows, "a request")
            return self._outcomes(self._decoder_once_sent(sent), block.rows)

        return _by_record(Decoder(requests.plan)(records), count, outcomes)

    def _outcomes(self, decoded: Decoded, count: int) -> list[Outcome]:
        return _by_record(decoded, count, lambda block: _rows(self._features(block)))

    def _features(self, block: Block) -> dict[str, Column]:
        features, _ = self._presenter(block)
        return {key: column_of(features[key]) for key in sorted(features)}


def _served(
    loaded: LoadedExport, signature: str, requests: Requests, records: Records, count: int
) -> list[Outcome]:
    def outcomes(block: Block) -> list[Outcome]:
        found: list[Outcome] = []
        for _, answer in loaded.answers(requests.of, block, signature):
            found += [answer] if isinstance(answer, str) else _rows(answer)
        return found

    return _by_record(Decoder(requests.plan)(records), count, outcomes)


def _by_record(decoded: Decoded, count: int, outcomes_of: Callable[[Block], list[Outcome]]) -> list[Outcome]:
    """For each of the first `count` records why it is bad, or else what `outcomes_of` makes of its row."""
    outcomes: dict[int, Outcome] = {row.record: row.message for row in decoded.bad_rows}
    good = decoded.record_of_row[decoded.record_of_row < count].tolist()
    if good:
        outcomes.update(zip(good, outcomes_of(decoded.block.slice(0, len(good))), strict=True))
    return [outcomes[record] for record in range(count)]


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
