"""What every store in the manual's table must do."""

import random
import re
from pathlib import Path

import pytest

from easyinput.errors import ConfigError, DataError
from easyinput.reading.files import find_files
from easyinput.storage.outputs import output_path
from easyinput.storage.ranges import read_bytes
from easyinput.storage.retries import DeniedError
from easyinput.storage.schemes import store_of

pytestmark = pytest.mark.one_release

STORES = ["s3", "http", "gs", "az", "hdfs"]
CONTENT = random.Random(0).randbytes(100_000)
NAMES = ["logs/a.csv", "logs/b/1.csv", "logs/b/deep/2.csv", "logs/c.csv", "logs/day=1/ü +.csv"]


def test_the_manual_names_just_these_stores():
    page = (Path(__file__).parents[2] / "docs/storage.md").read_text(encoding="utf-8")
    assert re.findall(r"^\| `(\w+)://", page, re.MULTILINE) == STORES


@pytest.mark.parametrize("stand_in", STORES, indirect=True)
class TestStore:
    def test_a_range_is_exactly_its_bytes(self, stand_in):
        stand_in.put("big", CONTENT)
        store = store_of(url := f"{stand_in.root}/big")
        stored = store.look_up(url)
        assert stored.size == len(CONTENT)
        for start, stop in [(0, 1), (0, 40_000), (1, 2), (33_333, 77_777), (99_999, 100_000), (0, 100_000)]:
            assert store.read(stored, start, stop) == CONTENT[start:stop]
        assert store.look_up(f"{stand_in.root}/bi") is None

    def test_a_listing_is_whole_and_in_order(self, stand_in):
        for name in [*NAMES, "logs/_SUCCESS", "logs2/d.csv", "logs.csv"]:
            stand_in.put(name, name.encode())

        def found(pattern):
            files = find_files([f"{stand_in.root}/{pattern}"])
            return [file.read(0, file.size).tobytes().decode() for file in files]

        assert found(NAMES[-1]) == NAMES[-1:]
        if stand_in.root.startswith("http"):
            with pytest.raises(DataError, match="no file matches"):
                found("logs/")
            return
        assert found("logs") == found("logs/") == found("logs/**/*.csv") == NAMES
        assert found("logs/*.csv") == ["logs/a.csv", "logs/c.csv"]
        assert found("logs/?.csv") == ["logs/a.csv", "logs/c.csv"]
        with pytest.raises(DataError, match="no file matches"):
            found("log")

    def test_a_name_with_a_hash_sign_never_reads_another_object(self, stand_in):
        stand_in.put("a", b"other")
        stand_in.put("a#b", b"right")
        sign = "%23" if stand_in.root.startswith("http") else "#"
        assert read_bytes(f"{stand_in.root}/a{sign}b") == b"right"

    def test_a_denied_folder_is_an_error_and_not_empty(self, stand_in):
        for name in ("open/a.csv", "shut/b.csv"):
            stand_in.put(name, b"1")
        stand_in.deny("shut")
        assert find_files([f"{stand_in.root}/open/a.csv"])
        for pattern in ["shut/b.csv"] if stand_in.root.startswith("http") else ["shut", "shut/", "*/*.csv"]:
            with pytest.raises(DeniedError, match=r"/shut.* Check the credentials"):
                find_files([f"{stand_in.root}/{pattern}"])

    def test_a_file_is_replaced_whole_and_its_reader_is_told(self, stand_in):
        stand_in.put("out/file", CONTENT)
        [old] = find_files([url := f"{stand_in.root}/out/file"])

        def replace():
            with output_path(url) as temporary:
                temporary.write_bytes(CONTENT[::-1])

        if stand_in.root.startswith("http"):
            with pytest.raises(ConfigError, match="only read from"):
                replace()
            stand_in.put("out/file", CONTENT[::-1])
        else:
            replace()
            assert list(store_of(url).children(f"{stand_in.root}/out/")) == ["file"]
        assert stand_in.get("out/file") == read_bytes(url) == CONTENT[::-1]
        with pytest.raises(DataError, match="was replaced"):
            old.read(0, 50_000)


def test_a_store_whose_rename_keeps_the_old_file_in_silence_still_gets_the_new(memory, monkeypatch):
    """As WebHDFS does."""
    rename = type(memory).mv
    monkeypatch.setattr(type(memory), "mv", lambda self, old, new: self.exists(new) or rename(self, old, new))
    memory.pipe("/shop/file", b"old")
    with output_path("memory://shop/file") as temporary:
        temporary.write_bytes(b"new")
    assert memory.cat("/shop", recursive=True, on_error="omit") == {"/shop/file": b"new"}

    monkeypatch.setattr(type(memory), "mv", lambda self, old, new: None)
    with (
        pytest.raises(DataError, match="file: cannot be written"),
        output_path("memory://shop/file") as temporary,
    ):
        temporary.write_bytes(b"newer")
    assert memory.cat("/shop", recursive=True, on_error="omit") == {"/shop/file": b"new"}
