import json
import shutil

import pytest
from google.protobuf import text_format

from easyinput.config import load_config
from easyinput.errors import ConfigError, DataError
from easyinput.models.heads import BinaryHead
from easyinput.protos.eval_pb2 import EvalConfig
from easyinput.protos.export_pb2 import ExportConfig
from easyinput.spec import OutputSpec
from easyinput.training import jobs
from easyinput.training.checkpoint_evaluator import CheckpointMetrics
from easyinput.training.evaluation import Evaluation, ListLayout
from easyinput.training.exporters import BestExporter, Exporter
from tests.training.shop import ENGINE, ROWS, write_shop


def create_exporter(model_dir, evaluate=None, **options):
    config = ExportConfig(**options)
    if config.exporter_type != "best":
        return Exporter(config, model_dir)
    metrics = text_format.Parse("metrics_set { auc {} hit_rate_at_topk { topk: 5 } }", EvalConfig())
    evaluation = Evaluation(metrics, [BinaryHead(OutputSpec("y", "int64"), "", 1)], ListLayout(5))
    return BestExporter(config, model_dir, evaluation, evaluate)


def exported(model_dir, values, judge=lambda value: value, checksums=None, **options):
    """The values whose checkpoints have an export after a run, oldest first.

    A checkpoint holds its value, and `judge` makes the metrics of it. A value also serves as the step.
    """

    def evaluate(prefix):
        value = int(prefix.with_name(f"{prefix.name}.index").read_text())
        results = {**dict.fromkeys(["auc", "loss"], judge(value)), "global_step": value}
        return CheckpointMetrics(prefix, results, next(checksums) if checksums else 0)

    exporter = create_exporter(model_dir, evaluate, **options)
    exporter.before_training()
    for value in values:

        def export(directory, value=value):
            directory.mkdir()
            (directory / "value").write_text(str(value))

        (model_dir / f"model.ckpt-{value}.index").write_text(str(value))
        exporter.after_checkpoint(evaluate(model_dir / f"model.ckpt-{value}"), export)
    exporter.after_training(export)
    return [int(file.read_text()) for file in sorted(model_dir.glob("export/*/*/value"))]


def remove(model_dir, *patterns):
    for path in [path for pattern in patterns for path in model_dir.glob(pattern)]:
        path.unlink()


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


@pytest.mark.parametrize(
    "lost",
    [[], ["model.ckpt-*", "best_eval_result.txt"], ["best.ckpt-*"]],
    ids=["nothing", "checkpoints and record", "the copy, as in version 1"],
)
def test_a_continued_run_must_beat_the_earlier_best_on_its_own_rows(tmp_path, lost):
    exported(tmp_path, [3, 7], exporter_type="best")
    remove(tmp_path, *lost)
    assert exported(tmp_path, [6], lambda value: value + 10, exporter_type="best") == [7]
    assert json.loads((tmp_path / "best_eval_result.txt").read_text())["auc"] == 17
    assert exported(tmp_path, [8], lambda value: value - 10, exporter_type="best") == [8]
    assert [path.read_text() for path in tmp_path.glob("best.ckpt-*")] == ["8"]


@pytest.mark.parametrize("record", ['{"auc": 7, "global_step": 7}', '{"auc": 7, "glo', "null"])
def test_an_export_that_cannot_be_judged_stays_and_the_error_gives_the_way_out(tmp_path, record):
    exported(tmp_path, [7], exporter_type="best")
    remove(tmp_path, "*.ckpt-*")
    (tmp_path / "best_eval_result.txt").write_text(record)
    with pytest.raises(DataError, match=r"cannot be compared .* Move .*export/best elsewhere"):
        exported(tmp_path, [8], exporter_type="best")
    shutil.move(tmp_path / "export/best", tmp_path / "kept")
    assert exported(tmp_path, [2], exporter_type="best") == [2]


def test_rows_that_change_during_a_run_have_the_best_judged_again(tmp_path):
    judged = []

    def judge(value):
        judged.append(value)
        return value if len(judged) == 1 else value + 10

    assert exported(tmp_path, [7, 6], judge, iter([1, 2, 2]), exporter_type="best") == [7]


def test_rows_that_differ_on_every_pass_cost_no_export(tmp_path, caplog):
    assert exported(tmp_path, [6, 7], checksums=iter(range(9)), exporter_type="best") == [6, 7]
    assert "could not be judged on the same rows" in caplog.text


def test_a_run_whose_metric_is_always_null_says_that_it_exported_nothing(tmp_path):
    with pytest.raises(DataError, match='nothing was exported, since "auc" was null'):
        exported(tmp_path, [1, 2], lambda value: None, exporter_type="best")


def test_a_continued_run_keeps_the_earlier_final_export(tmp_path):
    exported(tmp_path, [1])
    assert exported(tmp_path, [2]) == [1, 2]


@pytest.mark.parametrize(
    ("metric", "complaint"), [("gauc", r'compares "gauc".*Did you mean auc'), ("hr@5", "at most 5 items")]
)
def test_a_metric_that_the_run_cannot_give_is_refused_before_training(tmp_path, metric, complaint):
    with pytest.raises(ConfigError, match=complaint):
        create_exporter(tmp_path, exporter_type="best", best_exporter_metric=metric)


def test_after_a_change_of_eval_rows_the_earlier_export_is_judged_on_them(tmp_path):
    """More steps lower the loss on the shop's rows, and raise it where the clicks are reversed."""
    config = load_config(write_shop(tmp_path))
    config.export_config.exporter_type = "best"
    config.export_config.best_exporter_metric = "loss"
    config.train_config.keep_checkpoint_max = 1
    config.train_config.num_steps = 5
    first = jobs.train(config, ENGINE)
    (tmp_path / "other.csv").write_text("".join(f"{1 - y},{user},{item},0\n" for y, user, item, _ in ROWS))
    config.eval_input_path = str(tmp_path / "other.csv")
    exports = list(tmp_path.glob("model/export/best/*"))
    for steps in (20, 30):
        config.train_config.num_steps = steps
        later = jobs.train(config, ENGINE, continue_train=True)
    record = json.loads((tmp_path / "model/best_eval_result.txt").read_text())
    assert first["loss"] < record["loss"] < later["loss"]
    assert record["global_step"] == 5
    assert list(tmp_path.glob("model/export/best/*")) == exports
