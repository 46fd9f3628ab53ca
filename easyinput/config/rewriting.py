"""Changes a config's text to say something else, and leaves the rest of it as its author wrote it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from easyinput.config import fit_marks
from easyinput.config.builder import find_field
from easyinput.config.outline import Option, feature_blocks, options_in
from easyinput.config.scalars import is_repeated
from easyinput.protos.feature_pb2 import FeatureConfig
from easyinput.protos.pipeline_pb2 import PipelineConfig

_STEP = "  "
_LINE_WIDTH = 110
_AFTER_OPTION = re.compile(r"(?:(?:\s|#.*\n)*[,;])?[ \t]*")
_Edit = tuple[int, int, str]


@dataclass(frozen=True)
class MarkedFeature:
    """A feature, with the `# fit:` comments that its block is to have."""

    config: FeatureConfig
    marks: Sequence[fit_marks.Mark] = ()


def with_features(text: str, written: PipelineConfig, groups: Sequence[Sequence[MarkedFeature]]) -> str:
    """The text with each feature block replaced by an edited copy for each feature of its group.

    `written` is the config that `text` says, and `groups` has a group for each of its features.
    """
    edits = []
    features = [*written.feature_configs, *written.feature_config.features]
    for (option, start, stop), before, group in zip(feature_blocks(text), features, groups, strict=True):
        end = fit_marks.comment_end(text, stop)
        indent = _indent_at(text, start)
        comments = [""] * (len(group) - 1) + [text[stop:end]]
        copies = [
            _feature(text[start:stop], comment, before, after, indent)
            for after, comment in zip(group, comments, strict=True)
        ]
        joint = f",\n{indent}" if option.is_list else f"\n{indent}{option.name} "
        edits.append((start, end, joint.join(copies)))
    return _applied(text, edits)


def with_changes(body: str, before: Any, after: Any, indent: str = "") -> str:
    """`body`, which says the message `before`, edited to say `after`.

    `body` is a whole file, or the inside of a block.
    """
    options = options_in(body)
    if options and "\n" in body[: options[0].start]:
        indent = _indent_at(body, options[0].start)
    by_field: dict[str, list[Option]] = {}
    for option in options:
        if field := find_field(before, option.name):
            by_field.setdefault(field.name, []).append(option)
    old, new = ({field.name: value for field, value in each.ListFields()} for each in (before, after))
    edits: list[_Edit] = []
    added: list[str] = []
    removed: list[Option] = []
    for field in before.DESCRIPTOR.fields:
        value = new.get(field.name)
        if old.get(field.name) == value:
            continue
        places = by_field.get(field.name, [])
        inner = _inner_edits(body, places, field, old.get(field.name), value)
        if inner is not None:
            edits += inner
            continue
        lines = [] if value is None else list(_spelt(field, value, indent))
        if places and lines:
            edits.append((places[0].start, places[0].stop, f"\n{indent}".join(lines)))
        else:
            added += lines
        removed += places[1:] if lines else places
    if added and removed and removed[0].name != "shared_names":
        # New options take the place of a removed one, as a vocabulary does that of a hash.
        successor = removed.pop(0)
        edits.append((successor.start, successor.stop, f"\n{indent}".join(added)))
        added = []
    return _extended(_applied(body, edits + _removals(body, removed)), added, indent)


def _feature(block: str, comment: str, before: FeatureConfig, after: MarkedFeature, indent: str) -> str:
    if before == after.config and not after.marks:
        return block + comment
    body = block[1:-1]
    inner = indent + _STEP
    if "\n" not in body and after.marks:
        body = "".join(f"\n{inner}{body[each.start : each.stop]}" for each in options_in(body))
        body += f"\n{indent}"
    body = with_changes(body, before, after.config, inner)
    for mark in after.marks:
        if renewed := fit_marks.with_mark_renewed(body, mark):
            body = renewed
        elif renewed := fit_marks.with_mark_renewed(comment, mark):
            comment = renewed
        else:
            last = options_in(body)[-1].start
            body = _extended(body, [f"# {mark}"], _indent_at(body, last) or inner)
    return f"{block[0]}{body}{block[-1]}{comment}"


def _inner_edits(body: str, places: Sequence[Option], field: Any, old: Any, new: Any) -> list[_Edit] | None:
    """The edits inside a field's blocks. None unless each old message has a block, and stays."""
    if not field.message_type or old is None or new is None:
        return None
    blocks = [block for option in places for block in option.blocks]
    olds, news = (old, new) if is_repeated(field) else ([old], [new])
    if not len(blocks) == len(olds) <= len(news) or (len(olds) < len(news) and places[-1].is_list):
        return None
    edits = []
    if added := news[len(olds) :]:
        end = fit_marks.comment_end(body, places[-1].stop)
        indent = _indent_at(body, places[-1].start)
        edits.append((end, end, "".join(f"\n{indent}{entry}" for entry in _spelt(field, added, indent))))
    for (start, stop), before, after in zip(blocks, olds, news, strict=False):
        inside = body[start + 1 : stop - 1]
        indent = _indent_at(body, start) + _STEP
        edits.append((start + 1, stop - 1, with_changes(inside, before, after, indent)))
    return edits


