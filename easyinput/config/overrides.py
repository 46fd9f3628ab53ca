"""Changing a loaded config by dotted names, such as `feature_configs[0].embedding_dim`."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Mapping
from typing import Any

from easyinput.config import easyrec
from easyinput.config.builder import Builder, find_field, unknown_field
from easyinput.config.scalars import convert, is_repeated
from easyinput.config.syntax import MAX_DEPTH, Entry, Scalar, parse_json, parse_text, unescape
from easyinput.errors import ConfigError, ConfigPath

# A name and perhaps a selector, which may itself hold one index: `features[input_names[0]=age]`.
_STEP = re.compile(r"(\w+)(?:\[((?:[^\[\]]|\[[^\[\]]*\])+)\])?(?:\.(?=.)|\Z)")
_INDEX = re.compile(r"-?[0-9]{1,9}")
_SLICE = re.compile(r"(-?[0-9]{1,9})?:(-?[0-9]{1,9})?")
_CONDITION = re.compile(r"([^<>=!]+)(<=|>=|==|!=|<|>|=)(.*)", re.DOTALL)
_TESTS = {
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SEPARATOR_ENDINGS = ("separator", "_sep", "_seps", "_delimiter")

_Step = tuple[str, str | None]
_Block = tuple[Any, ConfigPath]


def apply_override(builder: Builder, config: Any, name: str, value: object, place: str) -> None:
    """Replaces every option that `name` selects. A value of None clears it."""
    try:
        *parents, (last, selector) = _steps(name)
        blocks = _descend([(config, ())], parents)
        targets = [(block, path, _field(block, last, path)) for block, path in blocks]
        edits = [(*target, _new_entries(target[0], target[2], selector, value, place)) for target in targets]
    except ConfigError as error:
        raise ConfigError(f"{place}: {error}") from None
    for block, path, field, entries in edits:
        builder.forget((*path, field.name), has_parts=bool(field.message_type) or is_repeated(field))
        replaces_rival = field.containing_oneof and entries
        block.ClearField(field.containing_oneof.name if replaces_rival else field.name)
        builder.fill(block, entries, path)


def _steps(name: str) -> list[_Step]:
    steps: list[_Step] = []
    position = 0
    while position < len(name) or not steps:
        match = _STEP.match(name, position)
        if not match:
            raise ConfigError("write a name like data_config.batch_size or feature_configs[0].embedding_dim.")
        steps.append((match[1], match[2]))
        position = match.end()
    return steps


def _field(block: Any, name: str, path: ConfigPath) -> Any:
    if field := find_field(block, name):
        return field
    if not path:
        easyrec.refuse_source_option(name)
    raise ConfigError(unknown_field(block, name, path))


def _descend(blocks: list[_Block], steps: list[_Step]) -> list[_Block]:
    for name, selector in steps:
        blocks = [child for block, path in blocks for child in _children(block, path, name, selector)]
    return blocks


def _children(block: Any, path: ConfigPath, name: str, selector: str | None) -> list[_Block]:
    field = _field(block, name, path)
    if not field.message_type:
        raise ConfigError(f"{name} is a value, with no fields inside it.")
    child = getattr(block, field.name)
    at = (*path, field.name)
    if selector is None and not is_repeated(field):
        return [(child, at)]
    if selector is None and len(child) > 1:
        raise ConfigError(
            f"{name} has {len(child)} entries. Choose one with {name}[0], or all with {name}[:]."
        )
    if not child and selector in (None, "0") and is_repeated(field):
        child.add()
    return [(child[index], (*at, index)) for index in _selected(block, field, selector or "0")]


def _selected(block: Any, field: Any, selector: str) -> list[int]:
    """The indices of the list's items that a selector such as `0`, `1:3` or `feature_name=age` names."""
    if not is_repeated(field):
        raise ConfigError(f"{field.name} is not a list, so it takes no [{selector}].")
    items = getattr(block, field.name)
    indices = range(len(items))
    if _INDEX.fullmatch(selector):
        chosen = [indices[int(selector)]] if -len(items) <= int(selector) < len(items) else []
    elif bounds := _SLICE.fullmatch(selector):
        start, stop = (int(bound) if bound else None for bound in bounds.groups())
        chosen = list(indices[start:stop])
    elif field.message_type and (condition := _CONDITION.fullmatch(selector)):
        chosen = [index for index in indices if _meets(items[index], *condition.groups())]
    else:
        raise ConfigError(f"[{selector}] is not a selector. Use [0], [1:3], [:] or [feature_name=age].")
    if not chosen:
        raise ConfigError(f"[{selector}] selects none of the {len(items)} entries of {field.name}.")
    return chosen


