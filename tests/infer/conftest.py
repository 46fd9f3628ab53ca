import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

import easyinput
import easyinput.formats.parquet.file  # Before `small_splits`, or it would keep that size for good.
from easyinput.cli import main
from tests.support import read, write_file


@dataclass
class Outcome:
    status: int
    said: str
    path: Path

    @property
    def config(self):
        assert self.status == 0, self.said
        return easyinput.load_config(self.path)

    @property
    def features(self):
        return {each.feature_name or each.input_names[0]: each for each in self.config.feature_configs}

    def kind(self, key):
        feature = self.features[key]
        return feature.FeatureType.Name(feature.feature_type).removesuffix("Feature")

    def rows(self):
        """What the config makes of every row of the data, in the parsed form."""
        whole = self.config.train_input_path.partition("#random=")[0]
        overrides = {"eval_input_path": whole, "data_config.eval_batch_size": 100_000}
        return read(easyinput.Pipeline.from_file(self.path, overrides))


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    """Runs `easyinput init` on the file `data`, which is written from what `write_file` takes."""
    monkeypatch.chdir(tmp_path)

    def run(content, flags="--label y"):
        if content is not None:
            write_file(tmp_path / "data", content)
        status = main(["init", "data", "-o", "first.config", "--force", *shlex.split(flags)])
        return Outcome(status, "".join(capsys.readouterr()), tmp_path / "first.config")

    return run
