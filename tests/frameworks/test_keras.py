import json
import logging
import signal
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

import easyinput as ei
from tests.frameworks.fits import BATCH_SIZE, ROWS, at_call, compiled, examples, fit
from tests.support import pipeline

HAS_KERAS_3 = not keras.__version__.startswith("2.")
one_release = pytest.mark.one_release


class Stopped(Exception):
    """Ends a fit with no chance to save."""


def stop():
    raise Stopped


def stopping(hook, number):
    return keras.callbacks.LambdaCallback(**{hook: at_call(number, stop)})


def numbered(folder, options="num_epochs: 1"):
    rows = "".join(f"{n % 3},{n}\n" for n in range(ROWS))
    options += f" shuffle: true batch_size: {BATCH_SIZE}"
    return pipeline(folder, "y:FLOAT n:INT64", [f"Id(n) num_buckets: {ROWS}"], rows, options)


def assert_same_weights(weights, expected):
    for each, other in zip(weights, expected, strict=True):
        np.testing.assert_array_equal(each, other)


def eager():
    """Quicker than tracing, for so few steps."""
    return compiled(run_eagerly=True)


@one_release
@pytest.mark.slow
def test_a_process_that_is_killed_between_and_in_saves_ends_as_an_unbroken_one(tmp_path):
    pipe = numbered(tmp_path)
    run = {"config": str(tmp_path / "pipeline.config"), "directory": str(tmp_path / "killed")}
    runs = [run | {"step": 5}, run | {"save": 4}, run]
    command = [sys.executable, "-m", "tests.frameworks.fits", json.dumps(runs)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    assert list(map(int, done.stdout.split())) == [-signal.SIGKILL, -signal.SIGKILL, 0], done.stderr
    # The unbroken run has no Checkpoint, so that the two cannot be wrong alike.
    model = compiled()
    batches = pipe.dataset().concatenate(pipe.for_pass(1).dataset())
    model.fit(examples(batches), shuffle=False, verbose=0)
    assert model.seen.numpy().tolist() == [2] * ROWS
    assert_same_weights(np.load(tmp_path / "killed" / "weights.npz").values(), model.get_weights())
    assert sorted(path.name for path in (tmp_path / "killed").iterdir()) == ["checkpoint.npz", "weights.npz"]


def schedules():
    """Each depends on the epochs before. The first lowers the rate again if an epoch begins twice."""
    return {
        "before": [keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate * 0.9)],
        "after": [
            keras.callbacks.ReduceLROnPlateau(factor=0.5, patience=2, min_delta=9),
            keras.callbacks.EarlyStopping(patience=3, min_delta=9, restore_best_weights=False),
        ],
    }


@one_release
@pytest.mark.parametrize(
    ("num_epochs", "steps_per_epoch"),
    [(0, 3), pytest.param(1, 3, marks=pytest.mark.slow), pytest.param(1, None, marks=pytest.mark.slow)],
)
def test_schedules_validation_and_early_stopping_go_on_from_any_moment(tmp_path, num_epochs, steps_per_epoch):
    pipe = numbered(tmp_path, f"num_epochs: {num_epochs}")
    validation = examples(pipe.dataset("eval")).take(1).cache()
    options = {"epochs": 9, "steps_per_epoch": steps_per_epoch, "validation_data": validation, "save_freq": 1}
    unbroken = eager()
    history = fit(pipe, tmp_path / "unbroken", unbroken, **schedules(), **options)
    assert len(history["loss"]) == 4
    moments = [
        ("on_train_batch_end", 2),
        ("on_test_begin", 1),
        ("on_epoch_end", 2),
        ("on_train_batch_end", 2),
    ]
    for moment in moments:
        callbacks = schedules()
        callbacks["after"].append(stopping(*moment))
        with pytest.raises(Stopped):
            fit(pipe, tmp_path / "broken", eager(), **callbacks, **options)
    resumed = eager()
    rest = fit(pipe, tmp_path / "broken", resumed, **schedules(), **options)
    assert {name: values[-1] for name, values in rest.items()} == {n: v[-1] for n, v in history.items()}
    assert_same_weights(resumed.get_weights(), unbroken.get_weights())
    assert not fit(pipe, tmp_path / "broken", eager(), **schedules(), **options)


