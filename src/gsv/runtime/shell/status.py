"""shell.status, and the early trial of the sandbox that it and the prompt rest on."""

import threading

from gsv.base.sandbox import bubblewrap
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.kernel.store.transaction import Tx
from gsv.kernel.table import Table
from gsv.protocol.shell import Status, StatusResult
from gsv.runtime.shell import engines

table = Table()


def try_sandbox_early() -> None:
    """The answer is remembered, so the first turn need not wait for it."""
    threading.Thread(target=bubblewrap.obstacle, name="sandbox-trial", daemon=True).start()


def current(tx: Tx) -> StatusResult:
    settings = Settings(tx)
    if settings[keys.SHELL_ENGINE] == "emulated":
        return StatusResult("emulated", None)
    return StatusResult(engines.chosen(settings), bubblewrap.obstacle())


@table.read()
def status(ctx: Context, args: Status) -> StatusResult:
    return current(ctx.tx)
