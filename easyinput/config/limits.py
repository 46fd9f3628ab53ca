"""The limit of each size in a config. tools/gen_config_docs writes these tables into docs/limits.md."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from easyinput.config.feature_kinds import holds_numbers
from easyinput.config.joined_fields import declared_fields
from easyinput.config.scalars import is_repeated
from easyinput.errors import ConfigError, ConfigPath
from easyinput.protos.dataset_pb2 import DatasetConfig
from easyinput.protos.feature_pb2 import FeatureConfig


class Limit(NamedTuple):
    """The highest value of some options, and what they count. With `most` None, they allocate nothing."""

    options: tuple[str, ...]
    most: int | None
    counts: str


BATCH_ROWS = Limit(("batch_size", "eval_batch_size", "n_data_batch_tfrecord"), 2**24, "rows")
LIST_LENGTH = Limit(
    ("sequence_length", "long_length", "short_length", "seq_len", "pad_sequence_length"),
    2**20,
    "steps that a list is padded to",
)

# Every whole number of a config has its entry. One under `block.option` goes before one under `option`.
OPTIONS = (
    BATCH_ROWS,
    Limit(("candidate_lists.size",), 2**24, "rows of a list"),
    Limit(("num_rows_per_batch", "ground_truth_batch_size"), 2**24, "rows of a packed block"),
    Limit(("num_devices",), 2**16, "packed blocks in a batch"),
    Limit(("raw_input_dim", "label_dim", "input_dim", "input_shape"), 2**20, "values of a vector"),
    LIST_LENGTH,
    Limit(("histories.last", "hold_out.last"), 2**20, "events of one key"),
    Limit(("num_sample", "num_eval_sample"), 2**24, "negatives that a batch shares"),
    Limit(("pointwise_sampler.num_sample",), 2**16, "negatives for each row"),
    Limit(("prefetch_size",), 2**14, "batches that wait in memory"),
    Limit(("num_parallel_calls",), 2**10, "threads"),
    Limit(("num_gpus_per_worker",), 2**8, "copies of the model"),
    Limit(("embedding_dim", "wide_output_dim", "mf_dim", "mlp_dim"), 2**16, "values of an embedding"),
    Limit(("hidden_units", "num_class", "num_filters"), 2**20, "units of a layer"),
    Limit(("num_expert",), 2**10, "experts"),
    Limit(("filter_sizes",), 2**10, "steps that a filter spans"),
    Limit(("max_expanded_fields",), 2**20, "names"),
    Limit(("max_expression_depth",), 2**13, "levels"),
    Limit(
        ("hash_bucket_size", "num_buckets", "cardinality", "num_items"),
        None,
        "ids, which take memory only as the rows of an embedding table",
    ),
    Limit(
        ("max_seq_len", "lookup_max_sel_elem_num", "num_hard_sample", "topk"),
        None,
        "the most items to keep of a list",
    ),
    Limit(("shuffle_buffer_size",), None, "rows to hold, which are never more than the input has"),
    Limit(("max_combinations",), None, "the largest cross to accept in a row"),
    Limit(("unnest.max_rows",), None, "the most rows to make of one record"),
    Limit(("max_row_bytes",), None, "the longest row to accept"),
    Limit(
        ("num_epochs", "num_steps", "num_examples", "keep_checkpoint_max", "exports_to_keep"),
        None,
        "how long to go on, and how many results to keep",
    ),
    Limit(
        (
            "save_checkpoints_steps",
            "save_checkpoints_secs",
            "save_summary_steps",
            "log_step_count_steps",
            "decay_steps",
            "max_check_steps",
            "steps_to_live",
        ),
        None,
        "intervals",
    ),
    Limit(("precision",), None, "decimal places, of which it takes up to 100"),
    Limit(("unknown_id", "seed", "filter_freq", "format_version", "migrated_from"), None, "no size"),
)


class Total(NamedTuple):
    """The highest value of a product or a sum of sizes."""

    what: str
    made_of: str
    most: int


ROW_VALUES = Total(
    "the values in a row",
    "each feature's and label's values, times the steps that it is padded to. Other lists count as one step",
    2**24,
)
BATCH_VALUES = Total(
    "the values in a batch",
    "those of a row, times the rows of a batch, of a candidate list or of its shared negatives. Under"
    " `dense_packing`, a block's rows times `seq_len` times `num_devices`",
    2**30,
)
BOUNDARIES = Total("the boundaries of all features", "`boundaries`, and `num_buckets` on numbers", 2**24)
COPIED_BYTES = Total(
    "the bytes that shared_names copies", "a feature's options, times its shared names", 2**28
)
TABLE_BYTES = Total("the bytes of a join's table", "its files, and again its fields in memory", 2**32)
TOTALS = (ROW_VALUES, BATCH_VALUES, BOUNDARIES, COPIED_BYTES, TABLE_BYTES)

_BY_OPTION = {option: limit for limit in OPTIONS for option in limit.options}
_DATA = ("data_config",)


class SizeLimitError(ConfigError):
    """An error that `ignore_size_limits` turns off."""


class _Size(NamedTuple):
    """A number, with the option that adds most to it."""

    amount: int
    at: ConfigPath


def refusal(problem: str, fix: str, at: ConfigPath = ()) -> SizeLimitError:
    return SizeLimitError(f"{problem}. {fix}, or set data_config.ignore_size_limits.", at)


def limit_of(block: str, option: str) -> Limit | None:
    return _BY_OPTION.get(f"{block}.{option}") or _BY_OPTION.get(option)


def check_options(message: Any, at: ConfigPath, data: DatasetConfig) -> None:
    """Refuses a size over its limit anywhere in a message, which lies at `at` in its config."""
    block = next((part for part in reversed(at) if isinstance(part, str)), "")
    for field, value in message.ListFields():
        limit = limit_of(block, field.name)
        if not field.message_type and not limit:
            continue
        for place, item in _items((*at, field.name), value, is_repeated(field)):
            if field.message_type:
                check_options(item, place, data)
            elif limit:
                check_size(limit, field.name, item, place, data)


def check_size(limit: Limit, name: str, size: int, at: ConfigPath, data: DatasetConfig) -> None:
    if limit.most and size > limit.most and not data.ignore_size_limits:
        raise refusal(f"{name} is {size:,}, over its limit of {limit.most:,}", "Lower it", at)


def check_total(total: Total, count: int, at: ConfigPath, data: DatasetConfig, fix: str = "") -> None:
    """Refuses a count over the total's limit. Without a `fix`, the option at `at` is the one to lower."""
    if count > total.most and not data.ignore_size_limits:
        option = next((part for part in reversed(at) if isinstance(part, str)), "")
        problem = f"{total.what} come to {count:,}, over the limit of {total.most:,}"
        raise refusal(problem, fix or f"Lower {option}", at)


