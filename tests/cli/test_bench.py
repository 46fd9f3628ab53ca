import re

from easyinput.cli import main
from tests.reading.numbered import numbered


def test_bench_counts_every_row_once_and_gives_each_stage(tmp_path, capsys):
    numbered(tmp_path, sizes=(700, 300), options="num_epochs: 0")
    assert main(["bench", str(tmp_path / "pipeline.config"), "--seconds=600"]) == 0
    output = capsys.readouterr().out
    assert re.match(r"1,000 rows in [\d.]+ s: [\d,]+ rows/s, [\d,.]+ MB/s", output)
    assert 98 <= sum(map(int, re.findall(r"(\d+)%", output))) <= 102
    assert "GRAPH" not in output and "gzip" not in output


def test_bench_names_the_options_that_slow_an_input(tmp_path, capsys):
    numbered(tmp_path, "gzip", options="decoder: GRAPH")
    assert main(["bench", str(tmp_path / "pipeline.config"), "--parsed"]) == 0
    advice = capsys.readouterr().out.partition("What to change")[2]
    assert all(words in advice for words in ("decoder: GRAPH", "encoded form", "gzip"))