@one_release
@pytest.mark.parametrize(
    ("steps_per_epoch", "rows"), [(None, 3 * ROWS), pytest.param(4, 2 * ROWS + 32, marks=pytest.mark.slow)]
)
def test_several_steps_an_execution_and_a_short_resumed_epoch_lose_no_row(tmp_path, steps_per_epoch, rows):
    pipe = numbered(tmp_path)
    options = {"epochs": 3, "steps_per_epoch": steps_per_epoch}
    model = compiled(steps_per_execution=3)
    with pytest.raises(Stopped):
        fit(pipe, tmp_path / "run", model, before=[stopping("on_train_batch_end", 2)], **options)
    fit(pipe, tmp_path / "run", model, **options)
    seen = model.seen.numpy()
    assert seen.sum() == rows and seen.max() == 3 and seen.min() == rows // ROWS


@one_release
def test_a_finished_run_is_loaded_and_more_epochs_go_on_from_it(tmp_path, caplog):
    pipe = numbered(tmp_path)
    first = eager()
    fit(pipe, tmp_path / "run", first, save_freq="epoch")
    again = eager()
    with caplog.at_level(logging.WARNING, "easyinput"):
        assert not fit(pipe, tmp_path / "run", again)
    assert "finished run" in caplog.text
    assert_same_weights(again.get_weights(), first.get_weights())
    fit(pipe, tmp_path / "run", again, epochs=2)
    assert again.seen.numpy().tolist() == [2] * ROWS


@one_release
def test_a_run_that_a_callback_has_stopped_goes_on_within_its_epoch(tmp_path):
    pipe = numbered(tmp_path)
    model = eager()
    time_limit = at_call(3, lambda: setattr(model, "stop_training", True))
    fit(pipe, tmp_path / "run", model, [keras.callbacks.LambdaCallback(on_train_batch_end=time_limit)])
    assert model.seen.numpy().sum() == 3 * BATCH_SIZE
    resumed = eager()
    fit(pipe, tmp_path / "run", resumed)
    assert resumed.seen.numpy().tolist() == [1] * ROWS


@one_release
def test_a_checkpoint_of_another_model_other_rows_or_a_later_release_is_refused(tmp_path, monkeypatch):
    pipe = numbered(tmp_path)
    with pytest.raises(Stopped):
        fit(pipe, tmp_path / "run", eager(), after=[stopping("on_train_batch_end", 2)])
    other = eager()
    other.top = keras.layers.Dense(1, use_bias=False)
    with pytest.raises(ei.ConfigError, match="saved with another model"):
        fit(pipe, tmp_path / "run", other)
    with pytest.raises(ei.ConfigError, match="the input config"):
        ei.keras.Checkpoint(numbered(tmp_path, "seed: 5"), tmp_path / "run").dataset()
    monkeypatch.setattr("easyinput.keras.stored.FORMAT_VERSION", 0)
    with pytest.raises(ei.ConfigError, match=r"format version 1\. Upgrade"):
        ei.keras.Checkpoint(pipe, tmp_path / "run").dataset()
    (tmp_path / "run" / "checkpoint.npz").write_bytes(b"PK")
    with pytest.raises(ei.DataError, match="is damaged"):
        ei.keras.Checkpoint(pipe, tmp_path / "run").dataset()


@one_release
def test_a_dataset_whose_steps_are_not_the_checkpoints_batches_is_refused(tmp_path):
    pipe = numbered(tmp_path)
    checkpoint = ei.keras.Checkpoint(pipe, tmp_path / "run")
    own = examples(checkpoint.dataset())
    wrong = {
        "after shuffle": own.shuffle(4),
        "after filter": own.filter(lambda *_: True),
        "after cache": own.cache().prefetch(1),
        "after take": own.take(2),
        "after rebatch": own.rebatch(4),
        "does not read": examples(pipe.dataset()),
    }
    for message, dataset in wrong.items():
        with pytest.raises(ei.ConfigError, match=message):
            eager().fit(dataset, callbacks=[checkpoint], shuffle=False, verbose=0)
    with pytest.raises(ei.ConfigError, match="save_freq"):
        ei.keras.Checkpoint(pipe, tmp_path, save_freq=0)


@pytest.mark.skipif(HAS_KERAS_3, reason="needs TensorFlow 2.15")
def test_keras_2_is_refused_by_name():
    with pytest.raises(ei.ConfigError, match="needs Keras 3"):
        _ = ei.keras
