"""What some tests need, and only CI is sure to have."""

import os

import pytest


def require(is_there, lack):
    """Skips the test if it is not there. In CI the test fails, so that none is left out unnoticed."""
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(lack)
