"""A config is shared and committed, and the rows that it was inferred from are not."""

import pytest

from tests.infer.tables import cycle, last, table

pytestmark = pytest.mark.one_release


def test_the_config_quotes_no_cell_and_a_warning_only_the_one_at_fault(init):
    outcome = init(
        table(
            city=cycle("Oslo", "Rome"),
            constant=cycle("hush"),
            day=lambda row: f"05/{row % 28 + 1:02}/1987",
            nested=lambda row: f"[hush{row % 3}]",
            code=last(cycle(1, 2, 3), "hush1"),
            salary=cycle(41234.5, 98765.25),
            cost=lambda row: f"${row * 37.5 + 7777:,.2f}",
            price=last(cycle(0.5, 1.5), "fault@example.com"),
            tags=last(cycle("a:1|b:2", "c:3"), "a:fault"),
            vector=last(cycle("0.5|1", "1|0"), "1|fault"),
        )
    )
    text = outcome.path.read_text()
    for private in ("Oslo", "hush", "/1987", "41234", "98765"):
        assert private not in text + outcome.said
    assert "fault" not in text.replace("default", "")
    assert "$" not in text
    assert '"fault@example.com" is no number' in outcome.said
    assert (outcome.features["salary"].min_val, outcome.features["salary"].max_val) == (41200, 98800)


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("hush~0\nhush~1\n", "--label y"),
        ("hush;0,1\nhush;1,2\n", "--label 1"),
        ("hush,a\nb,c\nd,e\n", "--label 1"),
        ("hush,1\nhush,2\n", "--label y"),
        ("hush,1\nhush,2\n", "--label y --columns y"),
        ("hush,a\n1,2\n3,4\n", "--label y --columns y,b"),
    ],
)
def test_a_question_shows_no_row(init, content, flags):
    outcome = init(content, flags)
    assert outcome.status == 2
    assert "hush" not in outcome.said


def test_the_range_of_a_label_is_rounded_outwards(init):
    outcome = init(table(y=cycle(41234.5, 50000, 98765.25), city=cycle("Oslo", "Rome")))
    text = outcome.path.read_text() + outcome.said
    assert "a number to predict, 41200 to 98800" in text
    assert "41234" not in text
    assert "98765" not in text


@pytest.mark.parametrize(
    ("label", "flags", "question"),
    [
        (cycle("hush"), "", "is always the same"),
        (cycle("hush1", "hush2"), "--task regression", "has values that are no numbers"),
        (lambda row: f"hush{row}", "", "of its cells are no numbers"),
        (lambda row: row * 7, "--task classification", "pass --task regression"),
    ],
)
def test_a_question_about_the_label_shows_none_of_its_values(init, label, flags, question):
    outcome = init(table(y=label, city=cycle("Oslo", "Rome")), f"--label y {flags}")
    assert outcome.status == 2
    assert question in outcome.said
    assert "hush" not in outcome.said
