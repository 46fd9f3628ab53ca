"""No module reaches into an `Input` or a `Pipeline`, beyond the hooks that the manual shows."""

import ast
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.one_release

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "easyinput"
OWNERS = [PACKAGE / "pipeline.py", PACKAGE / "inputs" / "base.py"]


def private_attributes(source):
    """Each with whether it is reached through `self`, `cls` or `super()`."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
            yield node.attr, ast.unparse(node.value) in ("self", "cls", "super()")


def test_private_members_are_used_by_their_owners_alone():
    members = {name for path in OWNERS for name, is_own in private_attributes(path.read_text()) if is_own}
    members |= {name for path in OWNERS for name in re.findall(r"    def (_[a-z]\w*)", path.read_text())}
    hooks = set(re.findall(r"\b_[a-z]\w*", (ROOT / "docs" / "extending.md").read_text()))
    assert {"_input", "_find_files"} <= members - hooks
    used_outside = [
        f"{path.relative_to(ROOT)}: {name}"
        for path in PACKAGE.rglob("*.py")
        for name, is_own in private_attributes(path.read_text())
        if not is_own and name in members - hooks and path != OWNERS[0]
    ]
    from_pipeline = {name for name, is_own in private_attributes(OWNERS[0].read_text()) if not is_own}
    assert not used_outside
    # One pipeline hands these to another.
    assert from_pipeline == {"_locating", "_schemas"}
