"""Writing a SavedModel that holds the features, and perhaps a model."""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import tensorflow as tf

from easyinput.config import config_text
from easyinput.config.exported import CONFIG_ASSET, EARLIER_ENTRIES, EXPORT_VERSION, SAVED_MODEL, Manifest
from easyinput.config.secrets import mask_secrets
from easyinput.drift.figures import Figures
from easyinput.drift.training_figures import write_training_figures
from easyinput.errors import ConfigError, DataError, system_reason
from easyinput.features.base import Tensors
from easyinput.protos.pipeline_pb2 import PipelineConfig
from easyinput.reading.decoder import Decoder
from easyinput.schema import Schema
from easyinput.serving.dependencies import partial_outputs
from easyinput.serving.entry_points import EntryPoint, EntryPoints
from easyinput.serving.feature_subsets import fields_behind, with_features
from easyinput.serving.inputs import renamed_inputs, served_fields
from easyinput.serving.loaded import (
    DEFAULT_SIGNATURE,
    EXAMPLES_SIGNATURE,
    FEATURES_BEHIND,
    RANK_SIGNATURE,
    LoadedExport,
    at_own_time,
    by_split_lists,
)
from easyinput.serving.models import Scorer
from easyinput.serving.outputs import dense_parts
from easyinput.serving.request_example import default_cells, request_json, row_of_defaults
from easyinput.serving.requests import ExampleRequests, Requests, default_requests
from easyinput.serving.vocabularies import VocabularyVariables
from easyinput.serving.warmup import write_warmup
from easyinput.storage.outputs import output_path, refuse_if_in_use
from easyinput.storage.ranges import download
from easyinput.storage.schemes import store_of
from easyinput.storage.urls import is_url, shown

REQUEST_ASSET = "assets/request.json"

_v1 = tf.compat.v1
_log = logging.getLogger("easyinput")


def export(
    directory: str | os.PathLike[str],
    config: PipelineConfig,
    schema: Schema,
    scorer_for: Callable[[Tensors], Scorer] | None = None,
    pad: Callable[[Tensors], Tensors] = dict,
    verify: Callable[[Path, LoadedExport, Scorer | None], None] | None = None,
    figures: Figures | None = None,
) -> None:
    """Writes the export. Only a v1 graph keeps tensor names such as `input_3:0`, which clients rely on.

    `scorer_for` gives the model, traced for a request's features. Without one, the scoring signatures give
    what `pad` makes of the features. `verify` sees the export before it is put in place. `figures` are
    those of the training rows.
    """
    refuse_if_in_use(directory, "an export")
    if not schema.features:
        raise ConfigError(
            "there is nothing to export, since the config has no features. Add feature_configs."
        )
    graph = tf.Graph()
    vocabularies = VocabularyVariables()
    with graph.as_default():
        entry_points = EntryPoints(config, schema, vocabularies.backend)
    scorer = scorer_for(entry_points.by_name[DEFAULT_SIGNATURE].features) if scorer_for else None
    if scorer:
        scorer.require_finite_weights()
        with graph.as_default():
            entry_points.add_towers(scorer.towers)
        for entry in entry_points.by_name.values():
            scorer.trace(entry.features, entry.tower)
    with (
        _explaining_write_errors(directory),
        output_path(directory, last=SAVED_MODEL) as folder,
        tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch,
    ):
        if scorer:
            scorer.save(scratch)
        with graph.as_default(), _v1.Session() as session:
            # The loaded object owns the variables, so it must outlive the saving.
            model = tf.saved_model.load(scratch) if scorer else None

            def score(entry: EntryPoint) -> Tensors:
                return scorer.in_graph(model, entry.features, entry.tower) if scorer else pad(entry.features)

            signatures = _signatures(entry_points.by_name, score)
            split_lists = _take_split_lists(signatures)
            vocabularies.initialize(session)
            saver = vocabularies.saver_apart()
            _write(session, folder, signatures)
            earlier_entries = _write_earlier_entries(session, folder, saver) if saver else {}
        manifest = _manifest(config, schema, split_lists, entry_points.tower_features, scorer)
        replace(manifest, earlier_entries=earlier_entries).write(folder)
        _add_config(folder, config)
        if figures:
            write_training_figures(folder, figures)
        loaded = LoadedExport(folder)
        if verify:
            verify(folder, loaded, scorer)
        if scorer:
            _warn_if_unbatchable(signatures[DEFAULT_SIGNATURE])
        _add_requests(folder, config, schema, loaded)
        _add_asset_files(folder, config)


def _signatures(
    entry_points: Mapping[str, EntryPoint], score: Callable[[EntryPoint], Tensors]
) -> dict[str, Any]:
    signatures = {}
    for name, entry in entry_points.items():
        signatures[name] = _signature(entry.inputs, dense_parts(score(entry)))
        if name in FEATURES_BEHIND:
            signatures[FEATURES_BEHIND[name]] = _signature(entry.inputs, dense_parts(entry.features))
    return signatures


def _take_split_lists(signatures: dict[str, Any]) -> dict[str, Any]:
    """Takes those out of the signatures, and gives their tensors as the manifest has them."""
    tensors = {}
    for name in [*signatures, *map(at_own_time, signatures)]:
        if split_lists := signatures.pop(by_split_lists(name), None):
            tensors[name] = {
                side: {key: info.name for key, info in sorted(getattr(split_lists, side).items())}
                for side in ("inputs", "outputs")
            }
    return tensors


