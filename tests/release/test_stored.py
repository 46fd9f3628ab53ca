"""What the first release stored opens, and keeps its meaning."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import easyinput
from easyinput.cli import main
from tests.support import flatten, read
from tests.training.clusters import command, stop_forking, succeed

pytestmark = pytest.mark.one_release

STORED, OWN = "model/pipeline.config", "own.config"
ROWS = 480


def expected():
    return json.loads(Path("expected.json").read_text())


def encoded_rows(config):
    return read(easyinput.Pipeline.from_file(config), encoded=True)


def row_uses():
    return tf.train.load_checkpoint("model").get_tensor("model/uses")


@pytest.fixture
def run(capsys):
    """Runs a command, and gives what it printed."""

    def run(line, *flags):
        capsys.readouterr()
        status = main([*line.split(), *flags])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return run


@pytest.fixture
def finish(stored):
    """The words that train a counting run to the end of its epoch."""
    return ["--continue_train", f"--plugin={stored}/row_uses.py", "--train_config.num_steps=0"]


@pytest.mark.parametrize(
    "name",
    [
        *("csv", "gzip", "tfrecord", "parquet", "prebatched"),
        *("large_file", "large_gzip", "large_row_group"),
        *("in_order", "eval", "shard", "second_epoch", "shuffle_buffer", "held_out_and_bad_rows"),
        *("pointwise", "shared_negatives", "history_split", "dense_packing"),
    ],
)
def test_a_state_resumes_with_the_remaining_rows_in_their_order(enter, name):
    enter(f"states/{name}")
    assert resumed_rows() == expected()["remaining"]


def test_only_the_epochs_after_that_of_a_state_have_another_order(enter):
    enter("states/first_epoch")
    rows = resumed_rows()
    remaining = expected()["remaining"]
    assert rows[:-ROWS] == remaining[:-ROWS]
    assert sorted(rows[-ROWS:]) == list(range(ROWS))


def resumed_rows():
    case = expected()
    pipe = easyinput.Pipeline.from_file(case["config"])
    rows = []
    for batch in map(flatten, pipe.batches(state=case["state"], **case["call"])):
        ids = batch[case["key"]]
        # Drawn negatives have the label 0, and the padding of a packed block has the id -1.
        labels = batch.get("labels/y", [1] * len(ids))
        rows += [row for row, label in zip(ids, labels, strict=True) if label and row >= 0]
    return rows


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("plain", STORED),
        ("plain", OWN),
        ("estimator", STORED),
        ("sampler", STORED),
        ("layout", STORED),
        ("unused_options", STORED),
        ("unused_options", OWN),
    ],
)
def test_a_run_goes_on_with_the_remaining_rows(enter, run, finish, name, config):
    enter(f"runs/{name}")
    assert set(row_uses().round(3)) == {0, 1}
    run(f"train {config}", *finish)
    np.testing.assert_allclose(row_uses(), 1, atol=1e-3)


def test_a_run_that_used_the_service_goes_on_without_it(enter, run, finish):
    enter("runs/service")
    assert "service {" in Path(STORED).read_text()
    run(f"train {STORED}", *finish)
    np.testing.assert_allclose(row_uses(), 1, atol=1e-3)


def test_two_workers_go_on_with_their_remaining_rows(enter, finish, tmp_path):
    enter("runs/workers")
    # Each worker's batch is half of a step.
    assert set(row_uses().round(3)) == {0, 0.5}
    try:
        succeed(tmp_path, worker=[partial(command, "train", STORED, *finish)] * 2)
    finally:
        stop_forking()
    np.testing.assert_allclose(row_uses(), 0.5, atol=1e-3)


def test_one_worker_finishes_the_rows_of_two(enter, run, finish):
    enter("runs/workers")
    before = row_uses().round(3)
    run(f"train {STORED}", *finish)
    np.testing.assert_allclose(row_uses(), np.where(before, before, 1), atol=1e-3)


@pytest.mark.parametrize(
    "name",
    [
        *("ids_out_of_range", "empty_steps", "spaces", "not_utf8", "absent_key"),
        *("history_with_id_0", "negatives_among_own_items"),
    ],
)
def test_a_run_keeps_the_defaults_that_it_began_with(enter, run, finish, name):
    enter(f"defaults/{name}")
    assert encoded_rows(STORED) == expected()["rows"]
    run(f"train {OWN}", *finish)
    np.testing.assert_allclose(row_uses()[:4], 1, atol=1e-3)
    assert "format_version: 2" in Path(STORED).read_text()
    assert encoded_rows(STORED) == expected()["rows"]


@pytest.mark.parametrize("name", ["deepfm", "dssm", "din"])
def test_a_model_scores_and_learns_as_it_did(enter, run, name):
    enter(f"meanings/{name}")
    printed = {
        "6": run(f"eval {OWN}"),
        "9": run(f"train {STORED} --continue_train --train_config.num_steps=9"),
        # By now the stored config has version 2, and must still tell how the run began.
        "12": run(f"train {OWN} --continue_train --train_config.num_steps=12"),
    }
    losses = {step: json.loads(metrics)["loss"] for step, metrics in printed.items()}
    assert losses == pytest.approx(expected()["losses"], rel=1e-4)


def assert_stored_scores(run, export):
    run(f"predict --saved_model_dir {export} --input_path rows --output_path new.csv --force")
    old, new = (np.genfromtxt(name, delimiter=",", names=True) for name in ("scores.csv", "new.csv"))
    for output in old.dtype.names:
        np.testing.assert_allclose(new[output], old[output], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "name",
    [
        *("listing", "text", "limits_and_labels", "values", "typed_ids"),
        *("pointwise", "pointwise_table", "in_memory", "edges", "unequal_histories"),
    ],
)
def test_a_model_that_relied_on_old_defaults_evaluates_and_goes_on_as_it_did(enter, run, name):
    enter(f"reliances/{name}")
    case = expected()
    assert encoded_rows(STORED) == case["rows"]
    assert json.loads(run(f"eval {STORED}"))["loss"] == pytest.approx(case["loss"], rel=1e-5)
    end = json.loads(run(f"train {OWN} --continue_train"))
    assert (end["global_step"], end["loss"]) == pytest.approx(
        (case["last_step"], case["last_loss"]), rel=1e-5
    )


@pytest.mark.parametrize("name", ["text", "values"])
def test_a_model_that_relied_on_old_defaults_serves_as_it_did(enter, run, name):
    enter(f"reliances/{name}")
    assert_stored_scores(run, "export")
    run(f"parity {OWN} --saved_model_dir export")
    run(f"export {OWN} --export_dir new")
    assert_stored_scores(run, "new")


@pytest.mark.parametrize(("name", "config"), [("classifier", OWN), ("regression", STORED)])
def test_an_export_gives_its_scores_and_parity_holds(enter, run, name, config):
    enter(f"exports/{name}")
    assert_stored_scores(run, "model")
    run(f"parity {config} --saved_model_dir model")


def test_a_checkpoint_exports_with_the_same_scores(enter, run):
    enter("exports/regression")
    run(f"export {OWN} --export_dir new")
    assert_stored_scores(run, "new")


@pytest.mark.parametrize("kind", ["tfrecord", "parquet", "prebatched", "packed"])
def test_converted_files_give_their_rows(enter, kind):
    enter(f"converted/{kind}")
    assert encoded_rows("converted/pipeline.config") == expected()["rows"]


def test_a_converted_feature_spec_gives_its_rows(enter):
    enter("converted/prebatched")
    Path("spec.config").write_text('feature_spec { path: "converted/feature_spec.yaml" }')
    assert encoded_rows("spec.config")["row"] == expected()["rows"]["row"]


def test_fitted_vocabularies_and_boundaries_give_their_ids(enter):
    enter("fitted")
    assert encoded_rows("fitted.config") == expected()["rows"]
