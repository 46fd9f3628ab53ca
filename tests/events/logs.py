"""Small event logs, what `prepare` writes for them, and a plain loop that says what it should."""

import csv
import io

import pyarrow.parquet as pq

import easyinput
from easyinput.cli import main
from easyinput.config import split_paths
from tests.support import config_text, write_file


def csv_text(rows, names):
    text = io.StringIO()
    writer = csv.DictWriter(text, names, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def write_log_config(folder, fields, log, features=(), options="with_header: true", top=None):
    """`log` goes inside event_log. Without `top`, the training input is the file `log` of the folder."""
    top = f'train_input_path: "{folder / "log"}"' if top is None else top
    text = config_text(fields, features, options, f"{top}\nevent_log {{ {log} }}")
    return write_file(folder / "log.config", text)


def prepared(folder, *args, **kwargs):
    """The new config's path. It takes what `write_log_config` does."""
    config = write_log_config(folder, *args, **kwargs)
    assert main(["prepare", str(config), "--output_path", str(folder / "out")]) == 0
    return folder / "out/pipeline.config"


def refusal(folder, capsys, *args, **kwargs):
    config = write_log_config(folder, *args, **kwargs)
    assert main(["prepare", str(config), "--output_path", str(folder / "out")]) != 0
    assert not list(folder.glob("*out*"))
    return capsys.readouterr().err


def rows_at(paths):
    return [row for path in split_paths(paths) for row in pq.read_table(path).to_pylist()]


def rows_of(config, mode="train"):
    return rows_at(getattr(easyinput.load_config(config), f"{mode}_input_path"))


def column(config, name, mode="train"):
    return [row[name] for row in rows_of(config, mode)]


def in_time_order(rows, order_by=None):
    return sorted(rows, key=lambda row: (row["ts"], row[order_by] if order_by else 0))


def seen_by(row, rows, by, where=lambda event: True, delay=0, order_by=None):
    """The events that the row may know, oldest first."""

    def is_earlier(event):
        is_settled = order_by and not delay and event["ts"] == row["ts"] and event[order_by] < row[order_by]
        return event["ts"] < row["ts"] - delay or is_settled

    def has_its_key(event):
        return all(row[name] is not None and event[name] == row[name] for name in by)

    return in_time_order(
        [each for each in rows if has_its_key(each) and is_earlier(each) and where(each)], order_by
    )
