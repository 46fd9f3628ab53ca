"""The example of docs/events.md gives what the page shows."""

import re

import pytest

from tests.events.logs import rows_at
from tests.test_manual import ROOT, blocks, commands, run

pytestmark = pytest.mark.one_release

PAGE = ROOT / "docs/events.md"


def test_the_example_prints_and_writes_what_is_shown(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, language in (("ratings.csv", "csv"), ("ratings.config", "protobuf")):
        (tmp_path / name).write_text(blocks(PAGE, language)[0][1])
    for command in commands(PAGE):
        if command[0] == "easyinput":
            run(*command)
    assert capsys.readouterr().out.startswith(blocks(PAGE, "text")[0][1])
    names = ("user", "item", "ts", "seen_item", "views", "pause")
    written = [
        [folder, *("" if row[name] is None else str(row[name]) for name in names)]
        for folder in ("prepared_train", "prepared_eval")
        for row in rows_at(f"prepared/{folder}")
    ]
    shown = re.findall(r"^\| (prepared_.*)\|$", PAGE.read_text(), re.MULTILINE)
    assert [[cell.strip() for cell in line.split("|")] for line in shown] == written
