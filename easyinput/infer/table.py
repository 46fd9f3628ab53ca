"""An input whose format and column names are known, so that the project's readers can read it."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from easyinput.config.notices import silenced
from easyinput.decode.fields import Field, FieldRules
from easyinput.decode.source import Records
from easyinput.formats.column_names import matching_columns
from easyinput.infer.quoting import example
from easyinput.infer.spellings import HIVE_NULL
from easyinput.inputs import Input
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.reading.files import DataFile
from easyinput.reading.input_files import InputFiles, NoRowsError
from easyinput.reading.plan import Plan
from easyinput.schema import EVAL


@dataclass
class Table:
    """The format and the column names of an input."""

    data: DatasetConfig
    """The options that say how the files are read."""
    names: list[str]
    named_by_position: bool = False
    times: set[str] = field(default_factory=set)
    """The columns that the files type as dates."""
    unreadable: list[str] = field(default_factory=list)
    """A sentence on each column that no field can be declared for."""
    remarks: list[str] = field(default_factory=list)
    """What had to be assumed."""
    absent: set[str] = field(default_factory=set)
    """The columns that some file lacks."""
    partition_keys: list[str] = field(default_factory=list)
    maps: set[str] = field(default_factory=set)
    """The columns that are maps from ids to weights."""

    @property
    def is_typed(self) -> bool:
        return self.data.input_type != DatasetConfig.CSVInput

    @property
    def keys_vary(self) -> bool:
        """Whether each record has keys of its own."""
        return self.data.input_type in (DatasetConfig.TFRecordInput, DatasetConfig.JSONInput)

    @classmethod
    def by_name(cls, data: DatasetConfig, header: Sequence[str]) -> Table:
        """The table of files whose columns are found by name. Unnamed and repeated names are unreadable."""
        table = cls(data, [])
        counts = Counter(header)
        for number, name in enumerate(header, 1):
            if not name.strip():
                table.unreadable.append(f"column {number}, which has no name")
            elif counts[name] > 1:
                table.unreadable.append(f"column {number}, since another is also named {example(name)}")
            else:
                table.names.append(name)
        return table

    def cover(self, headers: Mapping[DataFile, Sequence[str]]) -> None:
        """Adds the files' partition keys to the columns, and notes the columns that some files lack."""
        keys = _telling_keys(headers)
        self.names += [key for key, found in matching_columns(self.names, keys).items() if not found]
        self.partition_keys = [key for key in keys if key in self.names]
        for names in {(*header, *file.partition) for file, header in headers.items()}:
            self.absent.update(
                name for name, found in matching_columns(names, self.names).items() if not found
            )

    def rules(self, field: Field) -> FieldRules:
        """For reading one field as its column was profiled."""
        nulls = (*self.data.null_values, HIVE_NULL)
        return FieldRules({field.name: field}, not self.is_typed, self.data.decimal_comma, nulls)

    def leave_out(self, name: str, reason: str) -> None:
        self.names.remove(name)
        self.unreadable.append(f"{example(name)}, which {reason}")

    def records(self, files: Sequence[DataFile], names: Sequence[str]) -> Iterator[Records]:
        """Every record, with the raw values of the columns in `names`."""
        data = DatasetConfig()
        data.CopyFrom(self.data)
        # Whether any cell holds a line break is known only afterwards.
        data.multiline = not self.is_typed and data.quoting != DatasetConfig.NONE
        for name in self.names:
            data.input_fields.add(input_name=name, allow_absent=self.keys_vary or name in self.absent)
        source = Input.create_class(DatasetConfig.InputType.Name(data.input_type))(data, [], None)
        plan = Plan([], source.checked_schema().rules, encoded=False, raw_fields=names)
        reader = source.create_reader(plan, EVAL, files=InputFiles(files))
        # The readers' warnings would be about a config that the user has not seen.
        # The caller counts the rows, and there may be no eval input at all.
        with silenced(), contextlib.suppress(NoRowsError):
            yield from (decoded.records for decoded in reader.scan(ahead=2))


def _telling_keys(files: Iterable[DataFile]) -> list[str]:
    """The partition keys, without those of folders that the whole input lies in."""
    values: dict[str, set[bytes]] = {}
    below: set[str] = set()
    for file in files:
        for key, value in file.partition.items():
            values.setdefault(key, set()).add(value)
            if file.table or f"{key}=" in file.name:
                below.add(key)
    return [key for key in values if key in below or len(values[key]) > 1]


def record_of(records: Records, row: int) -> int:
    """A row's index among all the records of its split."""
    return row if records.record_of_row is None else int(records.record_of_row[row])
