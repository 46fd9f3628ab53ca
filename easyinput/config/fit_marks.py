"""`# fit: quantiles buckets=10`: a comment that hands a feature to `easyinput fit`.

It stands inside the feature's block, or after the closing brace on that line.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from easyinput.config import outline
from easyinput.errors import ConfigError, nearest_name, suggestion

VOCABULARY = "vocabulary"
QUANTILES = "quantiles"
RANGE = "range"
LEAST_SETTINGS: Mapping[str, Mapping[str, int]] = {
    VOCABULARY: {"top_k": 1, "min_count": 1},
    QUANTILES: {"buckets": 2},
    RANGE: {},
}
"""The settings of each kind, and the least value of each."""

_MARK = re.compile(r"(?<=#)[ \t]*fit:[ \t]*(\w+)((?:[ \t]+\w+=(?:[^\s#]*\w)?)*)")
_COMMENT_AFTER = re.compile(r"[ \t,;]*#.*|")


@dataclass(frozen=True)
class Mark:
    """One `# fit:` comment: the kind of values to fit, and its settings."""

    kind: str
    settings: Mapping[str, int]

    def __str__(self) -> str:
        return " ".join([f"fit: {self.kind}", *(f"{name}={value}" for name, value in self.settings.items())])


def marks_by_feature(text: str) -> list[dict[str, Mark]]:
    """For each feature block of a text-proto with \\n for line ends, its marks by kind."""
    found = []
    for index, (_, start, stop) in enumerate(outline.feature_blocks(text)):
        matches = _matches(text[start : comment_end(text, stop)])
        marks = (_checked(match, index) for match in matches if nearest_name(match[1], LEAST_SETTINGS))
        found.append({mark.kind: mark for mark in marks})
    return found


def comment_end(text: str, stop: int) -> int:
    """The end of the comment that follows a block on its last line, or else of the block."""
    match = _COMMENT_AFTER.match(text, stop)
    return match.end() if match else stop


def with_mark_renewed(text: str, mark: Mark) -> str | None:
    """The text with `mark` in place of its mark of the same kind, or None if it has none."""
    old = next((match for match in _matches(text) if match[1] == mark.kind), None)
    return old and f"{text[: old.start()]} {mark}{text[old.end() :]}"


def _matches(text: str) -> Iterator[re.Match[str]]:
    return (match for comment in outline.comments_in(text) for match in _MARK.finditer(text, *comment.span()))


def _checked(match: re.Match[str], index: int) -> Mark:
    def refuse(problem: str) -> ConfigError:
        return ConfigError(f'in the comment "{match[0].strip()}": {problem}', ("feature_configs", index))

    kind = match[1]
    settings = {}
    if kind not in LEAST_SETTINGS:
        raise refuse(f'fit has no "{kind}". {suggestion(kind, LEAST_SETTINGS)}')
    least = LEAST_SETTINGS[kind]
    for name, _, value in (setting.partition("=") for setting in match[2].split()):
        if name not in least:
            raise refuse(f'{kind} has no setting "{name}". {suggestion(name, least)}')
        if not re.fullmatch("[0-9]{1,9}", value) or int(value) < least[name]:
            raise refuse(f"{name} takes a whole number from {least[name]} up.")
        settings[name] = int(value)
    return Mark(kind, settings)
