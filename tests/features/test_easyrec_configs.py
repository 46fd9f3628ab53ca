"""EasyRec's own sample configs. Set EASYINPUT_ALL_CONFIGS=1 to build the graph of each, not of a sample."""

import os

import pytest
import tensorflow as tf

import easyinput
from easyinput.serving.placeholders import default_placeholders


@pytest.fixture(scope="module")
def pipelines(shared_data):
    """One for each distinct input side. The models are not at issue here."""
    easyinput.register_function("remap_lbl", tf.identity)
    found, refusals = {}, []
    for path in sorted((shared_data / "easyrec-configs").glob("*.config")):
        try:
            pipe = easyinput.Pipeline.from_file(path)
        except easyinput.ConfigError as error:
            refusals.append(str(error))
        else:
            parts = [pipe.config.data_config, pipe.config.export_config, *pipe.config.feature_configs]
            found.setdefault(tuple(part.SerializeToString() for part in parts), (path.name, pipe))
    assert len(refusals) == 4
    assert all("is not supported: easyinput does not read" in refusal for refusal in refusals)
    return dict(found.values())


def test_every_feature_has_a_spec(pipelines):
    for name, pipe in pipelines.items():
        keys = {f.feature_name or f.input_names[0] for _, f in pipe.schema.feature_configs}
        assert keys and keys <= pipe.specs.keys(), name
        assert list(pipe.label_specs) == list(pipe.config.data_config.label_fields), name


def test_the_serving_graph_gives_what_the_specs_promise(pipelines):
    step = 1 if os.environ.get("EASYINPUT_ALL_CONFIGS") else 10
    for name, pipe in list(pipelines.items())[::step]:
        with tf.Graph().as_default():
            inputs, features = default_placeholders(pipe.schema, pipe.config.export_config, True, ",")
        assert inputs, name
        assert features.keys() == pipe.specs.keys(), name
