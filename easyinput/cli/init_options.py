"""The values of `init`'s flags, and the options that follow a table of `--join`."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

from easyinput.config import expand_names
from easyinput.config.syntax import unescape
from easyinput.errors import ConfigError, suggestion
from easyinput.infer.answers import Answers, JoinAnswers
from easyinput.storage.urls import shown

QUOTINGS = ("RFC4180", "NONE", "BACKSLASH")

# With a slash it is a path, such as day=1/items.csv, unless it is the separator.
_OPTION = re.compile(r"(separator(?==)|\w+(?==[^/]*$))=(.*)", re.DOTALL)
_TRUTHS = {"yes": True, "true": True, "no": False, "false": False}


def separator(text: str) -> str:
    try:
        return "\t" if text == "tab" else unescape(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is not UTF-8 text") from None


def column_names(text: str) -> tuple[str, ...]:
    return tuple(name for part in text.split(",") if part for name in expand_names(part.strip()))


def _quoting(text: str) -> str:
    if text.upper() not in QUOTINGS:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(QUOTINGS)}")
    return text.upper()


def _truth(text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise argparse.ArgumentTypeError("write yes or no")
    return _TRUTHS[text.lower()]


_KEY_OPTIONS: dict[str, Callable[[str], Any]] = {
    "key": column_names,
    "table_key": column_names,
    "table_time": str,
}
_OPTIONS: dict[str, Callable[[str], Any]] = {
    **_KEY_OPTIONS,
    "columns": column_names,
    "ids": column_names,
    "amounts": column_names,
    "drop": column_names,
    "separator": separator,
    "encoding": str,
    "quoting": _quoting,
    "header": _truth,
    "decimal_comma": _truth,
}


def join_answers(words: Sequence[str]) -> list[JoinAnswers]:
    """The tables of one `--join`. A word such as `key=item` is an option of the table before it."""
    tables: list[tuple[str, dict[str, Any]]] = []
    for word in words:
        option = _OPTION.fullmatch(word)
        if not option or (option[1] not in _OPTIONS and os.path.exists(word)):
            tables.append((word, {}))
            continue
        name, text = option.groups()
        if name not in _OPTIONS:
            raise ConfigError(
                f'--join: "{shown(word)}" is no file and no option. {suggestion(name, _OPTIONS)}'
            )
        if not tables or name in tables[-1][1]:
            raise ConfigError(f"--join: write {name}= once, after the path of its table.")
        try:
            tables[-1][1][name] = _OPTIONS[name](text)
        except argparse.ArgumentTypeError as error:
            raise ConfigError(f"--join: {shown(word)}: {error}.") from None
    return [_answers(path, options) for path, options in tables]


def _answers(path: str, options: dict[str, Any]) -> JoinAnswers:
    reading = {name: value for name, value in options.items() if name not in _KEY_OPTIONS}
    keys = {name: value for name, value in options.items() if name in _KEY_OPTIONS}
    return JoinAnswers(path, Answers(**reading), **keys)
