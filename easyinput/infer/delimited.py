"""The separator, the header and the column names of delimited text."""

from __future__ import annotations

import codecs
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from easyinput.columns import byte_array
from easyinput.config.data_checks import check_options
from easyinput.errors import DataError
from easyinput.formats.column_names import matching_columns
from easyinput.formats.csv.dialect import Dialect, first_rows
from easyinput.formats.csv.splitter import USUAL_SEPARATORS
from easyinput.formats.text.file import TextFile
from easyinput.infer import spellings
from easyinput.infer.answers import Answers, Question
from easyinput.infer.dialects import settle_quoting
from easyinput.infer.encodings import require_encoding
from easyinput.infer.names import possible_names
from easyinput.infer.quoting import as_argument, example
from easyinput.infer.table import Table
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.files import DataFile

# Each group is tried only if none before it fits: a tab is rarely inside a cell, and a space often.
_SEPARATORS = (("\t", "\x01"), USUAL_SEPARATORS, ("::",), (" ",))
_QUOTINGS = (DatasetConfig.RFC4180, DatasetConfig.BACKSLASH, DatasetConfig.NONE)


@dataclass(frozen=True)
class _FirstRows:
    """The first rows of a file, split at one candidate separator."""

    dialect: Dialect
    rows: list[list[str]]
    """The rows of the usual width, from the first that is no title."""
    above: list[list[str]]
    """The rows before those."""
    fits: bool
    """Whether most rows have the same number of columns, two or more."""

    @classmethod
    def of(cls, head: bytes, separator: str, quoting: str | None) -> _FirstRows:
        """Under the stated quoting, or else the first that does not break most of the rows."""
        quotings = [DatasetConfig.Quoting.Value(quoting)] if quoting else _QUOTINGS
        readings = [cls._under(head, Dialect(separator, trim_spaces=True, quoting=each)) for each in quotings]
        most = max(len(reading.rows) for reading in readings)
        return next(reading for reading in readings if 2 * len(reading.rows) > most or not most)

    @classmethod
    def _under(cls, head: bytes, dialect: Dialect) -> _FirstRows:
        rows = list(first_rows(byte_array(head), dialect))
        widths = Counter(len(row.cells) for row in rows)
        width = max(widths, key=lambda width: (widths[width], width), default=0)
        full = [at for at, row in enumerate(rows) if len(row.cells) == width]
        start = next((at for at in full if rows[at].is_data), full[0] if full else 0)
        usual = [rows[at].names for at in full if at >= start]
        fits = width > 1 and 2 * len(full) > len(rows) and len(usual) >= 0.75 * (len(rows) - start)
        return cls(dialect, usual, [row.names for row in rows[:start]], fits)

    def naming(self, wanted: Sequence[str]) -> list[str] | None:
        """The first row that has a wanted column's name in it, if a header could be there."""
        rows = [*(row for row in self.above if len(row) == len(self.rows[0])), *self.rows[:5]]
        return next((row for row in rows if _has_name(row, wanted)), None)


def delimited_table(first: DataFile, files: Sequence[DataFile], answers: Answers) -> Table:
    data = DatasetConfig(
        input_type=DatasetConfig.CSVInput, encoding=answers.encoding or None, separator=answers.separator
    )
    check_options(data)
    for file in files:
        require_encoding(file, answers.encoding)
    head = TextFile(first, data).head().removeprefix(codecs.BOM_UTF8)
    if not head.strip():
        raise DataError(f"{first.path}: no rows to read. Check the path.")
    reading = _choose_reading(first.path, head, answers)
    data.separator = reading.dialect.separator
    if header := _find_header(first.path, reading, answers):
        data.with_header = True
        table = Table.by_name(data, [name.strip() for name in header])
        _cover_other_files(table, files, reading, answers)
    else:
        table = Table(data, _positional_names(first.path, reading, answers), not answers.columns)
    settle_quoting(table, files, answers)
    return table


