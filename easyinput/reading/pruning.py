"""Leaving out the files that a filter rules out by their partition columns, without opening them."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from easyinput.columns import Column, Text
from easyinput.config.formulas import Formula
from easyinput.decode.compiled import CompiledBackend
from easyinput.decode.constants import Constant
from easyinput.decode.field_reader import FieldReader
from easyinput.decode.fields import FieldRules
from easyinput.decode.formulas import Evaluator
from easyinput.decode.source import NamedSource, Raw
from easyinput.errors import DataError
from easyinput.reading.absent_columns import partition_keys
from easyinput.reading.files import DataFile
from easyinput.reading.input_files import InputFiles, NoRowsError
from easyinput.reading.splits import FileRange, FileSplitter, Format


def pruned(
    files: InputFiles, filters: Sequence[Formula], rules: FieldRules, file_format: Format
) -> InputFiles:
    """Without the files in which no row can pass. Raises if none is left."""
    names = dict.fromkeys(name for condition in filters for name in rules.behind(condition.fields))
    if not (keys := partition_keys(names, files.files)):
        return files
    splitter = file_format(list(keys), False)
    if not (isinstance(splitter, FileSplitter) and splitter.matches_by_name):
        return files
    splitter.optional_fields = set(keys)
    passes = _may_pass(files.files, filters, rules, keys)
    kept = [files.files[at] for at in np.flatnonzero(passes.all(axis=0)).tolist()]
    if len(kept) == len(files.files):
        return files
    # A file's own column outranks its folder, so the folder would not tell which rows pass.
    if own := _own_columns(kept or files.files, splitter):
        passes = _may_pass(files.files, filters, rules, {name: keys[name] for name in keys.keys() - own})
        kept = [files.files[at] for at in np.flatnonzero(passes.all(axis=0)).tolist()]
    if not kept:
        raise _nothing_left(files, filters, passes)
    return replace(files, files=kept, left_out=len(files.files) - len(kept))


def _may_pass(
    files: Sequence[DataFile], filters: Sequence[Formula], rules: FieldRules, keys: Mapping[str, str]
) -> np.ndarray:
    """For each filter and each file, whether a row could pass."""
    constant = functools.cache(lambda name, text: Constant.of(text, rules.fields[name]))
    values = [
        {name: constant(name, file.partition[key]) for name, key in keys.items() if key in file.partition}
        for file in files
    ]
    # Files with the same keys and types are judged at once, as the rows of one block.
    groups: dict[object, list[int]] = {}
    for at, known in enumerate(values):
        if known:
            groups.setdefault(tuple((name, type(each.number)) for name, each in known.items()), []).append(at)
    passes = np.ones((len(filters), len(files)), bool)
    for members in groups.values():
        columns = {name: _column([values[at][name] for at in members]) for name in values[members[0]]}
        evaluator = Evaluator(FieldReader(CompiledBackend(), NamedSource(columns), rules), known=columns)
        with np.errstate(all="ignore"):
            passes[:, members] = [evaluator.may_hold(condition) for condition in filters]
    return passes


def _column(constants: Sequence[Constant]) -> Raw:
    if constants[0].number is None:
        return Raw(Column(Text.of([each.text for each in constants])))
    return Raw(Column(np.array([each.number for each in constants])))


def _own_columns(files: Sequence[DataFile], splitter: FileSplitter) -> set[str]:
    """Those of the splitter's fields that the first file with rows holds itself. It stands for all."""
    # A broken file is reported when it is read.
    with contextlib.suppress(DataError):
        for file in files:
            runs = splitter(FileRange(file, 0, file.size)) if file.size and not file.table else ()
            for split in (split for run in runs for split in run):
                if (records := split()).record_count:
                    return set(splitter.optional_fields) - set(records.lacking)
    return set()


def _nothing_left(files: InputFiles, filters: Sequence[Formula], passes: np.ndarray) -> NoRowsError:
    alone = [condition for condition, may in zip(filters, passes, strict=True) if not may.any()]
    culprits = " and ".join(f'{condition.subject} "{condition.text}"' for condition in alone[:1] or filters)
    return files.no_rows_error(f"The partitions of all files are ruled out by {culprits}. Check its values.")
