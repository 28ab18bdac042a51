"""What the prompt says of the native shell: which one it is, and what it has."""

import shutil
import sysconfig
from functools import cache
from pathlib import Path

from gsv.kernel.config.settings import Settings
from gsv.kernel.store.transaction import Tx
from gsv.runtime.shell import engines

_LIBRARIES = ("pandas", "numpy", "matplotlib", "openpyxl", "docx", "pptx", "pypdf", "reportlab", "PIL")
_PROGRAMS = ("git", "node", "jq")
_EMULATED = (
    "an emulated bash with text utilities and a small subset of Python. It has no other programs or libraries, and"
    " refuses what it cannot do. If a task needs more, tell your owner that `gsv doctor` says how to get the real one."
)


def description(tx: Tx) -> str:
    """Completes "Shell is ...". Call it off the event loop."""
    return _real() if engines.chosen(Settings(tx)) == "real" else _EMULATED


@cache  # so that the prompt stays the same while the kernel runs
def _real() -> str:
    libraries = [name for name in _LIBRARIES if Path(sysconfig.get_path("purelib"), name).is_dir()]
    python = f"python ({', '.join(libraries)})" if libraries else "python"
    programs = ", ".join([python, *filter(_is_in_sandbox, _PROGRAMS)])
    installing = "`pip install` and `npm install` last" if _is_in_sandbox("npm") else "`pip install` lasts"
    return f"real bash in a Linux sandbox, with {programs}. {installing}. A long script returns a sessionId to poll."


def _is_in_sandbox(program: str) -> bool:
    found = shutil.which(program, path="/usr/local/bin:/usr/bin")
    return found is not None and Path(found).resolve().is_relative_to("/usr")
