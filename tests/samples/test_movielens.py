"""The README's and the manual's way from three raw tables to a ranking service works as it is written."""

import contextlib
import json
import shutil
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import easyinput
from tests.support import read
from tests.test_manual import README, ROOT, blocks, commands, run

pytestmark = pytest.mark.one_release

PAGE = ROOT / "docs/movielens.md"
APRIL = 891_388_800


@pytest.fixture(scope="module", params=["made up", pytest.param("real", marks=pytest.mark.slow)])
def folder(request, tmp_path_factory):
    """Where the commands of both pages have run."""
    folder = tmp_path_factory.mktemp("movielens")
    (folder / "samples").symlink_to(ROOT / "samples")
    if request.param == "real":
        shutil.copytree(request.getfixturevalue("shared_data") / "movielens-100k", folder / "out/ml-100k")
    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [])
        for command in dict.fromkeys([*commands(PAGE), *commands(README)]):
            run(*command)
    return folder


def rows_of(path, separator):
    return [line.split(separator) for line in path.read_text("latin-1").splitlines()]


def plain_loop(folder):
    """Each rating with what came before it, in the order of time. Then all users' and movies' ratings."""
    ratings = [tuple(map(int, row)) for row in rows_of(folder / "out/ml-100k/u.data", "\t")]
    of_user = defaultdict(list)
    of_movie = defaultdict(list)
    rows = []
    for user, movie, rating, ts in sorted(ratings, key=lambda row: row[3]):
        row = {"user": user, "movie": movie, "rating": rating, "ts": ts}
        earlier = (
            [each for each in events if each["ts"] < ts] for events in (of_user[user], of_movie[movie])
        )
        rows.append(row | past(*earlier))
        of_user[user].append(row)
        of_movie[movie].append(row)
    return rows, of_user, of_movie


def past(of_user, of_movie):
    liked = [each["movie"] for each in of_user if each["rating"] >= 4]
    return {
        "liked_movie": liked[-50:],
        "user_ratings": len(of_user),
        "user_likes": len(liked),
        "movie_ratings": len(of_movie),
        "movie_likes": sum(each["rating"] >= 4 for each in of_movie),
    }


@pytest.fixture(scope="module")
def looped(folder):
    return plain_loop(folder)


@pytest.fixture(scope="module")
def export(folder):
    [version] = (folder / "out/movielens_model/export/final").iterdir()
    return tf.saved_model.load(str(version))


def ids(values):
    return tf.constant(values, tf.int64)


def test_the_pages_show_the_samples_own_lines():
    config = (ROOT / "samples/movielens/movielens.config").read_text().splitlines()
    for _, shown in blocks(PAGE, "protobuf") + blocks(README, "protobuf"):
        assert set(shown.splitlines()) - {"..."} <= set(config)


def test_later_ratings_are_predicted(folder, looped):
    result = json.loads((folder / "out/movielens_model/eval_result.txt").read_text())
    assert result["rows"] == sum(row["ts"] >= APRIL for row in looped[0])
    assert result["auc"] > 0.68


def test_every_prepared_row_is_the_plain_loops(folder, looped):
    assert pq.read_table(folder / "out/movielens/prepared_train_eval").to_pylist() == looped[0]


def test_each_row_has_the_fields_of_its_own_user_and_movie(folder, monkeypatch):
    monkeypatch.chdir(folder)
    rows = read(easyinput.Pipeline.from_file("out/movielens/pipeline.config"))
    users = {row[0]: row for row in rows_of(Path("out/ml-100k/u.user"), "|")}
    movies = {row[0]: row for row in rows_of(Path("out/ml-100k/u.item"), "|")}
    assert rows["occupation"] == [users[user][3] for user in rows["user"]]
    assert rows["genre19"] == [float(movies[movie][-1]) for movie in rows["movie"]]


@pytest.mark.parametrize("user", [42, 99_999])
def test_rank_takes_keys_alone_and_equals_the_default_signature(export, user):
    movies = ids([*range(1, 101), 99_999])
    ranked = export.signatures["rank"](user=ids([user]), movie=movies)["probs"].numpy()
    repeated = export.signatures["serving_default"](user=ids([user] * len(movies)), movie=movies)["probs"]
    np.testing.assert_allclose(ranked, repeated, atol=1e-6)
    assert ranked.std() > 0.01


def test_the_export_knows_all_events_of_the_log(export, looped):
    _, of_user, of_movie = looped
    known = past(of_user[42], of_movie[7])
    features = export.signatures["features"](user=ids([42]), movie=ids([7]))
    history = tf.strings.to_hash_bucket_fast(list(map(str, known["liked_movie"])), 20_000)
    np.testing.assert_array_equal(features["liked_movie/values"], history)
    np.testing.assert_allclose(features["movie_ratings"], np.log1p([known["movie_ratings"]]), rtol=1e-6)
