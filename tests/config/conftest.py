from pathlib import Path

import pytest

SHOP = """\
data_config {
  input_fields { input_name: "clicked" input_type: INT64 }
  input_fields { input_name: "city" }
  input_fields { input_name: "tags" }
  input_fields { input_name: "price" input_type: FLOAT }
  label_fields: "clicked"
}
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a config in a fresh working directory. The given text starts on line 8, after `SHOP`."""
    monkeypatch.chdir(tmp_path)

    def write(text="", name="shop.config", start=SHOP):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(start + text, encoding="utf-8")
        return name

    return write
