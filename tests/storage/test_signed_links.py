import shlex
from pathlib import Path

import pytest

from easyinput import Pipeline
from easyinput.cli import main
from easyinput.config import split_paths
from easyinput.errors import DataError
from easyinput.storage.ranges import read_bytes
from easyinput.storage.retries import retried
from tests.support import read, write_config

pytestmark = [pytest.mark.one_release, pytest.mark.parametrize("stand_in", ["http"], indirect=True)]

ROWS = ("y,name\n" + "".join(f"{row % 2},n{row % 3}\n" for row in range(120))).encode()


@pytest.fixture
def link(stand_in, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stand_in.put("rows.csv", ROWS)
    stand_in.put("names.txt", b"n0\nn1\n")
    return lambda name: f"{stand_in.root.replace('//', '//me:hush@')}/{name}?sig=hush"


def said_without_secrets(capsys):
    said = "".join(capsys.readouterr())
    written = [
        path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.name != "pipeline.in"
    ]
    assert b"hush" not in b"".join([said.encode(), *written])
    return said


def filled_in(said):
    """The flags that the warning gives, with the secrets in them."""
    flags = said.partition("for each command: ")[2].splitlines()[0]
    return [word.replace("***@", "me:hush@").replace("?***", "?sig=hush") for word in shlex.split(flags)]


def test_a_link_goes_out_as_it_was_given_also_after_a_redirect(stand_in):
    target = "/a%7Eb%3D%2c.csv?Credential=a%2Fb%2f&sig=x%3D%2B+~%7e&name*=UTF-8''a::b,c&list=[1]"
    stand_in.put("a~b=,.csv", b"rows")
    stand_in.redirects["short"] = stand_in.root + target
    assert read_bytes(stand_in.root + target) == read_bytes(f"{stand_in.root}/short") == b"rows"
    assert set(stand_in.targets) == {target, "/short"}


def test_init_masks_the_link_and_gives_the_flags_that_make_its_config_work(link, capsys):
    assert main(["init", link("rows.csv"), "--label=y", "-o", "a.config"]) == 0
    flags = filled_in(said_without_secrets(capsys))
    assert main(["check", "a.config"]) == 2
    assert "pass the whole URL with a flag" in capsys.readouterr().err
    assert main(["check", "a.config", *flags, "--report=report.html"]) == 0
    counts = [int(line.split()[1]) for line in said_without_secrets(capsys).splitlines()[:2]]
    assert sum(counts) == 120

    assert main(["fit", "a.config", *flags, "-o", "a.config", "--force"]) == 0
    assert filled_in(said_without_secrets(capsys)) == flags


def test_convert_and_fit_mask_every_link_of_a_config(link, tmp_path, capsys):
    options = 'with_header: true bad_rows { action: SKIP max_fraction: 1 quarantine_path: "skipped" }'
    feature = f'Id(name) vocab_file: "{link("names.txt")}"'
    config = write_config(tmp_path, "y:INT64 name:STRING", [feature], options=options, path=link("rows.csv"))
    config = str(config.rename("pipeline.in"))
    assert main(["fit", config, "-o", "fitted.json"]) == 0
    assert main(["peek", "fitted.json", *filled_in(said_without_secrets(capsys))]) == 0
    assert main(["convert", config, "--to=parquet", "--output_path=new"]) == 0
    flag, value = filled_in(said_without_secrets(capsys))
    rows = read(Pipeline.from_file("new/pipeline.config", {flag[2:]: value}), encoded=True)
    assert rows["name"] == [0, 1, 2] * 40

    assert main(["fit", config, "-o", config, "--force"]) == 0
    assert link("rows.csv") in Path(config).read_text()


def test_no_message_or_quarantine_record_holds_a_secret(stand_in, link, tmp_path, capsys):
    stand_in.put("bad.csv", b"1,a\nx,b\n")
    options = 'bad_rows { action: SKIP max_fraction: 1 quarantine_path: "skipped" }'
    config = write_config(tmp_path, "y:INT64 name:STRING", ["Id(name) hash_bucket_size: 9"], options=options)
    config = str(config.rename("pipeline.in"))
    convert = ["convert", config, "--to=tfrecord", "--output_path=new", "--train_input_path"]
    stand_in.deny("shut")
    for path in (
        link("absent"),
        link("shut"),
        f"simplecache::{link('bad.csv')}",
        f"{link('bad.csv')}#random=x",
    ):
        assert main([*convert, path]) != 0
    assert main([*convert, "a", link("bad.csv")]) != 0
    assert main(["check", config, f"--data_config.batch_size={link('bad.csv')}"]) == 2
    assert main(["bench", config, f"--mode={link('bad.csv')}"]) == 2
    assert main([*convert, link("bad.csv")]) == 0
    assert "bad.csv:2" in Path("skipped").read_text()
    said_without_secrets(capsys)


def test_a_librarys_message_loses_a_secret_that_it_quotes_alone(link):
    def request():
        raise ValueError("no login with hush for /rows.csv?sig=hush")

    with pytest.raises(DataError, match=r"no login with \*\*\* for /rows.csv") as error:
        retried(link("rows.csv"), "read", request)
    assert "hush" not in str(error.value)


def test_a_link_in_a_list_keeps_the_commas_of_its_query(stand_in, link):
    first = f"{link('rows.csv')},hush&name=a,b.csv&key=hush"
    second = f"{link('names.txt')},hush"
    Path("local").mkdir()
    for paths in ([first, second], ["local", first, "local", second, "local"], [second, "absent.csv"]):
        assert split_paths(",".join(paths)) == split_paths(", ".join(paths) + ",") == paths


def test_links_with_commas_are_read_and_never_shown(stand_in, link, capsys):
    stand_in.put("more.csv", ROWS)
    stand_in.deny("shut")
    rows, more, shut = (f"{link(name)},hush" for name in ("rows.csv", "more.csv", "shut.csv"))
    assert main(["init", rows, shut, "--label=y", "-o", "a.config"]) == 1
    assert main(["init", rows, more, "--label=y", "-o", "a.config"]) == 0
    assert "from 240 rows" in said_without_secrets(capsys)
    assert all(target.endswith(",hush") for target in stand_in.targets if "shut" not in target)
