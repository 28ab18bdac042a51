"""shell.save."""

from gsv.kernel.context import Context
from gsv.kernel.table import Table
from gsv.protocol.calls import Result
from gsv.protocol.scripts import Save

table = Table()


@table.write(by_effects=True)
def save(ctx: Context, args: Save) -> Result:
    """A script's files are judged and settled before any call that changes something, so nothing is left to do."""
    return Result()
