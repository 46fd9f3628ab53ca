"""The `table` block for a file of items that a config only names."""

from __future__ import annotations

from collections.abc import Sequence

from easyinput.columns import byte_array
from easyinput.config.text_options import KEEP_BYTES
from easyinput.formats.column_names import matching_columns
from easyinput.formats.csv.dialect import Dialect, first_rows
from easyinput.formats.csv.splitter import USUAL_SEPARATORS
from easyinput.formats.text.file import TextFile
from easyinput.formats.text.lines import mark_length
from easyinput.infer.answers import Answers
from easyinput.infer.formats import is_delimited, open_table
from easyinput.infer.table import Table
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.files import DataFile


def describe_id_table(files: Sequence[DataFile], data: DatasetConfig, keys: Sequence[str]) -> DatasetConfig:
    """The block, with the columns that are among `keys` or the fields of `data`, in the file's order.

    A text file of one column needs no header. That column is then the first of `keys`.
    """
    declared = {field.input_name: field for field in data.input_fields}
    names = list(dict.fromkeys([*keys, *declared]))
    first = next((file for file in files if file.size), files[0])
    answers = Answers(names, encoding=None if data.encoding in ("", KEEP_BYTES) else data.encoding)
    table = (
        _text_table(first, data, keys, names) if is_delimited(first, answers) else open_table(files, answers)
    )
    columns = {name: at[0] for name, at in matching_columns(table.names, names).items() if at}
    for name in sorted(columns, key=columns.__getitem__):
        table.data.input_fields.append(declared.get(name, DatasetConfig.Field(input_name=name)))
    return table.data


def _text_table(file: DataFile, data: DatasetConfig, keys: Sequence[str], names: Sequence[str]) -> Table:
    """Its cells are written as those of the rows are."""
    block = DatasetConfig(with_header=True, null_values=data.null_values)
    for option, value in data.ListFields():
        if option.name in ("encoding", "quoting", "multiline", "decimal_comma"):
            setattr(block, option.name, value)
    head = TextFile(file, block).head()
    text = byte_array(head[mark_length(head) :])
    headers = {}
    for separator in USUAL_SEPARATORS:
        row = next(first_rows(text, Dialect(separator, trim_spaces=True, quoting=block.quoting)), None)
        headers[separator] = row.names if row else [""]

    def merit(separator: str) -> tuple[int, int]:
        header = headers[separator]
        return sum(map(bool, matching_columns(header, names).values())), len(header)

    block.separator = max(headers, key=merit)
    if merit(block.separator) == (0, 1) and keys:
        block.with_header = False
        return Table(block, [keys[0]])
    return Table(block, headers[block.separator])
