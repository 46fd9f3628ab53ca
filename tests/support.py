"""Writing small configs and data files, and reading their rows as plain lists.

    pipe = pipeline(tmp_path, "y:INT32 tags:STRING=none", ["Tag(tags) hash_bucket_size: 10"], "1,a|b\\n")
    assert read(pipe) == {"tags": [["a", "b"]], "labels/y": [1]}

Fields are `name:TYPE[=default]`, and one named `y` is the label. A feature is `Kind(input,...) text-proto`.
"""

import gzip
import re
from pathlib import Path

import tensorflow as tf
import yaml

import easyinput

DECODERS = ("COMPILED", "GRAPH")
_DEFAULTS = {"input_type": "CSVInput", "batch_size": "2", "shuffle": "false", "num_epochs": "1"}
_FORMATS = {"examples": "TFRecordInput", "parquet": "ParquetInput"}


def config_text(fields, features=(), options="", top="", path=None):
    """`options` goes inside data_config, and `top` at the top level."""
    data = [f"{name}: {value}" for name, value in _DEFAULTS.items() if not re.search(rf"\b{name}:", options)]
    for field in fields.split():
        name, kind, default = re.fullmatch(r"(.+?):(\w+)(?:=(.*))?", field).groups()
        default = "" if default is None else f' default_val: "{default}"'
        data.append(f'input_fields {{ input_name: "{name}" input_type: {kind}{default} }}')
        data += ['label_fields: "y"'] * (name == "y")
    lines = [top, "data_config {", *data, options, "}"]
    if path is not None:
        lines += [f'train_input_path: "{path}"', f'eval_input_path: "{path}"']
    for feature in features:
        kind, inputs, rest = re.fullmatch(r"(\w+)\((.*?)\)(.*)", feature, re.S).groups()
        names = " ".join(f'input_names: "{name}"' for name in inputs.split(","))
        lines.append(f"feature_configs {{ {names} feature_type: {kind}Feature{rest} }}")
    return "\n".join(lines) + "\n"


def _feature(value):
    values = [] if value is None else value if isinstance(value, list) else [value]
    if not values:
        return tf.train.Feature()
    if isinstance(values[0], (str, bytes)):
        return tf.train.Feature(bytes_list={"value": [tf.compat.as_bytes(v) for v in values]})
    kind = "float_list" if isinstance(values[0], float) else "int64_list"
    return tf.train.Feature(**{kind: {"value": values}})


def example(row):
    """A dict, serialized. A tuple in it becomes a SequenceExample's feature list. Bytes stay as they are."""
    if isinstance(row, bytes):
        return row
    message = tf.train.SequenceExample()
    for name, value in row.items():
        if isinstance(value, tuple):
            message.feature_lists.feature_list[name].feature.extend(map(_feature, value))
        else:
            message.context.feature[name].CopyFrom(_feature(value))
    return message.SerializeToString(deterministic=True)


def write_file(path, content):
    """Text, bytes, or `{text, encoding, gzip}`, `{examples, compression}`, `{parquet}` or `{yaml}`.

    In the dicts, `cut` drops that many of the last bytes.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    spec = content if isinstance(content, dict) else {"text": content}
    if "examples" in spec:
        with tf.io.TFRecordWriter(str(path), spec.get("compression", "")) as writer:
            for row in spec["examples"]:
                writer.write(example(row))
    elif "parquet" in spec:
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.table(spec["parquet"]), path)
    elif "yaml" in spec:
        path.write_text(yaml.safe_dump(spec["yaml"]))
    else:
        text = spec["text"]
        raw = text if isinstance(text, bytes) else text.encode(spec.get("encoding", "utf-8"))
        path.write_bytes(gzip.compress(raw) if spec.get("gzip") else raw)
    if "cut" in spec:
        path.write_bytes(path.read_bytes()[: -spec["cut"]])
    return path


def write_config(folder, fields, features=(), data=None, options="", top="", path=None):
    """`data`, as `write_file` takes it, becomes the file `data` and sets the input type and paths."""
    if data is not None:
        path = write_file(Path(folder) / "data", data)
        for key, input_type in _FORMATS.items():
            if isinstance(data, dict) and key in data and not re.search(r"^\s*input_type:", options):
                options = f"input_type: {input_type} {options}"
    return write_file(Path(folder) / "pipeline.config", config_text(fields, features, options, top, path))


def pipeline(*args, **kwargs):
    """Takes what `write_config` does."""
    return easyinput.Pipeline.from_file(write_config(*args, **kwargs))


def plain(value):
    """A dense, ragged or sparse tensor as nested lists without padding."""
    if isinstance(value, (tf.SparseTensor, tf.compat.v1.SparseTensorValue)):
        rows = [[] for _ in range(int(value.dense_shape[0]))]
        for index, item in zip(plain(value.indices), plain(value.values), strict=True):
            cell = rows
            for position in index[:-1]:
                cell.extend([] for _ in range(position + 1 - len(cell)))
                cell = cell[position]
            cell.append(item)
        return rows
    for method in ("to_list", "numpy", "tolist"):
        if hasattr(value, method):
            return plain(getattr(value, method)())
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else value


def flatten(batch, prefix=""):
    """A batch as plain lists by key. Labels go under `labels/`, and `/` steps into a nested dict."""
    if type(batch) is tuple:
        return flatten(batch[0]) | flatten(batch[1], "labels/")
    if isinstance(batch, dict):
        return {k: v for name, part in batch.items() for k, v in flatten(part, f"{prefix}{name}/").items()}
    return {prefix[:-1]: plain(batch)}


def rows_of(flat_batches):
    """Each key's rows over all batches."""
    batches = list(flat_batches)
    return {key: [row for batch in batches for row in batch[key]] for key in (batches or [{}])[0]}


def read(pipe, mode="eval", encoded=False, shard=(0, 1)):
    """Each key's rows in one pass. A bad row raises DataError."""
    return rows_of(map(flatten, pipe.batches(mode, encoded=encoded, shard=shard)))


def open_input(config, kind="CSVInput", **more):
    """An `Input` for a config file, reading its train_input_path; and the config."""
    loaded = easyinput.load_config(config)
    path = loaded.train_input_path or None
    return easyinput.Input.create_class(kind)(
        loaded.data_config, loaded.feature_configs, path, **more
    ), loaded


def serve(config, request):
    """The parsed features of a request, and each placeholder's name under `placeholders/`."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        loaded = easyinput.load_config(config)
        reader = easyinput.Input.create_class("CSVInput")(loaded.data_config, loaded.feature_configs, None)
        export = loaded.export_config
        build = reader.create_multi_placeholders if export.multi_placeholder else reader.create_placeholders
        inputs, features = build(export)
        assert set(inputs) == set(request)
        served = flatten(session.run(features, {inputs[name]: value for name, value in request.items()}))
        return served | {f"placeholders/{name}": [tensor.name] for name, tensor in inputs.items()}