def _spelt(field: Any, value: Any, indent: str) -> Iterator[str]:
    """The text of each entry that gives a field its value. An entry's first line is not indented."""
    values = value if is_repeated(field) else [value]
    inner = indent + _STEP
    if field.message_type:
        for message in values:
            entries = [entry for part, held in message.ListFields() for entry in _spelt(part, held, inner)]
            yield "".join([f"{field.name} {{", *(f"\n{inner}{entry}" for entry in entries), f"\n{indent}}}"])
    elif len(values) == 1:
        yield f"{field.name}: {_scalar(field, values[0])}"
    else:
        items = [_scalar(field, item) for item in values]
        line = f"{field.name}: [{', '.join(items)}]"
        fits = len(indent + line) <= _LINE_WIDTH
        yield line if fits else f"{field.name}: [\n{_wrapped(items, inner)}\n{indent}]"


def _scalar(field: Any, value: Any) -> str:
    if field.enum_type:
        return field.enum_type.values_by_number[value].name
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    # Text-proto knows all of JSON's escapes.
    return json.dumps(value, ensure_ascii=False)


def _wrapped(items: Sequence[str], indent: str) -> str:
    lines = [indent + items[0]]
    for item in items[1:]:
        if len(lines[-1]) + len(item) + len(", ,") > _LINE_WIDTH:
            lines.append(indent + item)
        else:
            lines[-1] += f", {item}"
    return ",\n".join(lines)


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _removals(body: str, options: Sequence[Option]) -> list[_Edit]:
    """The edits that delete these options. An option that is alone on its line takes the line with it."""
    edits = []
    for option in options:
        start = option.start - len(_indent_at(body, option.start))
        rest = _AFTER_OPTION.match(body, option.stop)
        stop = rest.end() if rest else option.stop
        is_alone = body[start - 1 : option.start].strip(" \t") == "\n" and body[stop : stop + 1] == "\n"
        edits.append((start, stop + 1, "") if is_alone else (option.start, stop, ""))
    return edits


def _extended(body: str, entries: Sequence[str], indent: str) -> str:
    if not entries:
        return body
    filled = body.rstrip()
    closing = body[len(filled) :]
    if "\n" not in closing:
        closing = f"\n{indent.removesuffix(_STEP)}"
    return "".join([filled, *(f"\n{indent}{entry}" for entry in entries), closing])


def _applied(text: str, edits: Sequence[_Edit]) -> str:
    parts = []
    position = 0
    for start, stop, replacement in sorted(edits):
        parts += [text[position:start], replacement]
        position = stop
    return "".join([*parts, text[position:]])
