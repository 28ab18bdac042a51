"""What `Database` needs from SQLite or PostgreSQL."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from gsv.kernel.store.transaction import T, Tx, Unit


@dataclass(slots=True)
class Counts:
    """What this kernel has done since it started."""

    commits: int = 0
    failures: int = 0  # of whole batches; if the connection was lost, one may have been stored after all
    conflicts: int = 0  # each made a batch start again
    round_trips: int = 0  # counted on PostgreSQL only


class Writer(Protocol):
    """A writer belongs to one thread."""

    def transact(self, lane: int, work: Unit[T]) -> T:
        """Commits the work, which may take several attempts. If it raises, the work is rolled back."""


class Backend(Protocol):
    writers: list[Writer]
    max_batch: int

    def snapshot(self, unit: Unit[T]) -> T: ...

    def reader(self) -> AbstractContextManager[Tx]: ...

    def explained(self, error: Exception) -> Exception:
        """Returns a failure of the disk or the server in the user's words. Any other error is returned as it is."""

    def close(self) -> None:
        """Comes after the last read and write."""
