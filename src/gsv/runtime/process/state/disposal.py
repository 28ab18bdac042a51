"""What decides whether a process that the kernel made for one piece of work may be erased, or must be archived."""

from gsv.kernel.store.columns import load
from gsv.kernel.store.transaction import Tx
from gsv.runtime.process.state import processes
from gsv.runtime.process.state.journal import Entry
from gsv.runtime.process.state.processes import Process


def run_sources(tx: Tx, pid: str) -> dict[str, str]:
    """Returns who began each of its runs. History tells, since the rows of `runs` go after a month."""
    entries = (load(text, Entry) for text in tx.column("SELECT entry FROM messages WHERE pid = ? ORDER BY id", pid))
    sources: dict[str, str] = {}
    for entry in entries:
        if entry.run_id:
            sources.setdefault(entry.run_id, entry.source)
    return sources


def has_chat(tx: Tx, process: Process, own_run_id: str | None) -> bool:
    """A person has spoken to it or to a descendant, apart from the run that it was made for."""
    return any(
        source == "person" and run_id != own_run_id
        for member in processes.family(tx, process)
        for run_id, source in run_sources(tx, member.pid).items()
    )
