"""Words a filesystem's failures for people and models."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gsv.protocol.errors import Conflict, Forbidden, Invalid, NotFound, SyscallError, TooLarge

_WORDING: dict[int | None, tuple[type[SyscallError], str]] = {
    errno.ENOENT: (NotFound, " Check the path, or list its directory."),
    errno.EACCES: (Forbidden, ""),
    errno.EEXIST: (Conflict, " Choose another path."),
    errno.ENOTEMPTY: (Conflict, " Delete its entries first, or use `rm -r` in the shell."),
    errno.EISDIR: (Invalid, " Give the path of a file."),
    errno.EFBIG: (TooLarge, ""),
}


def failure(number: int, path: str, reason: str | None = None) -> OSError:
    return OSError(number, reason or os.strerror(number), path)


@contextmanager
def file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise worded(error) from error


def worded(error: OSError) -> SyscallError:
    kind, remedy = _WORDING.get(error.errno, (Invalid, ""))
    return kind(f"{str(error.filename)[:500]}: {error.strerror}.{remedy}")


def outcome_of(function: Callable[..., object], *arguments: object) -> object:
    """Returns a refusal, so that a child process can hand it back like a result."""
    try:
        return function(*arguments)
    except SyscallError as error:
        return error
