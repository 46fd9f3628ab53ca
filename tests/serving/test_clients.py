"""Exports of the reference models, as their clients load and call them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from easyinput.models.base import find_model_class
from easyinput.serving.loaded import LoadedExport
from tests import support

HERE = Path(__file__).parent
FIELDS = "y:INT32 user:STRING item:STRING=none price:STRING seen:STRING"
FEATURES = [
    "Id(user) hash_bucket_size: 50 embedding_dim: 4",
    'Id(item) vocab_list: ["none", "pen", "ink"] embedding_dim: 4',
    "Raw(price) boundaries: [1, 3] embedding_dim: 4",
    "Sequence(seen) hash_bucket_size: 50 embedding_dim: 4",
]
REQUEST = {"user": ["al", "bo"], "item": ["pen", ""], "price": ["2.5", "1e3"], "seen": ["pen|ink", ""]}
ROWS = [dict(zip(REQUEST, cells, strict=True)) for cells in zip(*REQUEST.values(), strict=True)]
DNN = "dnn { hidden_units: [4, 2] }"
WIDE_AND_DEEP = {"wide": ["user", "item"], "deep": ["user", "item", "price", "seen"]}
TWO_SIDES = {"user": ["user"], "item": ["item"]}
MODELS = {
    "DeepFM": (WIDE_AND_DEEP, f"deepfm {{ {DNN} }}"),
    "WideAndDeep": (WIDE_AND_DEEP, f"wide_and_deep {{ {DNN} }}"),
    "MultiTower": (WIDE_AND_DEEP, f'multi_tower {{ towers {{ input: "deep" {DNN} }} }}'),
    "MultiTowerDIN": (
        TWO_SIDES,
        'seq_att_groups { group_name: "din" seq_att_map { key: "item" hist_seq: "seen" } }'
        f' multi_tower {{ towers {{ input: "user" {DNN} }} din_towers {{ input: "din" {DNN} }} }}',
    ),
    "DSSM": (TWO_SIDES, f"dssm {{ user_tower {{ {DNN} }} item_tower {{ {DNN} }} }}"),
    "NeuMF": (TWO_SIDES, f"neumf {{ mf_dim: 2 mlp_dim: 2 {DNN} }}"),
}


def exported(folder, name, form=""):
    """The export of a model with random weights, and the probabilities that it gives on the training path."""
    groups, options = MODELS[name]
    for group, keys in groups.items():
        options += f' feature_groups {{ group_name: "{group}" feature_names: {keys} }}'
    top = f'model_config {{ model_class: "{name}" {options} }} export_config {{ {form} }}'
    pipe = support.pipeline(
        folder, FIELDS, FEATURES, "".join(f"1,{','.join(row.values())}\n" for row in ROWS), top=top
    )
    model, random = (
        find_model_class(pipe.config)(pipe.config, pipe.specs, pipe.label_specs),
        np.random.default_rng(0),
    )
    for variable in model.trainable_variables:
        variable.assign(random.normal(0.2, 0.5, variable.shape))
    pipe.export(folder / "export", model)
    probs = model(next(iter(pipe.dataset("predict"))))["probs"].numpy()
    assert abs(probs[0] - probs[1]) > 1e-4
    return folder / "export", probs


@pytest.fixture(scope="module")
def deepfm(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("clients"), "DeepFM")


FORMS = {
    "": REQUEST,
    "auto_multi_value: true": REQUEST | {"seen": [["pen", "ink"], ["", ""]]},
    "multi_placeholder: false": {"features": [",".join(row.values()) for row in ROWS]},
}


# Other tests export and score these models too.
SLOW = {"DeepFM", "MultiTower", "DSSM"}


# A model sees only the features, so each tries one of the forms.
@pytest.mark.parametrize(
    ("name", "form"),
    [
        pytest.param(name, form, marks=[pytest.mark.slow] * (name in SLOW))
        for name, form in zip(MODELS, [*FORMS][::-1] * 2, strict=True)
    ],
)
def test_each_model_scores_requests_and_examples_as_it_does_in_training(tmp_path, name, form):
    export, probs = exported(tmp_path, name, form)
    loaded, examples = LoadedExport(export), {"examples": [*map(support.example, ROWS)]}
    for signature, request in {"serving_default": FORMS[form], "serve_examples": examples}.items():
        np.testing.assert_allclose(loaded.run(request, signature)["probs"].values, probs, rtol=1e-5)
        nothing = {key: np.array(rows, object)[:0] for key, rows in request.items()}
        assert loaded.run(nothing, signature)["probs"].values.shape == (0,)


def test_tensorflows_loaders_need_no_easyinput(deepfm, tmp_path):
    export, probs = deepfm
    subprocess.run([sys.executable, HERE / "score.py", export, json.dumps(REQUEST), tmp_path], check=True)
    for name in ("v2", "v1", "probs"):
        np.testing.assert_allclose(np.load(tmp_path / f"{name}.npy"), probs, rtol=1e-5)


@pytest.mark.skipif(not shutil.which("gcc"), reason="there is no C compiler")
def test_a_c_program_gets_the_same_scores(deepfm, tmp_path):
    (export, probs), wheel, program = deepfm, Path(tf.__file__).parent, tmp_path / "score"
    libraries = ["-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2", f"-Wl,-rpath,{wheel}"]
    # The default linker takes half a minute over libraries of this size.
    libraries += ["-fuse-ld=gold"] * bool(shutil.which("ld.gold"))
    subprocess.run(
        ["gcc", HERE / "score.c", "-o", program, f"-I{wheel}/include", f"-L{wheel}", *libraries], check=True
    )
    signature = LoadedExport(export).signatures["serving_default"]
    inputs = [word for key, cells in REQUEST.items() for word in (signature.inputs[key].name, *cells)]
    command = [program, export, signature.outputs["probs"].name, str(len(ROWS)), *inputs]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, env={}).stdout
    np.testing.assert_allclose([*map(float, printed.split())], probs, rtol=1e-5)
