"""An amount that people draw on. Each may hold half of what the others leave, so a newcomer always finds some."""

import threading
from collections.abc import Hashable


class Capacity:
    """Any thread may use it."""

    def __init__(self, total: int, most_each: int | None = None) -> None:
        self._total, self._most_each = total, most_each or total
        self._held: dict[Hashable, int] = {}
        self._held_in_all = 0
        self._lock = threading.Lock()

    def held_by(self, holder: Hashable) -> int:
        return self._held.get(holder, 0)

    def share_of(self, holder: Hashable) -> int:
        left_by_others = self._total - self._held_in_all + self.held_by(holder)
        return min(self._most_each, (left_by_others + 1) // 2)

    def take(self, holder: Hashable, count: int = 1) -> bool:
        """Returns False, with nothing taken, if it would pass the holder's share."""
        with self._lock:
            if self.held_by(holder) + count > self.share_of(holder):
                return False
            self._add(holder, count)
            return True

    def give_back(self, holder: Hashable, count: int = 1) -> None:
        with self._lock:
            self._add(holder, -count)

    def _add(self, holder: Hashable, count: int) -> None:
        self._held_in_all += count
        if held := self.held_by(holder) + count:
            self._held[holder] = held
        else:
            self._held.pop(holder, None)
