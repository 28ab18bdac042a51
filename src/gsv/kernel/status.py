import asyncio

from gsv import __version__
from gsv.kernel.caller import Caller
from gsv.kernel.kernel import Kernel
from gsv.kernel.table import Finish, Table
from gsv.protocol.sched import Status, StatusResult

table = Table()


@table.task(changes=False)
async def status(kernel: Kernel, caller: Caller, args: Status) -> Finish:
    # In a cluster, schedules do not depend on this node.
    result = StatusResult(__version__, kernel.is_node or await asyncio.to_thread(kernel.home.service.exists))
    return lambda ctx: result
