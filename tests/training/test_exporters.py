import pytest

from easyinput.errors import ConfigError
from easyinput.protos.export_pb2 import ExportConfig
from easyinput.training.exporters import Exporter

DIRECTIONS = {"auc": True, "loss": False}


def exported(model_dir, values, **options):
    """The values whose checkpoints have an export after a run, oldest first."""
    exporter = Exporter(ExportConfig(**options), model_dir, DIRECTIONS)
    for value in values:

        def export(directory, value=value):
            directory.mkdir()
            (directory / "value").write_text(str(value))

        exporter.after_checkpoint({"auc": value, "loss": value}, export)
    exporter.after_training(export)
    return [int(file.read_text()) for file in sorted(model_dir.glob("export/*/*/value"))]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [4]),
        ({"exporter_type": "none"}, []),
        ({"exporter_type": "latest", "exports_to_keep": 2}, [1, 4]),
        ({"exporter_type": "best"}, [7]),
        ({"exporter_type": "best", "exports_to_keep": 3}, [5, 7]),
        ({"exporter_type": "best", "best_exporter_metric": "loss"}, [1]),
    ],
)
def test_each_type_keeps_its_exports(tmp_path, options, expected):
    assert exported(tmp_path, [5, 7, 1, 4], **options) == expected


def test_a_continued_run_must_beat_the_earlier_best(tmp_path):
    exported(tmp_path, [None, 7], exporter_type="best")
    assert exported(tmp_path, [6, None], exporter_type="best") == [7]


def test_a_continued_run_keeps_the_earlier_final_export(tmp_path):
    exported(tmp_path, [1])
    assert exported(tmp_path, [2]) == [1, 2]


def test_a_metric_that_the_run_lacks_is_refused_before_training(tmp_path):
    with pytest.raises(ConfigError, match=r'compares "gauc".*Did you mean auc'):
        Exporter(ExportConfig(exporter_type="best", best_exporter_metric="gauc"), tmp_path, DIRECTIONS)
