"""A check that comes before every unit that a task writes, in the unit's own transaction."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from gsv.kernel.store.transaction import Unit

Guard = Callable[[Unit[Any]], Unit[Any]]

current: ContextVar[Guard | None] = ContextVar("guard", default=None)
