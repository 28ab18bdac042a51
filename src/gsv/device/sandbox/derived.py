"""What tools make and can make again. It is neither searched for secrets nor kept for undo."""

import os
import posixpath
import re

_CACHE = re.compile(
    r"__pycache__|\.(pytest|mypy|ruff|parcel)[_-]cache|\.(hypothesis|nyc_output|eslintcache)|\.coverage(\.[^/]+\.\w+)?"
)
_SIGNS = ("pyvenv.cfg", "CACHEDIR.TAG")


def is_cache(path: str) -> bool:
    return bool(_CACHE.fullmatch(posixpath.basename(path)))


def is_derived(path: str) -> bool:
    """It is a cache, installed packages, or a build's folder that calls itself a cache."""
    is_named = is_cache(path) or posixpath.basename(path) == "node_modules"
    return is_named or any(os.path.lexists(f"{path}/{sign}") for sign in _SIGNS)
