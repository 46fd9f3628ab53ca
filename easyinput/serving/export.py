"""Writing a SavedModel that holds the features, and perhaps a model."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from easyinput.atomic import atomic_path
from easyinput.config import config_text
from easyinput.config.exported import CONFIG_ASSET
from easyinput.errors import ConfigError, DataError
from easyinput.features.base import Tensors
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.serving.placeholders import Served

_v1 = tf.compat.v1


def export(
    directory: str | os.PathLike[str],
    config: PipelineConfig,
    serve: Callable[[], Served],
    model: Any = None,
    arrange: Callable[[Tensors], Any] = dict,
) -> None:
    """`serve` builds the placeholders and features in the current graph; `arrange` shapes them for the model.

    Only a v1 graph keeps tensor names such as `input_3:0`, which clients of TensorFlow Serving rely on.
    """
    if os.path.lexists(directory) and (not os.path.isdir(directory) or os.listdir(directory)):
        raise ConfigError(
            f"{directory} is in use, and an export replaces nothing. Choose a new or empty folder."
        )
    try:
        with (
            atomic_path(directory) as folder,
            tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch,
        ):
            graph = tf.Graph()
            with graph.as_default():
                inputs, features = serve()
            if model is not None:
                _save_traced(model, arrange, features, scratch)
            with graph.as_default(), _v1.Session() as session:
                # The loaded object owns the variables, so it must outlive the saving.
                loaded = None if model is None else tf.saved_model.load(scratch)
                outputs = _dense_parts(features) if loaded is None else loaded.score(_components(features))
                _write(session, folder, inputs, outputs)
            _add_assets(folder, config)
    except (OSError, tf.errors.ResourceExhaustedError) as error:
        reason = getattr(error, "strerror", None) or getattr(error, "message", error)
        raise DataError(f"{directory}: the export cannot be written: {reason}") from None


def _components(features: Tensors) -> list[tf.Tensor]:
    return tf.nest.flatten(features, expand_composites=True)


def _save_traced(model: Any, arrange: Callable[[Tensors], Any], features: Tensors, folder: str) -> None:
    """An eager model cannot be called in a v1 graph, but its SavedModel can be loaded into one."""
    specs = tf.nest.map_structure(tf.type_spec_from_value, features)

    def score(tensors: list[tf.Tensor]) -> dict[str, tf.Tensor]:
        outputs = model(arrange(tf.nest.pack_sequence_as(specs, tensors, expand_composites=True)))
        return dict(outputs) if isinstance(outputs, Mapping) else {"output": outputs}

    holder = tf.Module()
    holder.score = tf.function(score, [[tf.TensorSpec(t.shape, t.dtype) for t in _components(features)]])
    traced = holder.score.get_concrete_function()
    # The variables that scoring reads, without an optimizer's. The model itself may also hold tables.
    holder.weights = list(traced.variables)
    if len(traced.captured_inputs) > len(traced.variables):
        holder.model = model
    tf.saved_model.save(holder, folder, signatures={})


def _dense_parts(features: Tensors) -> dict[str, tf.Tensor]:
    """Clients outside Python know no ragged tensors, so a list comes as its values and its row splits."""
    outputs = {}
    for key, tensor in features.items():
        if isinstance(tensor, tf.RaggedTensor):
            outputs[f"{key}/values"] = tensor.flat_values
            for level, splits in enumerate(tensor.nested_row_splits):
                outputs[f"{key}/row_splits{f'_{level}' if level else ''}"] = splits
        else:
            outputs[key] = tensor
    return outputs


def _signature(inputs: Mapping[str, tf.Tensor], outputs: Mapping[str, tf.Tensor]) -> Any:
    return _v1.saved_model.predict_signature_def(
        dict(inputs), {key: tf.identity(t) for key, t in outputs.items()}
    )


def _write(
    session: Any, folder: Path, inputs: Mapping[str, tf.Tensor], outputs: Mapping[str, tf.Tensor]
) -> None:
    session.run(_v1.global_variables_initializer())
    variables = {f"variable_{index}": variable for index, variable in enumerate(_v1.global_variables())}
    builder = _v1.saved_model.Builder(str(folder))
    builder.add_meta_graph_and_variables(
        session,
        [tf.saved_model.SERVING],
        {tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY: _signature(inputs, outputs)},
        assets_collection=_v1.get_collection(_v1.GraphKeys.ASSET_FILEPATHS),
        main_op=_v1.tables_initializer(),
        clear_devices=True,
        # Attributes that a newer TensorFlow added would keep an older server from loading the graph.
        strip_default_attrs=True,
        saver=_v1.train.Saver(variables, sharded=True, allow_empty=True),
    )
    builder.save()


def _add_assets(folder: Path, config: PipelineConfig) -> None:
    assets = (folder / CONFIG_ASSET).parent
    assets.mkdir(exist_ok=True)
    (folder / CONFIG_ASSET).write_text(config_text(config), encoding="utf-8")
    for index, path in enumerate(config.export_config.asset_files):
        target, at = assets / os.path.basename(path), ("export_config", "asset_files", index)
        if not os.path.isfile(path):
            raise ConfigError(f'asset_files: there is no file "{path}". Check the path.', at)
        if target.exists():
            raise ConfigError(f'asset_files: the export has a "{target.name}" already. Rename the file.', at)
        shutil.copyfile(path, target)
