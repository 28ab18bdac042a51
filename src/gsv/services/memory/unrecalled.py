"""Messages that a search finds, but that are never recalled unasked.

A marked run's answers may repeat outside content, and those of a run with recall a note that is deleted later.
What was said in a run that changed memory is memory's to keep,
so that correcting or forgetting the fact settles it.
"""

from gsv.kernel.approval import marks
from gsv.kernel.store.transaction import Tx
from gsv.runtime.process.state.inbox import Run
from gsv.runtime.process.state.journal import Entry
from gsv.runtime.process.state.outcomes import Ending
from gsv.runtime.process.state.processes import Process
from gsv.runtime.process.state.supervisors import Supervisor


def leave_out_run(tx: Tx, run_id: str, *, answers_only: bool) -> None:
    """It covers the messages that have joined the run, too."""
    tx.run(
        "INSERT INTO unrecalled_runs SELECT run_id, pid, first_message_id, ? FROM runs WHERE run_id = ?"
        " OR (pid = (SELECT pid FROM runs WHERE run_id = ?) AND finished_at IS NULL AND status = 'joined')"
        " ON CONFLICT (run_id) DO UPDATE SET answers_only = unrecalled_runs.answers_only * excluded.answers_only",
        answers_only,
        run_id,
        run_id,
    )


def is_left_out(tx: Tx, entry: Entry) -> bool:
    answers_only: int | None = tx.value("SELECT answers_only FROM unrecalled_runs WHERE run_id = ?", entry.run_id)
    if entry.source == "person":
        return answers_only == 0
    return answers_only is not None or bool(marks.of_run(tx, entry.run_id))


class KeepMark(Supervisor):
    """A run's row, with its mark, is pruned long before its messages."""

    def run_ended(self, tx: Tx, process: Process, run: Run, ending: Ending) -> None:
        if run.status == "leading" and marks.of_run(tx, run.id):
            leave_out_run(tx, run.id, answers_only=True)
