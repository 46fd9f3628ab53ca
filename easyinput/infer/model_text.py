"""The model of a first config, with its optimizer and its metrics."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from easyinput.infer.column import block
from easyinput.infer.events.log import Events
from easyinput.infer.lines import comment, listing, nested
from easyinput.infer.outline import Outline
from easyinput.infer.quoting import quoted

_ROWS_TO_LEARN_AN_ID = 4
_TOP = 10
# In a catalogue that is hardly longer than the top, every model would find everything.
_ITEMS_FOR_EACH_PLACE = 4


def embedding_dim(outline: Outline) -> int:
    """Two towers know an item by its embedding alone, so it must be wider."""
    return 8 if outline.targets else 64


def model_config(outline: Outline, keys: Mapping[tuple[str, str], str]) -> Iterator[str]:
    """`keys` has each feature's key, by the name of its draft and its suffix."""
    if outline.events and not outline.targets:
        yield "# Two towers to start from. A feature that you add goes in the user's group or the item's."
        yield from nested("model_config", _two_towers(outline.events, keys))
    else:
        yield "# A small model to start from. A feature that you add or remove goes in both groups."
        yield from nested("model_config", _deepfm(outline, list(keys.values())))


def train_config(outline: Outline) -> Iterator[str]:
    has_rare_ids = _ROWS_TO_LEARN_AN_ID * sum(draft.ids for draft in outline.sources) > outline.rows
    start = 0.1 if has_rare_ids else 0.001
    adagrad = [
        "learning_rate { constant_learning_rate { learning_rate: 0.05 } }",
        "# Lower learns faster. Higher keeps rare ids from being learnt by heart.",
        f"initial_accumulator_value: {start if outline.targets else 1e-5}",
    ]
    yield from nested("train_config", nested("optimizer_config", nested("adagrad_optimizer", adagrad)))


def eval_config(outline: Outline, paths: Mapping[str, str]) -> Iterator[str]:
    events = outline.events
    if events and not outline.targets:
        yield from nested("eval_config", _full_recall(events, paths))
        return
    metrics = [f"{metric} {{}}" for metric in outline.targets[0].metrics]
    if events and metrics == ["auc {}"]:
        yield "# gauc is the mean AUC among one user's rows, which is what a ranking for that user needs."
        metrics.append(block("gauc", {"uid_field": quoted(events.user.name)}))
    yield f"eval_config {{ {' '.join(f'metrics_set {{ {metric} }}' for metric in metrics)} }}"


def _deepfm(outline: Outline, keys: Sequence[str]) -> Iterator[str]:
    yield 'model_class: "DeepFM"'
    yield from _group("wide", keys)
    yield from _group("deep", keys)
    yield "deepfm { dnn { hidden_units: [64, 32] use_bn: false } }"
    yield "embedding_regularization: 1e-4"
    yield from (f"{name}: {value}" for name, value in outline.model_options.items())


def _two_towers(events: Events, keys: Mapping[tuple[str, str], str]) -> Iterator[str]:
    yield 'model_class: "DSSM"'
    yield "# A user is known by the history, and not by an id, so that new users are ranked for as well."
    of_user = {name for name, _ in keys} - {*events.of_item, events.user.name}
    yield from _group("user", [key for (name, _), key in keys.items() if name in of_user])
    yield from _group("item", [key for (name, _), key in keys.items() if name in events.of_item])
    towers = []
    for side, draft in (("user", events.user), ("item", events.item)):
        own_id = {"id": quoted(keys[draft.name, ""])} if draft.features else {}
        towers.append(block(f"{side}_tower", own_id | {"dnn": "{ hidden_units: 64 }"}))
    yield from nested("dssm", [*towers, "temperature: 0.1"])
    yield "loss_type: SOFTMAX_CROSS_ENTROPY"


def _full_recall(events: Events, paths: Mapping[str, str]) -> Iterator[str]:
    top = min(max(events.item.ids // _ITEMS_FOR_EACH_PLACE, 1), _TOP)
    log = dict.fromkeys([paths["train_input_path"], paths["eval_input_path"]])
    yield from comment(
        f"full_recall@{top} is the share of held-out events whose item is among the first {top} of all the"
        " log's items."
    )
    yield f"catalogue_path: {quoted(','.join(log))}"
    yield f"user_id_field: {quoted(events.user.name)}"
    yield f"item_id_field: {quoted(events.item.name)}"
    yield f"metrics_set {{ recall_at_topk {{ topk: {top} }} }}"


def _group(name: str, keys: Sequence[str]) -> list[str]:
    return listing(f'feature_groups {{ group_name: "{name}" feature_names:', keys, " }")
