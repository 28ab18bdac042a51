"""How a higher layer takes part in a lower one's transactions, without being imported by it."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

E = TypeVar("E")


class Extensions:
    """The lower layer declares a class, and subsystems list their objects of it. They keep the subsystems' order."""

    def __init__(self, objects: Iterable[object] = ()) -> None:
        self._objects = tuple(objects)
        self._by_class: dict[Any, list[Any]] = {}

    def of(self, kind: Callable[..., E]) -> list[E]:
        if kind not in self._by_class:
            self._by_class[kind] = [each for each in self._objects if kind in type(each).__mro__]
        return self._by_class[kind]
