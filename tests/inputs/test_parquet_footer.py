import base64
import gzip
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as pe
import pytest

from easyinput import DataError
from easyinput.formats.parquet.footer import Footer
from tests.support import pipeline, read, write_file

ROWS = 37
TABLE = pa.table({"n": range(ROWS), "tags": [[n, n] for n in range(ROWS)]})
EXPECTED = {"n": list(range(ROWS)), "tags": [[n, n] for n in range(ROWS)]}


def written(**options):
    pq.write_table(TABLE, target := io.BytesIO(), store_schema=False, write_statistics=False, **options)
    return target.getvalue()


def reading(folder, content, names=("n", "tags")):
    features = {"n": "PassThrough(n)", "tags": "Tag(tags) num_buckets: 99"}
    fields = " ".join(f"{name}:INT64" for name in names)
    options = "input_type: ParquetInput batch_size: 99"
    return pipeline(folder, fields, [features[name] for name in names], content, options)


def with_counts(**counts):
    """Thrift writes each of the three counts as the next field, of 64 bits, doubled."""
    before, *rest = written().rsplit(bytes([0x16, 2 * ROWS]), 3)
    for name, after in zip(("file", "chunk", "group"), rest, strict=True):
        before += bytes([0x16, 2 * counts.get(name, ROWS)]) + after
    return before


@pytest.mark.parametrize("count", [0, 5])
def test_the_row_groups_count_where_the_total_is_too_low(tmp_path, count):
    content = with_counts(file=count)
    assert pq.read_metadata(io.BytesIO(content)).num_rows == count
    pipe = reading(tmp_path, content)
    assert read(pipe) == EXPECTED
    assert [n for at in range(3) for n in read(pipe, shard=(at, 3))["n"]] == EXPECTED["n"]


@pytest.mark.parametrize(
    "counts",
    [
        {"file": 50},
        {"group": 5},
        {"group": 50},
        {"chunk": 5},
        {"file": 5, "group": 5},
        {"file": 0, "group": 0},
    ],
)
def test_other_counts_that_disagree_are_an_error(tmp_path, counts):
    with pytest.raises(DataError, match="data: the Parquet footer is wrong"):
        read(reading(tmp_path, with_counts(**counts)))


def test_no_changed_byte_of_the_footer_aborts_or_changes_a_row(tmp_path):
    content = written()
    pipe = reading(tmp_path, content)
    footer_bytes = int.from_bytes(content[-8:-4], "little") + 8
    refusals = 0
    for at in range(len(content) - footer_bytes, len(content)):
        write_file(tmp_path / "data", content[:at] + bytes([content[at] ^ 2]) + content[at + 1 :])
        try:
            assert read(pipe) == EXPECTED
        except DataError as error:
            assert str(error).startswith(str(tmp_path / "data"))
            refusals += 1
    assert refusals > 50


class OpenKeys(pe.KmsClient):
    def wrap_key(self, key, master_key):
        return base64.b64encode(key)


def encrypted(plaintext_footer):
    config = pe.EncryptionConfiguration("k", column_keys={"k": ["n"]}, plaintext_footer=plaintext_footer)
    factory = pe.CryptoFactory(lambda _: OpenKeys())
    return written(encryption_properties=factory.file_encryption_properties(pe.KmsConnectionConfig(), config))


@pytest.mark.parametrize("plaintext_footer", [False, True])
def test_encryption_is_named(tmp_path, plaintext_footer):
    with pytest.raises(DataError, match="data: this Parquet file is encrypted"):
        read(reading(tmp_path, encrypted(plaintext_footer)))


def test_compression_around_the_file_is_named(tmp_path):
    with pytest.raises(DataError, match="data: a Parquet file cannot be read inside gzip"):
        read(reading(tmp_path, gzip.compress(written())))


def test_a_column_that_is_not_encrypted_is_read(tmp_path):
    assert read(reading(tmp_path, encrypted(True), ["tags"])) == {"tags": EXPECTED["tags"]}


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BINARY_PACKED"])
def test_many_wide_files_are_read_from_footers_that_wait_unparsed(tmp_path, monkeypatch, encoding):
    opened = []
    monkeypatch.setattr(
        "easyinput.formats.parquet.file.Footer", lambda *args: opened.append(Footer(*args)) or opened[-1]
    )
    (tmp_path / "in").mkdir()
    for file in range(12):
        columns = [f"c{at}" for at in range(150)][:: -1 if file == 10 else 1]
        table = pa.table({name: [file, 100 + int(name[1:]), 1000 + file] for name in columns})
        options = {"row_group_size": 2, "use_dictionary": False, "column_encoding": encoding}
        pq.write_table(table, tmp_path / "in" / f"{file:02}", **options)
    options = "input_type: ParquetInput batch_size: 99"
    pipe = pipeline(tmp_path, "c7:INT64", ["PassThrough(c7)"], None, options, path=tmp_path / "in")
    assert read(pipe) == {"c7": [value for file in range(12) for value in (file, 107, 1000 + file)]}
    assert [isinstance(footer._metadata, bytes) for footer in opened] == [False] * 8 + [True] * 4


def test_a_compacted_footer_names_encryption_too(tmp_path, monkeypatch):
    monkeypatch.setattr("easyinput.formats.parquet.file._MOST_PARSED_FOOTERS", 0)
    monkeypatch.setattr("easyinput.formats.parquet.footer._LEAST_COMPACTED_BYTES", 0)
    assert read(reading(tmp_path, encrypted(True), ["tags"])) == {"tags": EXPECTED["tags"]}
    with pytest.raises(DataError, match="data: this Parquet file is encrypted"):
        read(reading(tmp_path, encrypted(True)))
