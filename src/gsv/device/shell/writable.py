"""Where a confined command may write besides the workspace: temporary folders, package caches and plain devices."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")
_DEVICES = ("null", "zero", "full", "tty", "ptmx", "pts", "dri", "kfd", "nvidia*")
_CACHE_VARIABLES = ("UV_CACHE_DIR", "PIP_CACHE_DIR", "npm_config_cache", "NPM_CONFIG_CACHE", "GOMODCACHE")


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def _caches() -> dict[str, list[Path]]:
    """Lists the caches by the program that uses them. None is a folder on the PATH, such as ~/.cargo/bin."""
    home, cargo, data = Path.home(), _folder("CARGO_HOME", ".cargo"), _folder("XDG_DATA_HOME", ".local/share")
    return {
        "bash": [_folder("XDG_CACHE_HOME", ".cache")],
        "bun": [home / ".bun/install/cache"],
        "cargo": [cargo / "registry", cargo / "git"],
        "go": [_folder("GOPATH", "go") / "pkg"],
        "mvn": [home / ".m2/repository"],
        "npm": [home / ".npm"],
        "pnpm": [data / "pnpm/store"],
        "uv": [data / "uv/python"],
    }


def caches() -> list[Path]:
    """Creates the caches of the installed programs, since a confined command could not."""
    found = [folder for program, folders in _caches().items() if shutil.which(program) for folder in folders]
    found += [Path(value) for name in _CACHE_VARIABLES if (value := os.environ.get(name, "")).startswith("/")]
    for folder in found:
        with suppress(OSError):  # then the program could not use it unconfined either
            folder.mkdir(parents=True, exist_ok=True)
    return found


def prepare() -> list[str]:
    temporary = [*_TEMPORARY, *filter(os.path.isabs, [os.environ.get("TMPDIR", "")])]
    locks = _folder("CARGO_HOME", ".cargo").glob(".package-cache*")
    devices = [device for pattern in _DEVICES for device in Path("/dev").glob(pattern)]
    return [os.path.realpath(path) for path in (*map(Path, temporary), *caches(), *locks, *devices)]
