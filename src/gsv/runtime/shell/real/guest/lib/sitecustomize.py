"""Python runs this at its start in the sandbox."""

from __future__ import annotations

import errno
import os
import site
import sys

TYPE_CHECKING = False  # importing `typing` would add milliseconds to each start of Python
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_LIBRARIES = "/opt/gsv/libraries"


def _also_for_folders(rename: Callable[..., None]) -> Callable[..., None]:
    """An overlay cannot rename a folder of its lower layer, and leaves it to the program to copy it, as `mv` does."""

    def renaming(source: Any, goal: Any, **options: Any) -> None:
        try:
            rename(source, goal, **options)
        except OSError as error:
            if error.errno != errno.EXDEV or options or not os.path.isdir(source):
                raise
            import shutil

            if os.path.lexists(goal):
                os.rmdir(goal)
            shutil.copytree(source, goal, symlinks=True)
            shutil.rmtree(source)

    return renaming


os.rename, os.replace = _also_for_folders(os.rename), _also_for_folders(os.replace)

# gsv's libraries come after what the account has installed. They are built for one version, and no virtual environment.
if sys.prefix == sys.base_prefix and os.environ.get("GSV_PYTHON") == "{}.{}".format(*sys.version_info):
    _system = [at for at, path in enumerate(sys.path) if path in site.getsitepackages()]
    sys.path.insert(min(_system, default=len(sys.path)), _LIBRARIES)