def check_totals(data: DatasetConfig, features: Sequence[tuple[int, FeatureConfig]]) -> None:
    """Refuses sizes that are too large together. It takes the checked copies."""
    boundaries = _sum(list(_boundaries(features)))
    check_total(BOUNDARIES, boundaries.amount, boundaries.at, data)
    width = _sum(list(_widths(data, features)))
    check_total(ROW_VALUES, width.amount, width.at, data)
    if data.HasField("dense_packing"):
        width = _packed_width(data)
    for rows in _batch_rows(data):
        values = _product(rows, width)
        check_total(BATCH_VALUES, values.amount, values.at, data)


def _items(at: ConfigPath, value: Any, repeats: bool) -> list[tuple[ConfigPath, Any]]:
    return [((*at, index), item) for index, item in enumerate(value)] if repeats else [(at, value)]


def _largest(sizes: Sequence[_Size]) -> _Size:
    return max(sizes, key=lambda size: size.amount, default=_Size(0, ()))


def _sum(sizes: Sequence[_Size]) -> _Size:
    return _Size(sum(size.amount for size in sizes), _largest(sizes).at)


def _product(first: _Size, second: _Size) -> _Size:
    return _Size(first.amount * second.amount, _largest([first, second]).at)


def _option(block: Any, at: ConfigPath, name: str) -> _Size:
    return _Size(getattr(block, name), (*at, name))


def _boundaries(features: Sequence[tuple[int, FeatureConfig]]) -> Iterator[_Size]:
    for index, feature in features:
        if feature.boundaries:
            yield _Size(len(feature.boundaries), ("feature_configs", index, "boundaries"))
        elif holds_numbers(feature):
            yield _option(feature, ("feature_configs", index), "num_buckets")


def _widths(data: DatasetConfig, features: Sequence[tuple[int, FeatureConfig]]) -> Iterator[_Size]:
    """The values of each feature and label in a row. A list that is not padded counts as one step."""
    split_at = (*_DATA, "history_split")
    parts = [_option(data.history_split, split_at, name) for name in ("long_length", "short_length")]
    histories = {
        name
        for channel in data.channels
        if data.HasField("history_split") and channel.name.endswith("_history")
        for name in channel.feature_names
    }
    dims = {name: field.input_dim for name, field in declared_fields(data).items()}
    for index, feature in features:
        at = ("feature_configs", index)
        step = _option(feature, at, "raw_input_dim")
        if feature.feature_name in histories:
            yield _product(step, _sum(parts))
        elif feature.sequence_length:
            yield _product(step, _option(feature, at, "sequence_length"))
        elif feature.feature_type == FeatureConfig.PassThroughFeature:
            yield _Size(dims.get(feature.input_names[0], 1), (*_DATA, "input_fields", "input_dim"))
        else:
            yield step
    for index, dim in enumerate(data.label_dim):
        yield _Size(dim, (*_DATA, "label_dim", index))


def _packed_width(data: DatasetConfig) -> _Size:
    """The values that a packed batch has for each dense row of one block."""
    at = (*_DATA, "dense_packing")
    devices = _Size(data.dense_packing.num_devices or 1, (*at, "num_devices"))
    return _product(_option(data.dense_packing, at, "seq_len"), devices)


def _batch_rows(data: DatasetConfig) -> Iterator[_Size]:
    """Each number of rows that a batch, or a part of one, can have."""
    yield _option(data, _DATA, "batch_size")
    yield _option(data, _DATA, "eval_batch_size")
    yield _option(data.candidate_lists, (*_DATA, "candidate_lists"), "size")
    for name in ("ground_truth_batch_size", "num_rows_per_batch"):
        yield _option(data.dense_packing, (*_DATA, "dense_packing"), name)
    sampler = data.WhichOneof("sampler")
    if sampler and hasattr(getattr(data, sampler), "num_eval_sample"):
        for name in ("num_sample", "num_eval_sample"):
            yield _option(getattr(data, sampler), (*_DATA, sampler), name)
