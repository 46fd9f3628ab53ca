"""What `init` makes of an event log."""

import json
from pathlib import Path

import pyarrow as pa
import pytest

import easyinput
from easyinput.cli import main
from tests.infer.tables import cycle, last, table
from tests.support import read

pytestmark = pytest.mark.one_release

KEYS = "--user who --item what --time when"
LABELLED = f"{KEYS} --label y"
START = 1_704_067_200  # 2024-01-01
EVENTS = range(400)


def who(row):
    return f"u{row % 20}"


def what(row):
    return row * row % 97 + 1


def when(row):
    return START + row * 21_600


def log(rows=EVENTS, **columns):
    return table(rows, **{"who": who, "what": what, "when": when} | columns)


def prepared(outcome):
    """The pipeline that the printed commands lead to."""
    assert outcome.status == 0, outcome.said
    assert "easyinput prepare first.config --output_path first_prepared\n" in outcome.said
    assert main(["prepare", "first.config", "--output_path", "first_prepared"]) == 0
    return easyinput.Pipeline.from_file("first_prepared/pipeline.config", {"data_config.num_epochs": 1})


def entries(outcome):
    options = outcome.config.event_log
    return {each.name: each for each in (*options.histories, *options.counts, *options.gaps)}


def test_a_row_has_its_users_earlier_likes_and_the_last_days_are_held_out(init):
    pipe = prepared(init(log(y=lambda row: int(row % 3 == 0)), LABELLED))
    held_out = range(320, 400)
    rows = read(pipe)
    assert rows["what"] == [str(what(row)) for row in held_out]
    assert rows["liked_what"] == [
        [str(what(earlier)) for earlier in range(row % 20, row, 20) if earlier % 3 == 0] for row in held_out
    ]
    assert len(read(pipe, "train")["what"]) == 320


def as_iso(row):
    return str(pa.scalar(when(row), pa.timestamp("s")))


def as_columns(time):
    return {name: list(map(cell, EVENTS)) for name, cell in (("who", who), ("what", what))} | {"when": time}


@pytest.mark.parametrize(
    "content",
    [
        log(when=lambda row: when(row) * 1000 + 7),
        log(when=lambda row: when(row) * 10**9),
        log(when=lambda row: when(row) + 0.25),
        log(when=as_iso),
        {"parquet": as_columns(pa.array([when(row) * 1000 for row in EVENTS], pa.timestamp("ms", "UTC")))},
        "".join(
            json.dumps({"who": who(row), "what": what(row), "when": as_iso(row)}) + "\n" for row in EVENTS
        ),
    ],
    ids=["milliseconds", "nanoseconds", "fractions", "text", "parquet", "json"],
)
def test_each_form_of_time_gives_the_same_split_and_gaps(init, content):
    rows = read(prepared(init(content, KEYS)))
    assert rows["user_gap"] == [20 * 21_600] * 80


