"""Finding the real servers that some tests need."""

import os
import shutil
import socket
from pathlib import Path

import pytest

_CONDA = Path(__file__).parents[2] / ".tools" / "conda" / "bin"  # where .ci/run installs them


def program(name, how_to_get_it, *folders):
    """Without it the test is skipped, or in CI fails."""
    places = [os.environ["PATH"], str(_CONDA), *map(str, folders)]
    if not (found := shutil.which(name, path=os.pathsep.join(places))):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"No `{name}` found. {how_to_get_it}")
    return Path(found).resolve()


def temporal_program():
    return program(
        "temporal", "For the Temporal tests: micromamba create -p .tools/conda -c conda-forge temporalio-cli"
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