def _cover_other_files(
    table: Table, files: Sequence[DataFile], reading: _FirstRows, answers: Answers
) -> None:
    """Adds the columns that only later files have. A header unlike the first is left to the reader."""
    first = list(table.names)
    headers = {}
    for file in files:
        head = TextFile(file, table.data).head().removeprefix(codecs.BOM_UTF8) if file.size else b""
        other = _FirstRows.of(head, reading.dialect.separator, answers.quoting)
        rows = [*other.above, *other.rows[:5]]
        header = max(rows, key=lambda row: _count_named(row, first), default=[])
        is_alike = 2 * _count_named(header, first) >= len(first)
        headers[file] = [name.strip() for name in header] if is_alike else first
    for distinct in dict.fromkeys(map(tuple, headers.values())):
        names = Table.by_name(table.data, distinct).names
        table.names += [name for name, found in matching_columns(table.names, names).items() if not found]
    table.cover(headers)


def _count_named(row: Sequence[str], names: Sequence[str]) -> int:
    return sum(map(bool, matching_columns(row, names).values()))


def _choose_reading(path: str, head: bytes, answers: Answers) -> _FirstRows:
    if head.lstrip().startswith((b'{"', b"[{", b"{\n", b"[\n")):
        raise DataError(f"{path}: this is JSON, but not JSON Lines. Write one whole object on each line.")
    uneven = []
    for group in [(answers.separator,)] if answers.separator else _SEPARATORS:
        readings = [_FirstRows.of(head, separator, answers.quoting) for separator in group]
        uneven += [reading for reading in readings if reading.rows and len(reading.rows[0]) > 1]
        fitting = [reading for reading in readings if reading.fits]
        fitting = [reading for reading in fitting if reading.naming(answers.named)] or fitting
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            choices = " or ".join(
                f"--separator {as_argument(each.dialect.separator)} for {len(each.rows[0])} columns"
                for each in fitting
            )
            raise Question(f"{path}: what separates the columns? Pass {choices}.")
    # A header settles the separator, so that the rows that do not fit can be named.
    if headed := next((reading for reading in uneven if reading.naming(answers.named)), None):
        return headed
    tried = (
        f"--separator {as_argument(answers.separator)} does not give"
        if answers.separator
        else "no usual separator gives"
    )
    raise Question(
        f"{path}: {tried} the rows two or more columns, and the same number each."
        " What separates the columns? Pass it with --separator."
    )


def _find_header(path: str, reading: _FirstRows, answers: Answers) -> list[str] | None:
    if answers.header is False:
        return None
    wanted = answers.named
    width = len(reading.rows[0])
    named = reading.naming(wanted)
    misfit = next((row for row in reading.above if _has_name(row, wanted)), None)
    if misfit and not named:
        raise DataError(
            f"{path}: the header has {len(misfit)} columns, and the rows have {width}."
            " Give each column a name."
        )
    is_header = answers.header or bool(named) or _looks_like_header(reading.rows)
    if is_header is None and not answers.columns:
        lacks = f" It has no {example(wanted[0])}." if wanted else ""
        raise Question(f"{path}: is the first row a header?{lacks} Pass --header or --no_header.")
    header = (named or reading.rows[0]) if is_header else None
    if header and answers.columns and [name.strip() for name in header] != list(answers.columns):
        raise Question(
            f"{path}: the first row looks like a header, and --columns cannot rename"
            " columns. Leave out --columns, or pass --no_header if that row is data."
        )
    return header


def _has_name(row: Sequence[str], wanted: Sequence[str]) -> bool:
    names = [name for name in possible_names(wanted) if name.strip() and not name.strip().isdecimal()]
    return any(matching_columns(row, names).values())


def _looks_like_header(rows: Sequence[Sequence[str]]) -> bool | None:
    """Whether the first row is a header, or None if the columns disagree or say nothing.

    A header has words above numbers. A row of data has numbers there, or values that come again.
    """
    verdicts = set()
    for top, *cells in zip(*rows, strict=True):
        cells = [cell for cell in cells if not spellings.is_null(cell)]
        if spellings.is_null(top) or not cells:
            continue
        if all(map(spellings.is_number, cells)):
            verdicts.add(not spellings.is_number(top))
        elif top in cells:
            verdicts.add(False)
    return verdicts.pop() if len(verdicts) == 1 else None


def _positional_names(path: str, reading: _FirstRows, answers: Answers) -> list[str]:
    first = reading.rows[0]
    names = list(answers.columns) or [f"c{number}" for number in range(1, len(first) + 1)]
    if len(names) != len(first) or len(set(names)) < len(names) or not all(names):
        raise Question(
            f"{path}: the rows have {len(first)} columns, and --columns has"
            f" {len(set(names) - {''})} different names. Give each column one."
        )
    return names
