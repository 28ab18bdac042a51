from contextlib import AsyncExitStack

from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.kernel.subsystem import Subsystem
from gsv.runtime.process.prompt.extensions import PromptVariable, Reader
from gsv.services.mcp import servers, syscalls
from gsv.services.mcp.pool import Pool


def _listed(tx: Tx, reader: Reader) -> str:
    names = servers.ready_names(tx, reader.owner.uid)
    return f"{', '.join(names)} (in Shell: `mcp tools SERVER`, `mcp describe`, `mcp call`)" if names else "none"


def _start(kernel: Kernel, stack: AsyncExitStack) -> None:
    stack.push_async_callback(kernel.provide(Pool(kernel)).close)


SUBSYSTEM = Subsystem(tables=(syscalls.table,), extensions=(PromptVariable("mcpServers", _listed),), start=_start)