def _meets(block: Any, name: str, test: str, wanted: str) -> bool:
    """Whether the option `name` passes the test. On a list, any one item may."""
    (option, index), *deeper = _steps(name.strip())
    field = _field(block, option, (block.DESCRIPTOR.name,))
    if deeper or field.message_type or (index and not _INDEX.fullmatch(index)):
        raise ConfigError(f"a selector compares one of the entry's own values, which {name} is not.")
    value = getattr(block, field.name)
    values = list(value) if is_repeated(field) else [value]
    if index:
        values = values[int(index) :][:1]
    other = convert(field, Scalar(wanted.strip().strip("'\""), quoted=True))
    return any(_TESTS[test](item, other) for item in values)


def _new_entries(block: Any, field: Any, selector: str | None, value: object, place: str) -> list[Entry]:
    """All that the field holds after the override."""
    if selector is None:
        return _entries(field.name, _as_typed(field, value), place)
    chosen = set(_selected(block, field, selector))
    replacement = _entries(field.name, _as_typed(field, value), place)
    entries = []
    for index, item in enumerate(getattr(block, field.name)):
        entries += replacement if index in chosen else _entries(field.name, item, place)
    return entries


def _as_typed(field: Any, value: object) -> object:
    """Reads what a command line can only give as text: lists, blocks and control characters."""
    if isinstance(value, (list, tuple)) and not is_repeated(field):
        if not field.name.endswith("_input_path"):
            raise ConfigError(f"{field.name} takes one value, not a list.")
        return ",".join(map(str, value))
    if not isinstance(value, str):
        return value
    text = value.strip()
    if field.message_type or (is_repeated(field) and text.startswith("[") and text.endswith("]")):
        if re.match(r'\[?\s*\{\s*"', text):
            return parse_json(f'{{"value": {text}}}', "value")
        return parse_text(f"value: {text}" if text.startswith(("[", "{")) else f"value {{{text}\n}}", "value")
    if field.name.endswith(_SEPARATOR_ENDINGS):
        try:
            return unescape(value)
        except ValueError:
            raise ConfigError(f"{value!r} does not give UTF-8 text.") from None
    return value


def _entries(name: str, value: Any, place: str, depth: int = 0) -> list[Entry]:
    if depth > MAX_DEPTH:
        raise ConfigError(f"the value is nested more than {MAX_DEPTH} deep.")
    if value is None:
        return []
    if isinstance(value, Entry):
        inner = value.value
        if isinstance(inner, Scalar):
            return _entries(name, inner.text, place)
        return [Entry(name, _block(((item.name, item) for item in inner), place, depth), place)]
    if hasattr(value, "ListFields"):
        value = {field.name: item for field, item in value.ListFields()}
    if isinstance(value, Mapping):
        return [Entry(name, _block(value.items(), place, depth), place)]
    if isinstance(value, Iterable) and not isinstance(value, (str, bytes)):
        return [entry for item in value for entry in _entries(name, item, place, depth + 1)]
    try:
        text = (value if isinstance(value, bytes) else str(value).encode()).decode()
    except ValueError:
        raise ConfigError(f"{value!r} is not UTF-8 text.") from None
    return [Entry(name, Scalar(text, quoted=True), place)]


def _block(items: Iterable[tuple[object, object]], place: str, depth: int) -> list[Entry]:
    return [entry for name, value in items for entry in _entries(str(name), value, place, depth + 1)]
