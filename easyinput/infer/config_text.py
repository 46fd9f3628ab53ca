"""An outline as a config that a person can read and change."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from easyinput.config.migration import FORMAT_VERSION
from easyinput.config.subsets import Subset
from easyinput.infer import model_text
from easyinput.infer.column import Draft, OptionTexts, Setting, block, texts
from easyinput.infer.events.log import Events
from easyinput.infer.joins.drafts import JoinDraft
from easyinput.infer.last_days import LastDays
from easyinput.infer.lines import comment, listing, nested, setting_lines
from easyinput.infer.outline import Outline
from easyinput.infer.quoting import quoted
from easyinput.infer.time_column import TimeSplit
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.spec import SAMPLE_WEIGHT

_SWITCHES = ("with_header", "multiline", "trim_spaces", "decimal_comma")


def path_options(outline: Outline, train_path: str, eval_path: str, model_dir: str) -> dict[str, str]:
    if isinstance(held_out := outline.held_out, Subset):
        eval_path = f"{train_path}{held_out}"
        train_path = f"{train_path}{Subset(0, held_out.low)}"
    return {
        "train_input_path": train_path,
        "eval_input_path": eval_path or train_path,
        "model_dir": model_dir,
    }


def config_text(outline: Outline, paths: Mapping[str, str], table_paths: Sequence[str]) -> str:
    """`table_paths` has a path for each join."""
    sources = outline.sources
    keys = _feature_keys([*sources, *(target.draft for target in outline.targets)])
    width = {"embedding_dim": str(model_text.embedding_dim(outline))}
    events = outline.events
    sections = [
        _opening(outline, paths),
        _event_log(events) if events else (),
        nested("data_config", _data_config(outline, table_paths)),
        (line for draft in sources for line in _features(draft, keys, width)),
        model_text.model_config(outline, keys),
        model_text.train_config(outline),
        model_text.eval_config(outline, paths),
        _export_config(events) if events else (),
    ]
    return "\n\n".join(filter(None, ("\n".join(section) for section in sections))) + "\n"


def _opening(outline: Outline, paths: Mapping[str, str]) -> Iterator[str]:
    command = "prepare" if outline.events else "check"
    yield f"# Written by easyinput init from {outline.rows:,} rows. After a change, run easyinput {command}."
    for warning in outline.warnings:
        yield from comment(warning)
    yield f"format_version: {FORMAT_VERSION}"
    if isinstance(held_out := outline.held_out, Subset):
        yield f"# A fixed, random {held_out.high - held_out.low:g}% of the rows is held out for evaluation."
    for option, path in paths.items():
        yield f"{option}: {quoted(path)}"


def _event_log(events: Events) -> Iterator[str]:
    yield "# easyinput prepare adds these fields. A row sees only strictly earlier events, so none leaks."
    yield from nested("event_log", setting_lines(events.settings))


def _data_config(outline: Outline, table_paths: Sequence[str]) -> Iterator[str]:
    data = outline.table.data
    yield from _format(data)
    yield f"batch_size: {data.batch_size}"
    yield f"num_epochs: {data.num_epochs}"
    if isinstance(split := outline.held_out, LastDays | TimeSplit):
        yield from comment(split.about)
        yield f"train_filter: {quoted(split.train_filter)}"
        yield f"eval_filter: {quoted(split.eval_filter)}"
    if data.HasField("bad_rows"):
        policy = {"action": "SKIP", "max_fraction": f"{data.bad_rows.max_fraction:g}"}
        if data.bad_rows.only_unlabelled:
            policy["only_unlabelled"] = "true"
        yield block("bad_rows", policy)
    yield from map(_field, outline.drafts)
    yield from setting_lines(
        Setting(f"label_fields: {quoted(target.draft.name)}", target.draft.about)
        for target in outline.targets
    )
    yield from setting_lines(outline.events.data_settings if outline.events else ())
    for join, path in zip(outline.joins, table_paths, strict=True):
        yield from _join(join, path)


def _format(data: DatasetConfig) -> Iterator[str]:
    options = {"input_type": DatasetConfig.InputType.Name(data.input_type)}
    options |= {
        name: quoted(getattr(data, name)) for name in ("separator", "encoding") if data.HasField(name)
    }  # type: ignore[arg-type]
    if data.HasField("quoting"):
        options["quoting"] = DatasetConfig.Quoting.Name(data.quoting)
    options |= {name: "true" for name in _SWITCHES if getattr(data, name)}
    if data.null_values:
        options["null_values"] = texts(data.null_values)
    return (f"{name}: {value}" for name, value in options.items())


def _field(draft: Draft) -> str:
    options = {"input_name": quoted(draft.name), "input_type": draft.input_type} | draft.field_options
    if draft.null_values:
        options["null_values"] = texts(draft.null_values)
    return block("input_fields", options)


def _join(join: JoinDraft, path: str) -> Iterator[str]:
    yield from comment(f"A table: {join.role}. An export holds it, so a client sends the key alone.")
    options = (f"{name}: {value}" for name, value in ({"path": quoted(path)} | join.options).items())
    table = nested("table", [*_format(join.table.data), *map(_field, join.declared)])
    yield from nested("joins", [*options, *table])


def _features(draft: Draft, keys: Mapping[tuple[str, str], str], width: OptionTexts) -> Iterator[str]:
    yield from comment(draft.about)
    for ending, options in draft.features.items():
        key = keys[draft.name, ending]
        names = {"input_names": quoted(draft.name)}
        if key != draft.name:
            names["feature_name"] = quoted(key)
        mark = f"  # fit: {draft.fit}" if draft.fit else ""
        yield block("feature_configs", names | options | width) + mark


def _export_config(events: Events) -> Iterator[str]:
    yield from comment(
        "The signature rank takes these fields once, and the others for each item. Add any that all items"
        " of a request share, such as the device."
    )
    yield from listing("export_config { request_fields:", events.request_fields, " }")


def _feature_keys(drafts: Sequence[Draft]) -> dict[tuple[str, str], str]:
    """Each feature's key, by column name and suffix.

    It is the two joined, changed where that would be taken for a channel's path or for another output.
    """
    weights = {SAMPLE_WEIGHT, *(f"{draft.name}_WEIGHT" for draft in drafts)}
    taken = weights | {draft.name for draft in drafts}
    keys = {}
    for draft in drafts:
        for ending in draft.features:
            key = draft.name.replace("/", "_") + ending
            while key in (weights if key == draft.name else taken):
                key += "_"
            keys[draft.name, ending] = key
            taken.add(key)
    return keys
