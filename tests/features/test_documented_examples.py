"""The tables of examples in docs/features.md hold."""

import json
import re
from pathlib import Path

import pytest

from tests.support import pipeline, read

_PAGE = (Path(__file__).parents[2] / "docs" / "features.md").read_text("utf-8")
EXAMPLES = [
    (kind, *re.findall("`(.*?)`", line.replace("\\|", "|")))
    for kind, section in re.findall(r"^### (\w+)Feature\n(.*?)(?=^##)", _PAGE, re.S | re.M)
    for line in re.findall(r"^\| `.*", section, re.M)
]


@pytest.mark.parametrize("form", ["parsed", "encoded"])
def test_each_example_gives_what_the_page_says(tmp_path, form):
    features, row, expected = [], {}, {}
    for at, (kind, options, *cells, parsed, encoded) in enumerate(EXAMPLES):
        names = ["a", "b"] if kind == "Expr" else [f"f{at}_{position}" for position in range(len(cells))]
        features.append(f'{kind}({",".join(names)}) {options} feature_name: "example{at}"')
        row.update(zip(names, cells, strict=True))
        expected[f"example{at}"] = [json.loads(encoded if form == "encoded" else parsed)]
    pipe = pipeline(tmp_path, " ".join(f"{name}:STRING" for name in row), features, ",".join(row.values()))
    rows = read(pipe, encoded=form == "encoded")
    assert expected
    assert {key: rows[key] for key in expected} == expected