def test_numbers_that_start_anew_for_each_user_hold_out_last_events_and_count_no_item(init):
    outcome = init(log(when=lambda row: row // 20), LABELLED)
    assert {tuple(each.by) for each in entries(outcome).values()} == {("who",)}
    assert sorted(read(prepared(outcome))["who"]) == sorted(map(who, range(20)))


@pytest.mark.parametrize(
    "time", [lambda row: row, lambda row: 20240101 + row // 20, lambda row: 2024010100 + row // 20]
)
def test_other_numbers_split_the_log_and_measure_no_seconds(init, time):
    outcome = init(log(when=time), LABELLED)
    assert not outcome.config.event_log.gaps
    assert not any(count.window_seconds for count in outcome.config.event_log.counts)
    assert read(prepared(outcome))["what"] == [str(what(row)) for row in range(320, 400)]


@pytest.mark.parametrize(
    ("label", "where"),
    [
        (cycle("true", "false"), "y == 1"),
        (cycle(5, 4, 3, 2, 4), "y >= 4"),
        (cycle("skip", "skip", "it's in"), "y == 'it''s in'"),
        (cycle("a", "b", "c"), ""),
    ],
)
def test_the_history_holds_the_items_with_a_high_label(init, label, where):
    outcome = init(log(y=label), LABELLED)
    assert outcome.config.event_log.histories[0].where == where
    assert any(read(prepared(outcome))["liked_what" if where else "seen_what"])


def test_a_request_shares_the_columns_that_follow_the_user(init):
    content = log(age=lambda row: 20 + row % 20, price=lambda row: what(row) / 4, slot=cycle("a", "b", "c"))
    outcome = init(content, LABELLED)
    shared = {"who", "age", "liked_what", "user_events", "user_likes", "user_gap"}
    assert set(outcome.config.export_config.request_fields) == shared
    assert {"price", "slot"} <= set(outcome.features)


def test_without_a_label_only_what_follows_the_user_or_the_item_is_a_feature(init):
    content = log(age=lambda row: 20 + row % 20, tags=lambda row: f"a{what(row) % 3}|b", y=cycle(1, 2, 5))
    outcome = init(content, KEYS)
    groups = {
        group.group_name: set(group.feature_names) for group in outcome.config.model_config.feature_groups
    }
    assert groups == {
        "user": {"age", "seen_what", "user_events", "user_gap"},
        "item": {"what", "tags"},
    }
    assert "y" in init(None, f"{KEYS} --ids y").features


def test_a_history_is_not_parted_by_a_sign_that_items_hold(init):
    outcome = init(log(what=lambda row: f"a|{what(row)}"), KEYS)
    assert outcome.features["seen_what"].separator == ","


@pytest.mark.slow
@pytest.mark.parametrize(("label", "metric"), [("", "full_recall@10"), ("--label y", "gauc")])
def test_the_config_trains_and_exports_as_it_stands(init, label, metric):
    def item(row):
        """Each user keeps to ten of the items."""
        return row % 20 * 10 + row * row // 7 % 10

    Path("items").write_text("what,kind\n" + "".join(f"{key},k{key % 2}\n" for key in range(200)))
    content = log(range(1000), who=lambda row: f"u{row % 100}", what=item, y=lambda row: item(row) % 2)
    prepared(init(content, f"{KEYS} {label} --join items"))
    assert main(["train", "first_prepared/pipeline.config"]) == 0
    assert json.loads(Path("first_model/eval_result.txt").read_text())[metric] > 0.8
    assert list(Path("first_model/export/final").glob("*/assets/request_rank.json"))


def test_an_event_without_an_item_is_no_positive(init):
    assert len(read(prepared(init(log(what=last(what, "", 399)), KEYS)))["what"]) == 79


def test_new_fields_take_no_columns_name_and_odd_names_stay_text(init):
    columns = {'it "em"': what, "in": when, "user_events": lambda row: row % 7 / 2, "label": cycle("a", "b")}
    outcome = init(table(EVENTS, who=who, **columns), """--user who --item 'it "em"' --time in --label y""")
    rows = read(prepared(outcome), encoded=True)
    assert {"user_events", "user_events_", 'liked_it "em"'} <= set(rows)


def test_the_columns_of_a_log_without_a_header_are_named_after_the_flags(init):
    outcome = init(log(header=False, separator="\t"), "--label 1 --user 2 --item 3 --time 4 --drop 2")
    assert [field.input_name for field in outcome.config.data_config.input_fields] == [
        "c1",
        "user",
        "item",
        "time",
    ]
    assert "user" not in read(prepared(outcome))


def test_an_eval_input_takes_the_place_of_the_split_and_sees_the_training_events(init):
    Path("later").write_text(log(range(400, 420)))
    rows = read(prepared(init(log(), f"{KEYS} --eval_input_path later")))
    assert list(map(len, rows["seen_what"])) == [20] * 20


def test_rows_without_a_time_are_skipped_only_if_asked(init):
    outcome = init(log(when=last(when, "", 5)), KEYS)
    assert '1 of 400 rows have no "when"' in outcome.said
    pipe = prepared(init(None, f"{KEYS} --skip_bad_rows"))
    assert len(read(pipe, "train")["what"]) + len(read(pipe)["what"]) == 399


@pytest.mark.parametrize(
    ("columns", "flags", "message"),
    [
        ({}, "", "Pass --label, or for an event log --user"),
        ({}, "--user who --item what", "Pass --time. A column that numbers"),
        ({}, "--user who --item who --time when", '"who" is in more than one of'),
        ({}, "--user woh --item what --time when", 'Did you mean "who"?'),
        ({}, f"{KEYS} --drop what", "cannot be in --drop"),
        ({}, f"{KEYS} --amounts when", "--time orders the events"),
        ({"when": cycle("03/01/2024", "04/01/2024")}, KEYS, "neither a number nor a time"),
        ({"when": cycle(START)}, KEYS, "is always the same"),
        ({"what": cycle("")}, KEYS, "is always missing"),
    ],
)
def test_a_log_that_cannot_be_one_gets_a_question(init, columns, flags, message):
    outcome = init(log(**columns), flags)
    assert (outcome.status, message in outcome.said) == (2, True), outcome.said
    assert not outcome.path.exists()
