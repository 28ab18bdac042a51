"""The real servers that some tests need."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from gsv.protocol.errors import NotFound

os.environ["PATH"] += f"{os.pathsep}{Path(__file__).parents[2] / '.tools/conda/bin'}"  # where .ci/run installs them


@contextmanager
def needing_programs():
    """Without one, the test is skipped, or in CI fails."""
    try:
        yield
    except NotFound as missing:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing.message)
