"""From the text of an option's value to the value that its proto field takes."""

from __future__ import annotations

import re
from decimal import Decimal, InvalidOperation
from typing import Any

from google.protobuf import text_format
from google.protobuf.descriptor import FieldDescriptor

from easyinput.config.syntax import Scalar
from easyinput.errors import ConfigError, suggestion

_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_HEXADECIMAL = re.compile(r"-?0[xX][0-9a-fA-F]+")
_BOOLS = {
    "true": True,
    "t": True,
    "yes": True,
    "1": True,
    "false": False,
    "f": False,
    "no": False,
    "0": False,
}
_INTEGER_RANGES = {
    FieldDescriptor.CPPTYPE_INT32: range(-(2**31), 2**31),
    FieldDescriptor.CPPTYPE_UINT32: range(2**32),
    FieldDescriptor.CPPTYPE_INT64: range(-(2**63), 2**63),
    FieldDescriptor.CPPTYPE_UINT64: range(2**64),
}


def is_repeated(field: Any) -> bool:
    # protobuf 4 has only `label`, and protobuf 7 only `is_repeated`.
    return field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED


def exact_number(text: str) -> Decimal | None:
    try:
        return Decimal(text) if _NUMBER.fullmatch(text) else None
    except InvalidOperation:
        return None


def whole_number(text: str, allowed: range) -> int | None:
    """`260`, `260.0` or `2.6e2` as an int. None for anything else, or if it is not in `allowed`."""
    number = exact_number(text)
    if number is None or not allowed.start <= number < allowed.stop or number != int(number):
        return None
    return int(number)


def convert(field: Any, scalar: Scalar) -> str | int | float | bool:
    """The value that the proto field takes for `scalar`. Raises ConfigError if it does not fit."""
    text = scalar.text
    shown = scalar.text[:60]
    if field.cpp_type == FieldDescriptor.CPPTYPE_STRING:
        if not scalar.quoted:
            raise ConfigError(f'{field.name} takes text. Put it in quotes: "{shown}".')
        return text
    text = text.strip()
    if field.enum_type:
        return _enum_number(field, text)
    if field.cpp_type == FieldDescriptor.CPPTYPE_BOOL:
        if text.lower() not in _BOOLS:
            raise ConfigError(f'{field.name} takes true or false, not "{shown}".')
        return _BOOLS[text.lower()]
    if field.cpp_type in _INTEGER_RANGES:
        return _integer(field, text)
    try:
        return text_format.ParseFloat(text)
    except ValueError:
        raise ConfigError(f'{field.name} takes a number, not "{shown}".') from None


def _integer(field: Any, text: str) -> int:
    allowed = _INTEGER_RANGES[field.cpp_type]
    value = int(text, 16) if _HEXADECIMAL.fullmatch(text) else whole_number(text, allowed)
    if value is None or value not in allowed:
        bounds = f" from {allowed.start} to {allowed.stop - 1}" if exact_number(text) is not None else ""
        raise ConfigError(f'{field.name} takes a whole number{bounds}, not "{text[:60]}".')
    return value


def _enum_number(field: Any, text: str) -> int:
    for value in field.enum_type.values:
        if text in (value.name, str(value.number)):
            return value.number
    names = [value.name for value in field.enum_type.values]
    raise ConfigError(f'"{text[:60]}" is not a value of {field.name}. {suggestion(text, names)}')
