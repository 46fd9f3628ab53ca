"""Every way in, for every kind of feature."""

import csv
import functools
import os
import re

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from easyinput import Pipeline
from easyinput.cli import main
from easyinput.config.exported import exported_config
from easyinput.serving import parity
from easyinput.serving.loaded import LoadedExport, RefusedRequestError
from tests import support
from tests.decode import test_decoders_agree as generated
from tests.features import every_kind

FORMS = {"fields": "", "lists": "auto_multi_value: true", "lines": "multi_placeholder: false"}
# Each config takes seconds. Raise this for a longer search.
CONFIGS_PER_FORM = int(os.environ.get("PARITY_CONFIGS", "1"))


def compared(config, export, loaded=None):
    pipe = Pipeline(config)
    return parity.compare(pipe.schema, functools.partial(pipe.reader, "predict"), export, 1000, loaded)


# Between them these two take every field both joined and already split.
@pytest.fixture(scope="module", params=["lists", "lines"])
def every_kind_export(request, tmp_path_factory):
    folder, top = tmp_path_factory.mktemp("kinds"), f"export_config {{ {FORMS[request.param]} }}"
    support.pipeline(folder, every_kind.FIELDS, every_kind.FEATURES, every_kind.CSV, top=top).export(
        folder / "out"
    )
    return folder / "out", LoadedExport(folder / "out")


def test_every_kind_is_served_as_it_is_trained(every_kind_export):
    export, loaded = every_kind_export
    report = compared(exported_config(export).config, export, loaded)
    assert (report.rows, report.features, report.differences, report.losses) == (2, 21, {}, {})


def test_native_lists_reach_the_export_whole(every_kind_export, tmp_path):
    export, loaded = every_kind_export
    path = support.write_file(tmp_path / "rows", {"examples": every_kind.EXAMPLES})
    overrides = {"eval_input_path": str(path), "data_config.input_type": "TFRecordInput"}
    report = compared(exported_config(export, overrides).config, export, loaded)
    assert (report.rows, report.differences, report.losses) == (2, {}, {})


@pytest.mark.parametrize("signature", ["features", "example_features"])
def test_an_empty_batch_gives_an_empty_answer(every_kind_export, signature):
    _, loaded = every_kind_export
    inputs = loaded.signatures[signature].inputs
    outputs = loaded.run(
        {key: np.zeros([0] * len(info.tensor_shape.dim)) for key, info in inputs.items()}, signature
    )
    assert len(outputs) == 21
    for column in outputs.values():
        assert len(column.values) == 0
        assert all(splits.tolist() == [0] for splits in column.splits)


@pytest.fixture(scope="module")
def small_export(tmp_path_factory):
    folder, features = tmp_path_factory.mktemp("small"), ["Id(n)", "Id(m)", "Raw(price)", "Sequence(seen)"]
    support.pipeline(folder, "n:INT32 m:INT32=5 price:STRING seen:INT64", features).export(folder / "out")
    return LoadedExport(folder / "out")


GOOD = {"n": [1, 2], "m": [3, 4], "price": ["1.5", " 2e1 "], "seen": [[7, 8], [9, -1]]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"price": ["1", "12 €"]}, 'field "price": "12 €" is not a number'),
        ({"price": ["1", "1e300"]}, 'field "price": 1.* gives no finite float32'),
        ({"price": ["1"]}, 'field "price": has 1 rows, unlike "n"'),
    ],
)
def test_a_bad_request_fails_alone_and_names_the_field(small_export, change, message):
    with pytest.raises(RefusedRequestError, match=f"^{message}"):
        small_export.run(GOOD | change)
    outputs = small_export.run(GOOD)
    assert (outputs["price"].values.tolist(), outputs["seen"].values.tolist()) == ([1.5, 20], [7, 8, 9])


