import subprocess
import sys

import pytest

from easyinput.errors import ConfigError
from easyinput.reading.files import find_files
from easyinput.storage.urls import folder_of, is_url, joined, masked, shown, without_secrets

pytestmark = pytest.mark.one_release


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("s3://shop/day=1/part-?.csv", None),
        ("s3://shop/part-?/day=1/a@b.csv", None),
        ("s3://shop/10:30/a@b.csv", None),
        ("http://store:9000/a@b.csv", None),
        ("abfs://box@account/a.csv", None),
        ("data/what?a=1", None),
        ("s3://id:ab/c+d@shop/a.csv", "s3://id:***@shop/a.csv"),
        ("sftp://me:p@ss@store:22/a@b.csv", "sftp://me:***@store:22/a@b.csv"),
        ("ftp://me:1234@store/a.csv", "ftp://me:***@store/a.csv"),
        ("https://token@store/a.csv?signed", "https://***@store/a.csv"),
        ("az://box/a.csv?sv=1&sig=x/y", "az://box/a.csv"),
        ("s3://id:/ab+c@shop/a.csv", "s3://id:***@shop/a.csv"),
        ("https://token:@store/a.csv", "https://***@store/a.csv"),
        ("http://store:80?mail=a@b&sig=x", "http://store:80"),
        ("http://[::1]:80/a@b.csv", None),
        ("simplecache::https://token@store/a.csv?signed", "simplecache::https://***@store/a.csv"),
        ("zip://a.csv::ftp://me:pw@store/a.zip", "zip://a.csv::ftp://me:***@store/a.zip"),
    ],
)
def test_a_url_is_shown_without_its_secrets_and_otherwise_whole(url, expected):
    assert shown(url) == (expected or url)


def test_each_url_of_a_list_or_a_message_loses_its_secrets():
    text = "403, url='https://store/a?sig=1,2' in a.csv,ftp://me:pw@store/b,https://store/c?sig=3"
    assert without_secrets(text) == "403, url='https://store/a' in a.csv,ftp://me:***@store/b,https://store/c"


def test_a_quote_does_not_end_a_query():
    assert without_secrets("(https://store/a?name*=UTF-8''a&sig=1).") == "(https://store/a)."


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (
            "a.csv,https://store/b?sig=1,2, ftp://me:p w@store/c",
            "a.csv,https://store/b?***, ftp://me:***@store/c",
        ),
        ("https://store/b?download=true", None),
        ("https://store/b?download=true&key=1", "https://store/b?***"),
        ("s3://shop/part-?.csv,http://store:80/a.csv,b@c.csv", None),
    ],
)
def test_a_list_of_paths_is_masked_only_where_it_may_hold_a_secret(paths, expected):
    assert masked(paths) == (expected or paths)


def test_paths_join_to_a_url_as_to_a_folder():
    assert joined(folder_of("s3://shop/conf/a.config"), "../data/./b.csv") == "s3://shop/data/b.csv"
    assert joined(folder_of("s3://shop/a.config"), "b.csv") == "s3://shop/b.csv"
    assert joined(folder_of("https://store/a/b.yaml?key=1/2"), "c.csv") == "https://store/a/c.csv?key=1/2"
    assert joined("s3://shop/conf", "/data/b.csv") == "/data/b.csv"
    assert joined("conf", "gs://other/b.csv") == "gs://other/b.csv"
    assert not is_url("logs/http://a") and not is_url("C://data")


@pytest.mark.parametrize(
    ("url", "package", "extra"), [("s3://a/b", "s3fs", "s3"), ("memory://a/b", "fsspec", "remote")]
)
def test_a_missing_extra_says_what_to_install(url, package, extra, s3, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, "easyinput.storage.s3", raising=False)
    with pytest.raises(ConfigError, match=rf"{url}: .* package {package}.*pip install '.\[{extra}\]'"):
        find_files([url])


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("cloud://a/b", "cloud://a/b: a package for cloud:// is missing: .*cloudfs"),
        ("s33://a/b", r"no installed package reads s33://. Did you mean s3://\?"),
        ("simplecache::s3://a/b", "chained URLs are not read"),
        ("zip://b::s3://a/b.zip", "chained URLs are not read"),
        ("oss://a/b", "oss:// is not read.* Write s3://"),
        ("s3://id:secret@shop/a", r"^s3://id:\*\*\*@shop/a: an S3 URL is s3://BUCKET/KEY. Keys go in AWS_"),
    ],
)
def test_a_url_that_cannot_be_used_is_refused_by_its_cause(url, message, s3, monkeypatch):
    from fsspec.registry import known_implementations

    # Made up, since a real cloud's package may be installed, and would go to that cloud.
    monkeypatch.setitem(
        known_implementations, "cloud", {"class": "no_such_package.Files", "err": "Get cloudfs"}
    )
    with pytest.raises(ConfigError, match=message):
        find_files([url])


def test_local_paths_do_not_import_fsspec():
    code = (
        "import sys, easyinput.config; from easyinput.reading.files import find_files;"
        f"find_files([{__file__!r}])[0].read(0, 9); assert 'fsspec' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)
