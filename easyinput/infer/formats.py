"""Telling the format of files from their content, and finding the columns of the typed formats."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from easyinput.columns import byte_array
from easyinput.config.data_checks import check_options
from easyinput.errors import DataError
from easyinput.formats import streams
from easyinput.formats.compression import compression_of
from easyinput.formats.json_lines import paths as json_paths
from easyinput.formats.json_lines.splitter import is_json_lines
from easyinput.formats.nesting import cuts
from easyinput.formats.text.file import TextFile
from easyinput.formats.tfrecord.splitter import keys_in
from easyinput.infer.answers import Answers, Question
from easyinput.infer.delimited import delimited_table
from easyinput.infer.encodings import require_encoding
from easyinput.infer.parquet_columns import parquet_table
from easyinput.infer.quoting import example
from easyinput.infer.table import Table
from easyinput.kernels.tfrecord import HEADER_BYTES, find_header
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.files import DataFile

_TEXT = "text"
_TFRECORD = "TFRecord"
_PARQUET = "Parquet"
_JSON = "JSON Lines"
_TEXT_FLAGS = ("separator", "encoding", "quoting", "header", "columns")
_RECORDS_SEARCHED_PER_SPLIT = 2000
# An object with more is taken to have data for its keys, and not the names of columns.
_MOST_MEMBERS = 500


def open_table(files: Sequence[DataFile], answers: Answers) -> Table:
    first_files: dict[str, DataFile] = {}
    for file in files:
        if kind := _format_of(file):
            first_files.setdefault(kind, file)
    if not first_files:
        raise DataError(f"{files[0].path}: no rows to read. Check the path.")
    if len(first_files) > 1:
        found = " and ".join(f"{file.path} is {kind}" for kind, file in first_files.items())
        raise Question(f"{found}. Which are the data? Give DATA as a pattern, such as 'folder/*.parquet'.")
    [(kind, first)] = first_files.items()
    if kind == _TEXT and _holds_json_lines(first, answers):
        kind = _JSON
    if kind == _TEXT:
        return delimited_table(first, files, answers)
    for flag in _TEXT_FLAGS:
        if getattr(answers, flag) not in (None, ()) and (kind, flag) != (_JSON, "encoding"):
            files_meant = "CSV" if kind == _JSON else "text"
            raise Question(f"{first.path} is {kind}, and --{flag} is for {files_meant} files. Leave it out.")
    if kind == _JSON:
        return _json_table(files, answers)
    return parquet_table(files) if kind == _PARQUET else _tfrecord_table(files)


def is_delimited(file: DataFile, answers: Answers) -> bool:
    """Whether it is empty, or text that is no JSON Lines."""
    return _format_of(file) in (None, _TEXT) and not _holds_json_lines(file, answers)


def _holds_json_lines(file: DataFile, answers: Answers) -> bool:
    data = DatasetConfig(encoding=answers.encoding or None)
    check_options(data)
    # Text in another encoding is asked about later.
    with contextlib.suppress(DataError):
        return is_json_lines(TextFile(file, data).head())
    return False


def _format_of(file: DataFile) -> str | None:
    head = file.read(0, HEADER_BYTES)
    if head[:4].tobytes() == b"PAR1":
        return _PARQUET
    if find_header(head, 0, 1) != 0:
        with contextlib.closing(streams.read_stream(file, compression_of(file), HEADER_BYTES)) as parts:
            head = byte_array(next(parts, b""))
    if not len(head):
        return None
    return _TFRECORD if find_header(head, 0, 1) == 0 else _TEXT


def _tfrecord_table(files: Sequence[DataFile]) -> Table:
    data = DatasetConfig(input_type=DatasetConfig.TFRecordInput)
    if not (names := _keys_of(data, files, keys_in)):
        raise DataError(f"{files[0].path}: the records are not tf.train.Examples. Check how it was written.")
    table = Table.by_name(data, names)
    table.cover(dict.fromkeys(files, names))
    return table


def _json_table(files: Sequence[DataFile], answers: Answers) -> Table:
    data = DatasetConfig(input_type=DatasetConfig.JSONInput, encoding=answers.encoding or None)
    for file in files:
        require_encoding(file, answers.encoding)
    if not (names := _keys_of(data, files, json_paths.keys_in)):
        raise DataError(f"{files[0].path}: the lines have no keys. Check how it was written.")
    members = Counter(name.rpartition(".")[0] for name in names if "." in name)
    crowded = [parent for parent, count in members.items() if count > _MOST_MEMBERS]
    # An object that is null or empty in some line is no column beside its members.
    parents = {head for name in names for head, _ in cuts(name)}
    names = [name for name in names if name not in parents and name.rpartition(".")[0] not in crowded]
    table = Table.by_name(data, names)
    table.unreadable += [f"{example(parent)}, which has over {_MOST_MEMBERS} keys" for parent in crowded]
    table.cover(dict.fromkeys(files, names))
    return table


def _keys_of(
    data: DatasetConfig, files: Sequence[DataFile], find_keys: Callable[[Iterable[bytes]], set[str]]
) -> list[str]:
    """No schema lists the keys of such files, so they are gathered from records all through them."""
    names: set[str] = set()
    for records in Table(data, []).records(files, []):
        step = records.record_count // _RECORDS_SEARCHED_PER_SPLIT + 1
        names |= find_keys(map(records.content, range(0, records.record_count, step)))
    return sorted(names)
