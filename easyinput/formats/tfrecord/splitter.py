"""TFRecord files of `tf.train.Example`s or `SequenceExample`s."""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from google.protobuf.message import DecodeError

from easyinput.decode.source import Records
from easyinput.errors import suggestion
from easyinput.formats.tfrecord.examples import ExampleParser, ExampleRecords
from easyinput.formats.tfrecord.file import Payloads, RecordFile
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.example_pb2 import SequenceExample
from easyinput.reading.files import DataFile
from easyinput.reading.splits import FileRange, FileSplitter, OpenFile, Run

_log = logging.getLogger("easyinput")

_RECORDS_SEARCHED_FOR_NAMES = 20


class ExampleSplitter(FileSplitter):
    """Reads the TFRecord files of one input, with a row in each record."""

    def __init__(self, data: DatasetConfig, fields: Sequence[str]) -> None:
        super().__init__()
        self._longest = data.max_row_bytes
        self._fields = fields
        self._parser = ExampleParser(fields)
        self._checked_paths: set[str] = set()
        self._warned_fields: set[str] = set()

    def open(self, file: DataFile) -> OpenFile:
        return _ExampleFile(RecordFile(file, self._longest), self)

    def read(self, payloads: Callable[[], Payloads]) -> Records:
        records = ExampleRecords(payloads(), self._parser)
        if records.rows and records.payloads.path not in self._checked_paths:
            self._checked_paths.add(records.payloads.path)
            for name in sorted(set(records.source.absent_fields()) - self._warned_fields):
                self._warned_fields.add(name)
                self._warn_of_absent(name, records)
        return self.rows_of(records)

    def rows_of(self, records: ExampleRecords) -> Records:
        """For a subclass whose records each hold many rows."""
        return records

    def _warn_of_absent(self, name: str, records: ExampleRecords) -> None:
        first = range(min(records.record_count, _RECORDS_SEARCHED_FOR_NAMES))
        others = keys_in(map(records.content, first)) - set(self._fields)
        _log.warning(
            '%s: none of the %s records first read has a value for "%s", so it takes its default. %s',
            records.payloads.path,
            f"{records.rows:,}",
            name,
            suggestion(name, others) if others else "Check its input_name.",
        )


@dataclass(frozen=True)
class _ExampleFile:
    """A TFRecord file whose payloads are parsed as Examples."""

    file: RecordFile
    splitter: ExampleSplitter

    def runs(self, file_range: FileRange) -> list[Run]:
        runs = self.file.runs(file_range)
        return [(functools.partial(self.splitter.read, payloads) for payloads in run) for run in runs]


def keys_in(examples: Iterable[bytes]) -> set[str]:
    """The names of the features and feature lists of some serialized records. Broken ones have none."""
    names: set[str] = set()
    for serialized in examples:
        with contextlib.suppress(DecodeError):
            example = SequenceExample.FromString(serialized)
            names.update(example.context.feature, example.feature_lists.feature_list)
    return names
