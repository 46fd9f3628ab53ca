"""TFRecord files of `tf.train.Example`s or `SequenceExample`s."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from google.protobuf.message import DecodeError

from easyinput.decode.source import Records
from easyinput.formats.column_names import no_such_key
from easyinput.formats.tfrecord.example_parser import ExampleParser
from easyinput.formats.tfrecord.examples import ExampleRecords
from easyinput.formats.tfrecord.file import Payloads, RecordFile
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.example_pb2 import SequenceExample
from easyinput.reading.files import DataFile
from easyinput.reading.splits import FileRange, FileSplitter, OpenFile, Run

_RECORDS_SEARCHED_FOR_NAMES = 20


class ExampleSplitter(FileSplitter):
    """Reads the TFRecord files of one input, with a row in each record."""

    matches_by_name = True
    keys_vary = True

    def __init__(self, data: DatasetConfig, fields: Sequence[str]) -> None:
        super().__init__()
        self._longest = data.max_row_bytes
        self._fields = fields
        self._parser = ExampleParser(fields)
        required = {each.input_name for each in data.input_fields if not _may_be_absent(each)}
        self._unseen = [name for name in fields if name in required]

    def open(self, file: DataFile) -> OpenFile:
        return _ExampleFile(RecordFile(file, self._longest), self)

    def read(self, payloads: Callable[[], Payloads]) -> Records:
        records = ExampleRecords(payloads(), self._parser)
        optional = self.optional_fields
        absent = records.source.absent_fields([name for name in self._unseen if name not in optional])
        # Threads may undo each other's progress here, which only makes a later split look again.
        self._unseen = absent
        rows = self.rows_of(records)
        rows.absent_keys = _AbsentKeys(absent, records, self._fields) if absent else None
        rows.lacking = records.source.absent_fields([name for name in self._fields if name in optional])
        return rows

    def rows_of(self, records: ExampleRecords) -> Records:
        """For a subclass whose records each hold many rows."""
        return records


def _may_be_absent(field: DatasetConfig.Field) -> bool:
    return field.allow_absent or field.HasField("default_val")


@dataclass
class _AbsentKeys:
    """The keys for which the records of one split have no value."""

    names: Sequence[str]
    records: ExampleRecords
    fields: Sequence[str]

    def messages(self) -> dict[str, str]:
        records = self.records
        first = range(min(records.record_count, _RECORDS_SEARCHED_FOR_NAMES))
        data = records.payloads.texts.data.tobytes()
        mentions = [record for name in self.names for record in self._mentions(data, name)]
        keys = keys_in(map(records.content, {*first, *mentions}))
        return {
            name: no_such_key(records.payloads.path, name, keys, self.fields)
            for name in self.names
            if name not in keys
        }

    def _mentions(self, data: bytes, name: str) -> list[int]:
        """The first records that spell the name after its length, as a key with an empty list would."""
        key = name.encode()
        pattern = re.escape(bytes([len(key)]) + key if len(key) < 128 else key)
        found = islice(re.finditer(pattern, data), _RECORDS_SEARCHED_FOR_NAMES)
        records = np.searchsorted(
            self.records.payloads.texts.starts, [each.start() for each in found], "right"
        )
        return [int(record) - 1 for record in records if record]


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
