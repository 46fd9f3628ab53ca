"""How `init --join` finds a table's key, and names its fields."""

from pathlib import Path

import pytest

from tests.infer.tables import cycle, table
from tests.support import write_file

pytestmark = pytest.mark.one_release

ROWS = range(200)


def movie(row):
    return row * 7 % 50 + 1


CLICKS = table(movie_id=movie, user=lambda row: row % 20 + 1, size=lambda row: row % 3 / 2)
PRICES = [movie(row) / 2 for row in ROWS]


def movies(key="movie_id", price="price", keys=range(1, 51), spelt=str, separator=","):
    header = [f"{key}{separator}{price}\n"] if key else []
    return "".join([*header, *(f"{spelt(each)}{separator}{each / 2}\n" for each in keys)])


def joined(outcome, name):
    """A feature's values in the unit of its column."""
    feature = outcome.features[name]
    return [round(feature.min_val + x * (feature.max_val - feature.min_val), 3) for x in outcome.rows()[name]]


@pytest.mark.parametrize(
    ("path", "content", "options", "field"),
    [
        ("side", movies(), "", "price"),
        ("side", movies("movieId"), "", "price"),
        ("side", movies(spelt="{:03}".format), "", "price"),
        ("movies.csv", movies("id"), "", "price"),
        ("movies.csv", movies(None, separator="|"), "", "movie_c2"),
        ("side", movies("id"), "key=movie_id", "price"),
        ("side", movies(None), "key=2 table_key=film columns=film,price", "price"),
        ("side", movies(price="Size"), "", "movie_Size"),
        (
            "side",
            {"parquet": {"movie_id": list(map(str, range(1, 51))), "price": [k / 2 for k in range(1, 51)]}},
            "",
            "price",
        ),
        (
            "side",
            "".join(f'{{"movie_id": {key}, "price": {key / 2}}}\n' for key in range(1, 51)),
            "",
            "price",
        ),
    ],
    ids=[
        "name",
        "like name",
        "zeros",
        "file name",
        "no header",
        "field",
        "both",
        "collision",
        "parquet",
        "json",
    ],
)
def test_each_row_gets_its_own_entry(init, path, content, options, field):
    write_file(Path(path), content)
    assert joined(init(CLICKS, f"--label y --join {path} {options}"), field) == PRICES


def test_values_alone_show_the_key_if_only_one_field_has_them(init):
    Path("side").write_text(movies("code", keys=range(1, 21)))
    [join] = init(CLICKS, "--label y --join side").config.data_config.joins
    assert (join.key, join.table_key) == (["user"], ["code"])


def test_the_rows_own_id_is_not_the_tables(init):
    Path("movies.csv").write_text(movies("id", keys=range(1, 300)))
    outcome = init(table(id=lambda row: row + 1, movie=movie), "--label y --join movies.csv")
    assert joined(outcome, "price") == PRICES


def test_a_table_is_joined_through_an_earlier_one_and_flags_reach_its_columns(init):
    Path("movies").write_text(
        "movie_id,studio,title\n" + "".join(f"{k},s{k % 5},t{k % 9}\n" for k in range(1, 51))
    )
    Path("studios").write_bytes(
        ("studio,année\n" + "".join(f"s{k},{k}\n" for k in range(5))).encode("cp1252")
    )
    outcome = init(CLICKS, "--label y --join movies studios --drop title --amounts année --encoding cp1252")
    assert joined(outcome, "année") == [movie(row) % 5 for row in ROWS]
    assert "title" not in outcome.features


def test_a_key_may_be_two_fields(init):
    Path("side").write_text(
        "user,movie_id,score\n"
        + "".join(f"{u},{m},{u + m / 2}\n" for u in range(1, 21) for m in range(1, 51))
    )
    assert joined(init(CLICKS, "--label y --join side"), "score") == [
        row % 20 + 1 + movie(row) / 2 for row in ROWS
    ]


def test_versions_of_an_entry_are_joined_by_time(init):
    Path("side").write_text("item,since,price\na,2024-01-01,1.5\na,2024-01-10,2.5\nb,2024-01-01,4\n")
    events = table(user=cycle(1, 2, 3), item=cycle("a", "b"), day=lambda row: f"2024-01-{row // 10 + 1:02}")
    flags = "--label y --user user --item item --time day --join side"
    assert "side:2 and side:3 have the same" in init(events, flags).said
    [join] = init(None, f"{flags} table_time=since").config.data_config.joins
    assert (join.time, join.table_time) == ("day", "since")


def test_a_table_that_lacks_many_keys_gets_a_warning(init):
    Path("side").write_text(movies(keys=range(1, 26)))
    outcome = init(CLICKS, "--label y --join side")
    assert (outcome.status, 'side has about 50% of the values of "movie_id"' in outcome.said) == (0, True)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (movies("id"), "", "Pass key=movie_id table_key=id, or key=user table_key=id."),
        (movies(keys=[*range(1, 51), 7]), "", 'side:8 and side:52 have the same "movie_id"'),
        (movies(spelt="m{}".format), "", "and none of the rows'"),
        (movies("code", spelt="m{}".format), "", "Which column is the key"),
        (movies(), "key=movie", 'Did you mean "movie_id"?'),
        (movies(), "table_key=3", "side: table_key 3: the columns are counted from 1 to 2"),
        (movies(), "encodng=gbk", "Did you mean encoding?"),
        (movies(price="année").encode("cp1252"), "", "Pass encoding=NAME"),
        (movies() + "1,2,3\n", "", "side:52"),
        (movies(), "drop=price", "side: no column is left to learn from"),
    ],
)
def test_a_doubt_gets_a_question_in_the_words_of_the_tables_options(init, content, options, message):
    write_file(Path("side"), content)
    outcome = init(CLICKS, f"--label y --join side {options}")
    assert (outcome.status, message in outcome.said) == (2, True), outcome.said
    assert not outcome.path.exists()
