"""Whose work a write is.

One person's writes meet on the same rows, so the nodes of a cluster take them in turn, and those of different people at
once. A lane only saves retries: a write is correct in any of them. A kernel that is alone has one writer for all.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

KERNEL = -1  # work that is nobody's, such as upkeep

_lane = ContextVar("lane", default=KERNEL)


def current() -> int:
    return _lane.get()


def enter(owner_uid: int) -> None:
    """Applies to the rest of this task, and to the tasks that it starts."""
    _lane.set(owner_uid)


@contextmanager
def within(owner_uid: int) -> Iterator[None]:
    token = _lane.set(owner_uid)
    try:
        yield
    finally:
        _lane.reset(token)
