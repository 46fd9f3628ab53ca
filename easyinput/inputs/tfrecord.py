"""TFRecord files of `tf.train.Example`s or `SequenceExample`s."""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import Callable, Sequence

import tensorflow as tf
from google.protobuf.message import DecodeError

from easyinput.decode.source import Records
from easyinput.errors import suggestion
from easyinput.inputs.base import Input
from easyinput.inputs.examples import ExampleParser, ExampleRecords
from easyinput.inputs.tfrecord_file import Payloads, RecordFile
from easyinput.reading.job import Splitter
from easyinput.reading.shares import Run, Share

_log = logging.getLogger("easyinput")

_RECORDS_SEARCHED_FOR_NAMES = 20


class TFRecordInput(Input):
    def _splitter(self, fields: Sequence[str], predicting: bool) -> Splitter:
        parser = ExampleParser(fields)
        checked: set[str] = set()
        warned: set[str] = set()
        opened = functools.cache(lambda file: RecordFile(file, self._data_config.max_row_bytes))

        def read(payloads: Callable[[], Payloads]) -> Records:
            records = ExampleRecords(payloads(), parser)
            if records.rows and records.payloads.path not in checked:
                checked.add(records.payloads.path)
                for name in sorted(set(records.source.absent_fields()) - warned):
                    warned.add(name)
                    _warn_of_absent(name, records, fields)
            return self._rows_of(records)

        def runs(share: Share) -> list[Run]:
            return [
                (functools.partial(read, piece) for piece in run) for run in opened(share.file).runs(share)
            ]

        return runs

    def _rows_of(self, records: ExampleRecords) -> Records:
        """Here a record is one row."""
        return records


def _warn_of_absent(name: str, records: ExampleRecords, fields: Sequence[str]) -> None:
    names: set[str] = set()
    broken = {fault.record for fault in records.malformed}
    for record in set(range(min(len(records.payloads.texts), _RECORDS_SEARCHED_FOR_NAMES))) - broken:
        with contextlib.suppress(DecodeError):
            example = tf.train.SequenceExample.FromString(records.content(record))
            names.update(example.context.feature, example.feature_lists.feature_list)
    others = names - set(fields)
    _log.warning(
        '%s: none of the %s records first read has a value for "%s", so it takes its default. %s',
        records.payloads.path,
        f"{records.rows:,}",
        name,
        suggestion(name, others) if others else "Check its input_name.",
    )
