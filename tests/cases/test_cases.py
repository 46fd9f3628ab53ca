"""Small inputs with their right results, one YAML entry each, read with both decoders.

| key | meaning |
| --- | --- |
| fields, features, options, top | the config, as `support.config_text` takes it |
| files, path | each name's content, as `support.write_file` takes it; the input path, by default all files |
| mode, encoded, shards | how to read: by default eval, parsed, one shard. Shards' rows are compared sorted |
| serve | values for the serving placeholders, instead of files |
| expect, batches, absent | each key's rows; the batches one by one; keys that must not be there |
| error, warns | texts that the exception, or a warning, must hold |
"""

import itertools
import math
from pathlib import Path

import pytest
import tensorflow as tf
import yaml

import easyinput
from tests import support


class _Loader(yaml.SafeLoader):
    """`!hash [text, buckets]` is the id that TensorFlow gives the text."""


def _hash(loader, node):
    text, buckets = loader.construct_sequence(node)
    return int(tf.strings.to_hash_bucket_fast(str(text), buckets))


_Loader.add_constructor("!hash", _hash)

CASES = [
    pytest.param(case, decoder, id=f"{file.stem}-{case['name']}-{decoder}")
    for file in sorted(Path(__file__).parent.glob("*.yaml"))
    for case in yaml.load(file.read_text("utf-8"), _Loader)
    # Serving always uses the graph decoder.
    for decoder in (["GRAPH"] if "serve" in case else support.DECODERS)
]


def _same(got, want):
    if isinstance(want, list):
        return isinstance(got, list) and len(got) == len(want) and all(map(_same, got, want))
    if isinstance(want, float):
        return isinstance(got, float) and math.isclose(got, want, rel_tol=1e-5, abs_tol=1e-7)
    return type(got) is type(want) and got == want


def _compare(got, want):
    for key, rows in want.items():
        assert _same(got[key], rows), f"{key}: got {got[key]!r}, expected {rows!r}"


def _batches(case, decoder):
    files, top = case.get("files", {}), case.get("top", "")
    for name, content in files.items():
        support.write_file(Path(name), content)
    path = None if "feature_spec" in top else case.get("path", ",".join(files))
    options = f"{case.get('options', '')} decoder: {decoder}"
    config = support.write_config(
        ".", case.get("fields", ""), case.get("features", []), None, options, top, path
    )
    if "serve" in case:
        return [support.serve(config, case["serve"])]
    pipe, count = easyinput.Pipeline.from_file(config), case.get("shards", 1)
    mode, encoded = case.get("mode", "eval"), case.get("encoded", False)
    # A case runs twice anyway, so each decoder also covers one of the two fronts.
    front = pipe.dataset if decoder == "COMPILED" else pipe.batches
    shards = (front(mode, encoded=encoded, shard=(index, count)) for index in range(count))
    return [support.flatten(batch) for shard in shards for batch in itertools.islice(shard, 1000)]


@pytest.mark.parametrize(("case", "decoder"), CASES)
def test_case_gives_its_result(case, decoder, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    if "error" in case:
        with pytest.raises((easyinput.EasyInputError, tf.errors.OpError)) as caught:
            _batches(case, decoder)
        assert not [part for part in case["error"] if str(part) not in str(caught.value)], str(caught.value)
        return
    batches = _batches(case, decoder)
    rows = support.rows_of(batches)
    _compare({key: sorted(rows[key]) for key in rows} if "shards" in case else rows, case.get("expect", {}))
    assert not set(case.get("absent", [])) & set(rows)
    if "batches" in case:
        for got, want in zip(batches, case["batches"], strict=True):
            _compare(got, want)
    warnings = " ".join(record.getMessage() for record in caplog.records if record.levelname == "WARNING")
    assert not [part for part in case.get("warns", []) if str(part) not in warnings], warnings
