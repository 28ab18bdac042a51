"""The system calls that Python has no function for."""

import ctypes
import os

_libc = ctypes.CDLL(None, use_errno=True)
_DETACH = 2


def call(name: str, *arguments: str | int) -> int:
    result: int = getattr(_libc, name)(*(os.fsencode(each) if isinstance(each, str) else each for each in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def mount(kind: str, folder: str, options: str) -> None:
    call("mount", kind, folder, kind, 0, options)


def unmount(folder: str) -> None:
    call("umount2", folder, _DETACH)
