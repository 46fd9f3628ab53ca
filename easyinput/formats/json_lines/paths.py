"""Python's reading of single lines of JSON, and the dotted names that lead to their values."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

from easyinput.formats.nesting import MOST_LEVELS
from easyinput.kernels.numbers import EXACT_BELOW


class LargeFloat(str):
    """A number as it was written, where a float might not tell it from its neighbours."""


def _float(text: str) -> float | LargeFloat:
    number = float(text)
    return number if abs(number) < EXACT_BELOW else LargeFloat(text)


def _constant(word: str) -> str | None:
    return None if word == "NaN" else word


_DECODER = json.JSONDecoder(parse_float=_float, parse_constant=_constant)
_EXACT_DECODER = json.JSONDecoder(parse_float=str, parse_constant=_constant)


def parsed(line: bytes, floats_as_text: bool = False) -> dict[str, Any]:
    """The object on a line. A ValueError says why there is none."""
    # Files that were joined end to end keep their byte-order marks.
    text = line.decode("utf-8", "surrogateescape").removeprefix("\ufeff")
    try:
        value = (_EXACT_DECODER if floats_as_text else _DECODER).decode(text)
    except json.JSONDecodeError as error:
        reason = error.msg.removesuffix(" at").removesuffix(" starting")
        raise ValueError(f"{reason[0].lower()}{reason[1:]} at character {error.pos + 1}") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except ValueError:
        raise ValueError("it has a number of thousands of digits") from None
    if not isinstance(value, dict):
        raise ValueError("it does not stand in braces")
    return value


def objects_in(lines: Iterable[bytes]) -> list[dict[str, Any]]:
    """Those of the lines that are not broken."""
    objects = []
    for line in lines:
        with contextlib.suppress(ValueError):
            objects.append(parsed(line))
    return objects


def keys_in(lines: Iterable[bytes], with_parents: bool = False) -> set[str]:
    """The dotted names of the values in some lines, and `with_parents` those of the objects around them."""
    return {name for each in objects_in(lines) for name in _names(each, "", with_parents, MOST_LEVELS + 1)}


def _names(value: Any, name: str, with_parents: bool, levels: int) -> Iterator[str]:
    is_parent = False
    if levels and isinstance(value, dict):
        is_parent = True
        for key, member in value.items():
            # A key with a dot can only end a name.
            below = 0 if "." in key else levels - 1
            yield from _names(member, f"{name}.{key}" if name else key, with_parents, below)
    elif levels and isinstance(value, list):
        for item in value:
            if isinstance(item, (dict, list)):
                is_parent = True
                yield from _names(item, name, with_parents, levels - 1)
    if name and (with_parents or not is_parent):
        yield name
