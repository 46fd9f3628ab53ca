"""The rules by which `prepare` made each field, as the metadata of its Parquet files records them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from easyinput.config.event_rules import all_rules
from easyinput.config.fields import FieldConfig
from easyinput.errors import DataError

Record = Mapping[bytes, bytes]
"""A key for each prepared field, with one rule a line."""

_PREFIX = b"easyinput.event_rules."


def record_of(fields: Iterable[FieldConfig]) -> Record:
    return {
        _PREFIX + field.input_name.encode(): "\n".join(all_rules(field)).encode()
        for field in fields
        if field.event_rules
    }


def record_in(metadata: Mapping[bytes, bytes] | None) -> Record:
    return {key: value for key, value in (metadata or {}).items() if key.startswith(_PREFIX)}


def refuse_other_rules(path: str, of_file: Record, of_config: Record) -> None:
    """A copy that another tool wrote has no record, and passes."""
    for key, rules in of_config.items():
        if of_file.get(key, rules) != rules:
            raise DataError(
                f'{path}: the field "{key.removeprefix(_PREFIX).decode()}" was prepared with'
                f" [{_only_in(of_file[key], rules)}], and the config has [{_only_in(rules, of_file[key])}]."
                " Use the pipeline.config that was written with this file,"
                " or prepare the log again with the rules of this config."
            )


def _only_in(rules: bytes, others: bytes) -> str:
    own = [rule for rule in rules.splitlines() if rule not in others.splitlines()]
    return b"; ".join(own).decode(errors="replace")
