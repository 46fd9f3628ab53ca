import json

import pytest

from easyinput import ConfigError
from tests.reading.decoded import rows_decoded_from_now
from tests.reading.numbered import flat, numbered, numbers, reading, write

pytestmark = pytest.mark.usefixtures("small_splits")

SHUFFLED = "shuffle: true num_epochs: 2 batch_size: 23"


@pytest.mark.one_release
@pytest.mark.parametrize("form", ["csv", "gzip", "multiline", "tfrecord", "parquet"])
@pytest.mark.parametrize("mode", ["train", "eval"])
def test_every_saved_state_gives_exactly_the_remaining_batches(tmp_path, form, mode):
    pipe = numbered(tmp_path, form, (120, 90), f"{SHUFFLED} ignore_error: true", bad={3, 150})
    batches = pipe.batches(mode)
    states, expected = [json.dumps(batches.state())], []
    for features, _ in batches:
        expected.append(features["n"].tolist())
        states.append(json.dumps(batches.state()))
    assert max(map(len, states)) < 400
    for taken, state in enumerate(states):
        resumed = pipe.batches(mode, state=json.loads(state))
        assert numbers(resumed) == expected[taken:]
        assert resumed.state() == json.loads(states[-1])


def test_resuming_does_not_decode_the_epoch_again(tmp_path, monkeypatch):
    pipe = numbered(tmp_path, sizes=(2000,), options="shuffle: true batch_size: 100")
    batches = pipe.batches("train")
    for _ in range(19):
        next(batches)
    decoded = rows_decoded_from_now(monkeypatch)
    assert len(flat(pipe.batches("train", state=batches.state()))) == 100
    assert 100 <= sum(decoded) < 200


def saved_state(tmp_path):
    batches = numbered(tmp_path, options=SHUFFLED).batches("train")
    next(batches)
    return batches.state()


def test_a_file_changed_in_one_byte_is_refused(tmp_path):
    state = saved_state(tmp_path)
    path = tmp_path / "part-00"
    path.write_bytes(path.read_bytes().replace(b",150,", b",151,"))
    with pytest.raises(ConfigError, match="files have changed"):
        reading(tmp_path, options=SHUFFLED).batches("train", state=state)


def test_an_added_file_is_refused(tmp_path):
    state = saved_state(tmp_path)
    write(tmp_path / "part-01", "csv", [300])
    with pytest.raises(ConfigError, match="files have changed"):
        reading(tmp_path, options=SHUFFLED).batches("train", state=state)


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ("seed: 4", {}, "input config"),
        ("", {"version": 3}, "Upgrade easyinput"),
        ("", {"shard": [1, 2]}, r"shard \(1, 2\)"),
        ("", {"mode": "eval"}, "eval mode"),
    ],
)
def test_a_state_from_another_run_is_refused(tmp_path, options, change, message):
    state = saved_state(tmp_path) | change
    with pytest.raises(ConfigError, match=message):
        reading(tmp_path, options=f"{SHUFFLED} {options}").batches("train", state=state)


def test_a_moved_input_with_more_epochs_and_threads_resumes(tmp_path):
    (tmp_path / "old").mkdir()
    state = saved_state(tmp_path / "old")
    moved = (tmp_path / "old").rename(tmp_path / "new")
    pipe = reading(moved, options="shuffle: true num_epochs: 3 batch_size: 23 num_parallel_calls: 3")
    assert numbers(pipe.batches("train", state=state)) == numbers(pipe.batches("train"))[1:]


def test_a_state_of_version_1_still_gives_its_batch(tmp_path):
    """Stored cursors depend on the splits, the shuffle and the digests. A change here needs a migration."""
    state = json.loads(
        '{"version": 1, "mode": "train", "shard": [0, 1], "config": "5d32e60ee94397bf",'
        ' "files": "dbfce82a8a575046", "epoch": 1, "piece": 8, "row": 33, "batches": 77,'
        ' "rows_seen": 300, "skipped": {}}'
    )
    batches = numbered(tmp_path, options="shuffle: true num_epochs: 2 batch_size: 5").batches(
        "train", state=state
    )
    assert next(batches)[0]["n"].tolist() == [180, 90, 158, 60, 173]