def _manifest(
    config: PipelineConfig,
    schema: Schema,
    split_lists: dict[str, Any],
    towers: dict[str, list[str]],
    scorer: Scorer | None,
) -> Manifest:
    partial = partial_outputs(schema, scorer.keys_read) if scorer else {}
    cells = default_cells(schema) if partial else {}
    return Manifest(
        EXPORT_VERSION,
        renamed_inputs(field.name for field in served_fields(schema, config.export_config)),
        drops_leading_padding=True,
        split_lists=split_lists,
        tower_features=towers,
        output_features=partial,
        stand_ins={name: cell.decode("latin-1") for name, cell in cells.items()},
    )


@contextlib.contextmanager
def _explaining_write_errors(directory: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (OSError, tf.errors.OpError) as error:
        raise DataError(
            f"{shown(directory)}: the export cannot be written: {system_reason(error)}."
            " Nothing of it is left."
        ) from None


def _signature(inputs: Mapping[str, tf.Tensor], outputs: Mapping[str, tf.Tensor]) -> Any:
    def described(tensor: tf.Tensor) -> Any:
        shape = tensor.shape.as_proto()
        return _v1.TensorInfo(name=tensor.name, dtype=tensor.dtype.as_datatype_enum, tensor_shape=shape)

    # `predict_signature_def` would do the same, with a warning about TensorFlow 1 that users cannot act on.
    return _v1.saved_model.build_signature_def(
        {key: described(tensor) for key, tensor in inputs.items()},
        {key: described(tf.identity(tensor)) for key, tensor in outputs.items()},
        tf.saved_model.PREDICT_METHOD_NAME,
    )


def _write(session: Any, folder: Path, signatures: Mapping[str, Any]) -> None:
    variables = {f"variable_{index}": variable for index, variable in enumerate(_v1.global_variables())}
    builder = _v1.saved_model.Builder(str(folder))
    builder.add_meta_graph_and_variables(
        session,
        [tf.saved_model.SERVING],
        signatures,
        assets_collection=_v1.get_collection(_v1.GraphKeys.ASSET_FILEPATHS),
        main_op=_v1.tables_initializer(),
        clear_devices=True,
        # Attributes that a newer TensorFlow added would keep an older server from loading the graph.
        strip_default_attrs=True,
        saver=_v1.train.Saver(variables, sharded=True, allow_empty=True),
    )
    builder.save()


def _write_earlier_entries(session: Any, folder: Path, saver: Any) -> dict[str, str]:
    """Gives what the manifest needs to load them."""
    path = folder / EARLIER_ENTRIES
    path.parent.mkdir(exist_ok=True)
    saver.save(session, str(path), write_meta_graph=False, write_state=False)
    return {"restore": saver.saver_def.restore_op_name, "path": saver.saver_def.filename_tensor_name}


def _warn_if_unbatchable(signature: Any) -> None:
    for key, info in sorted(signature.outputs.items()):
        shape = tf.TensorShape(info.tensor_shape)
        is_whole = shape.rank == 0 or (shape.rank and shape[0] is not None)
        if is_whole or key.endswith("/row_splits"):
            _log.warning(
                'the output "%s" does not have one row for each row of a request, so a server cannot batch'
                " this export. For that, return only dense tensors of the shape [rows, ...].",
                key,
            )
            return


def _add_config(folder: Path, config: PipelineConfig) -> None:
    (folder / CONFIG_ASSET).parent.mkdir(exist_ok=True)
    # An export is handed to others, who have no need of the passwords and signatures in its URLs.
    public = PipelineConfig()
    public.CopyFrom(config)
    mask_secrets(public)
    (folder / CONFIG_ASSET).write_text(config_text(public), encoding="utf-8")


def _add_requests(folder: Path, config: PipelineConfig, schema: Schema, loaded: LoadedExport) -> None:
    """The example requests and the warm-up, all of one row of defaults. That row suits `rank` too."""
    options = config.export_config
    forms = {
        DEFAULT_SIGNATURE: default_requests(schema, options, loaded.manifest, config.data_config.separator),
        EXAMPLES_SIGNATURE: ExampleRequests(schema, options, loaded.manifest),
    }
    if options.request_fields:
        forms[RANK_SIGNATURE] = Requests(schema, options, loaded.manifest)
    for tower, names in loaded.manifest.tower_features.items():
        forms[tower] = Requests(schema, options, loaded.manifest, fields_behind(with_features(schema, names)))
    row = row_of_defaults(schema)
    requests = {name: form.of(Decoder(form.plan)(row).block) for name, form in forms.items()}
    for name in forms.keys() - {EXAMPLES_SIGNATURE}:
        path = REQUEST_ASSET if name == DEFAULT_SIGNATURE else f"assets/request_{name}.json"
        (folder / path).write_text(
            request_json(name, requests[name], forms[name].list_keys()), encoding="utf-8"
        )
    write_warmup(folder, loaded, requests)


def _add_asset_files(folder: Path, config: PipelineConfig) -> None:
    assets = (folder / CONFIG_ASSET).parent
    for index, path in enumerate(config.export_config.asset_files):
        target = assets / os.path.basename(shown(path))
        at = ("export_config", "asset_files", index)
        stored = store_of(path).look_up(path) if is_url(path) else None
        if not stored and not os.path.isfile(path):
            raise ConfigError(f'asset_files: there is no file "{shown(path)}". Check the path.', at)
        if target.exists():
            raise ConfigError(f'asset_files: the export has a "{target.name}" already. Rename the file.', at)
        if stored:
            download(stored, target)
        else:
            shutil.copyfile(path, target)
