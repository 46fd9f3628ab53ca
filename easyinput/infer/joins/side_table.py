"""A table of `--join`: its format, its columns, and questions about it in its own options' words."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from easyinput.config import split_paths
from easyinput.errors import DataError
from easyinput.infer import names, skipping
from easyinput.infer.answers import Answers, JoinAnswers, Question
from easyinput.infer.decimals import has_decimal_comma
from easyinput.infer.encodings import EncodingQuestion
from easyinput.infer.formats import open_table
from easyinput.infer.survey import OnProgress, Survey
from easyinput.infer.table import Table
from easyinput.reading.files import find_files
from easyinput.storage.urls import without_secrets

_WHERE = "Options for a table follow its path in --join."
_SWITCH = re.compile(r"--(no_)?(header|decimal_comma)\b")
_VALUE_FLAG = re.compile(
    r"--(separator|encoding|quoting|columns|ids|amounts|drop)\b(?: (?=['A-Z]|bytes|a,b))?"
)


def open_side_tables(answers: Answers, table: Table) -> tuple[Answers, list[SideTable]]:
    """The tables, and the answers without the columns that only those have."""
    known_names = [] if table.named_by_position else table.names
    sides = [SideTable(options, answers, known_names) for options in answers.joins]
    for flag in names.COLUMN_FLAGS if sides else ():
        kept = [
            name
            for name in names.named_in(table, getattr(answers, flag))
            if names.find(name, table) or not sum(side.claim(flag, name) for side in sides)
        ]
        answers = names.with_columns(answers, {flag: kept})
    return answers, sides


class SideTable:
    """An opened table. No row is read before `survey`."""

    def __init__(self, options: JoinAnswers, of_rows: Answers, known_names: Sequence[str]) -> None:
        """`known_names` are those of the rows' columns. A first row that has one is a header."""
        self.options = options
        self.place = without_secrets(options.path)
        self._files = find_files(split_paths(options.path))
        with self.own_words():
            self.table = self._open(replace(options.reading, labels=known_names), of_rows.encoding)
            self.answers = names.with_exact_names(options.reading, self.table)
        self.table.data.null_values.extend(of_rows.null_values)

    def claim(self, flag: str, name: str) -> bool:
        """Takes a name from `--ids`, `--amounts` or `--drop`, if it is that of a column here."""
        if found := names.find(name, self.table):
            self.answers = names.with_columns(self.answers, {flag: [*getattr(self.answers, flag), found]})
        return bool(found)

    def column(self, name: str, option: str) -> str:
        with self.own_words():
            return names.column(name, f"{self.place}: {option}", self.table)

    def survey(self, progress: OnProgress) -> Survey:
        with self.own_words():
            survey = Survey(self.table, {self.place: self._files}, progress)
            skipping.require_well_formed(survey, self.answers, may_skip=False)
            if not survey.rows:
                raise DataError(f"{self.place}: no rows to read. Check the path.")
            self.table.data.decimal_comma = has_decimal_comma(survey, self.answers)
        return survey

    def question(self, text: str) -> Question:
        return Question(f"{self.place}: {text} {_WHERE}")

    def _open(self, reading: Answers, encoding: str | None) -> Table:
        try:
            return open_table(self._files, reading)
        except EncodingQuestion:
            # `--encoding` is for each file that needs one.
            if reading.encoding or not encoding:
                raise
            return open_table(self._files, replace(reading, encoding=encoding))

    @contextlib.contextmanager
    def own_words(self) -> Iterator[None]:
        """Rewrites a question that names a flag, since the flags are about the rows' files."""
        try:
            yield
        except Question as error:
            text = _SWITCH.sub(lambda flag: f"{flag[2]}={'no' if flag[1] else 'yes'}", str(error))
            text = _VALUE_FLAG.sub(r"\1=", text).replace("encoding=,", "encoding=NAME,")
            if text == str(error):
                raise
            raise Question(f"{text} {_WHERE}") from None
