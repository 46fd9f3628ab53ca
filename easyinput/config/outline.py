"""Where the options and comments of a text-proto stand. The text must be valid, with \\n for line ends."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from easyinput.config.syntax import TOKEN

_OPENERS = ("{", "<")
_DEPTH_CHANGES = {"{": 1, "<": 1, "}": -1, ">": -1}


@dataclass
class Option:
    """One `name: value`, `name { ... }` or `name: [...]`."""

    name: str
    start: int
    stop: int = 0
    is_list: bool = False
    blocks: list[tuple[int, int]] = field(default_factory=list)
    """The span of each block, with its braces."""


def options_in(body: str) -> list[Option]:
    """The options at the outermost level of a file, or of the inside of a block."""
    tokens = [token for token in TOKEN.finditer(body) if not token[0].startswith("#")]
    options: list[Option] = []
    at = 0
    while at < len(tokens):
        option = Option(tokens[at][0], tokens[at].start())
        options.append(option)
        at += 2 if tokens[at + 1][0] == ":" else 1
        if tokens[at][0] == "[":
            option.is_list = True
            at += 1
            while tokens[at][0] != "]":
                at = _after_value(tokens, at, option)
            at += 1
        else:
            at = _after_value(tokens, at, option)
        option.stop = tokens[at - 1].end()
        if at < len(tokens) and tokens[at][0] in (",", ";"):
            at += 1
    return options


def comments_in(text: str) -> Iterator[re.Match[str]]:
    return (token for token in TOKEN.finditer(text) if token[0].startswith("#"))


def feature_blocks(text: str) -> list[tuple[Option, int, int]]:
    """Each feature's option and its span in `text`, in the order of a loaded config's features."""
    direct = []
    listed = []
    for option in options_in(text):
        if option.name in ("feature_configs", "featureConfigs"):
            direct += [(option, *block) for block in option.blocks]
        elif option.name in ("feature_config", "featureConfig"):
            for start, stop in option.blocks:
                for inner in options_in(text[start + 1 : stop - 1]):
                    listed += [(inner, start + 1 + first, start + 1 + last) for first, last in inner.blocks]
    return direct + listed


def _after_value(tokens: list[re.Match[str]], at: int, option: Option) -> int:
    """The index of the token after the value at `at`. A block's span is added to `option`."""
    first = tokens[at]
    if first[0] in _OPENERS:
        depth = 1
        while depth:
            at += 1
            depth += _DEPTH_CHANGES.get(tokens[at][0], 0)
        option.blocks.append((first.start(), tokens[at].end()))
    # Neighbouring strings are one value.
    while first[0][0] in "'\"" and at + 1 < len(tokens) and tokens[at + 1][0][0] in "'\"":
        at += 1
    return at + 1
