"""How higher layers take part in a process's transactions, without this layer knowing them."""

from typing import TYPE_CHECKING

from gsv.kernel.accounts import Account
from gsv.kernel.store.transaction import Tx
from gsv.protocol.proc import Mount
from gsv.runtime.process.state.journal import Entry
from gsv.runtime.process.state.processes import Process

if TYPE_CHECKING:
    from gsv.runtime.process.state.inbox import Run
    from gsv.runtime.process.state.outcomes import Ending


class Supervisor:
    """An extension that is told of every run, and can hold one back."""

    def may_start(self, tx: Tx, process: Process) -> bool:
        """Is asked before a queued message starts a run. Whoever says no must wake the process later."""
        return True

    def run_starting(self, tx: Tx, process: Process, entry: Entry) -> None:
        """Is called with the message that begins a run, before that is stored."""

    def run_paused(self, tx: Tx, process: Process) -> None:
        """Is called when the run begins to wait for a person."""

    def run_ended(self, tx: Tx, process: Process, run: "Run", ending: "Ending") -> None:
        """Is called for a run that led or was cancelled in the queue, not for messages that joined one."""

    def task_abandoned(self, tx: Tx, process: Process, ending: "Ending") -> None:
        """The default conversation was reset or killed, perhaps while it only waited for replies."""

    def account_named(self, tx: Tx, owner: Account, name: str) -> Account | None:
        """Finds an account of its own by a name other than the username."""
        return None

    def mounts_of(self, tx: Tx, account: Account) -> list[Mount] | None:
        """Returns the most that the account's processes see, whoever starts them. Raises if it may not run now."""
        return None

    def has_terms(self, tx: Tx, account: Account) -> bool:
        """Tells whether the account's capabilities are terms that its owner approved."""
        return False
