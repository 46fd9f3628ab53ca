"""The tutorial works as it is written. The README's commands run in samples/test_movielens.py."""

import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from easyinput.cli import main

pytestmark = pytest.mark.one_release

ROOT = Path(__file__).parents[1]
README, TUTORIAL = ROOT / "README.md", ROOT / "docs/tutorial.md"


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, text) for language, text in found if language in languages]


def commands(page):
    """Each line of shell as its words, and each block of Python whole."""
    for language, text in blocks(page, "sh", "python"):
        if language == "python":
            yield ("python", "-c", text)
        else:
            lines = text.replace("\\\n", "").splitlines()
            yield from filter(None, (tuple(shlex.split(line, comments=True)) for line in lines))


def run(program, *words, root=ROOT):
    """In this process, which has imported TensorFlow already."""
    if program == "easyinput":
        assert main(words) == 0, words
    elif program == "python" and words[0] == "-c":
        exec(words[1], {})  # noqa: S102
    elif program == "python":
        sys.argv[:] = words
        runpy.run_path(str(root / words[0]), run_name="__main__")
    else:
        # Installing is checked by tools/check_install, and the tools set up environments.
        assert program == "pip" or (ROOT / program).is_file(), program


def test_the_commands_and_code_run_and_give_what_is_shown(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [])
    for command in commands(TUTORIAL):
        run(*command)
    written = Path("out/shop.config").read_text(encoding="utf-8").replace(f"{tmp_path}/", ".../")
    for language, actual in (("", capsys.readouterr().out), ("protobuf", written)):
        for _, shown in blocks(TUTORIAL, language):
            assert set(shown.splitlines()) - {"..."} <= set(actual.splitlines())
    for model in ("shop_model", "fitted_model"):
        assert json.loads(Path("out", model, "eval_result.txt").read_text())["auc"] > 0.7
    header, *scores = Path("out/scores.csv").read_text().splitlines()
    assert (header, len(scores)) == ("user,item,probs", 3000)


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"^\| \[.*?\]\((.*?)\)", README.read_text(encoding="utf-8"), re.MULTILINE))
    assert linked == {"CONTRIBUTING.md", *(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))}