@pytest.mark.parametrize(
    ("example", "message"),
    [
        ({"m": [1, 2]}, 'field "m": has 2 values where one is due'),
        ({"n": 2**31}, 'field "n": "2147483648" is not a number that int32 can hold'),
        ({"price": 1.5}, "price.*Data types don't match"),
        ({"seen": (1, 2)}, 'field "seen": is a feature list'),
    ],
)
def test_a_bad_example_fails_alone_and_names_the_field(small_export, example, message):
    with pytest.raises(RefusedRequestError, match=message):
        small_export.run({"examples": [support.example({"n": 1} | example)]}, "serve_examples")
    examples = [support.example({"n": 0}), support.example({"n": 2, "m": 0})]
    outputs = small_export.run({"examples": examples}, "serve_examples")
    assert (outputs["n"].values.tolist(), outputs["m"].values.tolist()) == ([0, 2], [5, 0])


def leaves(value):
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, list) else [value]


def check_predictions(pipe, folder):
    """`predict` takes the rows that training takes, and gives their numbers."""
    paths = [
        f"--saved_model_dir={folder}/export",
        f"--input_path={folder}/rows",
        f"--output_path={folder}/out",
    ]
    assert main(["predict", *paths]) == 0
    with (folder / "out").open(newline="", errors="replace") as file:
        rows = list(csv.DictReader(file))
    assert not [row for row in rows if row["skipped"] == "list cannot be sent"]
    scored = [row for row in rows if not row["skipped"]]
    for key, trained in support.read(pipe, "predict", encoded=True).items():
        assert len(scored) == len(trained)
        if not any(isinstance(leaf, str) for leaf in leaves(trained)):
            predicted = [float(item) for row in scored for item in re.findall("[^|;]+", row[key])]
            np.testing.assert_allclose(predicted, leaves(trained), rtol=1e-6, atol=1e-37, err_msg=key)


@pytest.mark.one_release
@pytest.mark.parametrize("form", [pytest.param(f, marks=[pytest.mark.slow] * (f != "lists")) for f in FORMS])
def test_generated_configs_and_rows_show_no_difference(tmp_path_factory, form):
    files = {
        "CSVInput": (generated._csv, None),
        "TFRecordInput": (generated._tfrecord, generated.NATURAL),
        "ParquetInput": (generated._parquet, generated.NATURAL),
    }

    # Shrinking would take minutes, and a failure names its feature and row anyway.
    @settings(max_examples=CONFIGS_PER_FORM, phases=[Phase.generate])
    @given(st.randoms(use_true_random=True), generated.ODD_TEXTS)
    def check(draw, odd_texts):
        draw.seed(f"{form} {draw.random()}")
        folder, input_type = tmp_path_factory.mktemp("generated"), draw.choice(list(files))
        write, stored = files[input_type]
        rows = generated.Rows(draw, odd_texts, stored)
        data = support.write_file(folder / "rows", write([rows.row() for _ in range(150)], draw))
        # A field cannot be sent already split in two ways, so each is the first input of one feature.
        by_field = {
            re.search(r"\((\w+)", feature)[1]: feature for feature in draw.sample(generated.FEATURES, 7)
        }
        features = [f'{feature} feature_name: "f{at}"' for at, feature in enumerate(by_field.values())]
        leniency = draw.choice(["", generated.LENIENT])
        options = f'input_type: {input_type} separator: "," ignore_error: true {leniency}'
        top = f"export_config {{ {FORMS[form]} filter_inputs: {draw.choice(['true', 'false'])} }}"
        text = support.config_text(" ".join(generated.FIELDS), features, options, top, data)
        text = text.replace('"fixed" input_type', '"fixed" input_dim: 2 input_type')
        pipe = Pipeline.from_file(support.write_file(folder / "pipeline.config", text))
        pipe.export(folder / "export")
        report = compared(pipe.config, folder / "export")
        assert not report.differences, str(report)
        assert report.rows > 50
        check_predictions(pipe, folder)
        if input_type == "CSVInput" and form == "lines":
            assert all(loss.signature != "features" for loss in report.losses.values())

    check()
