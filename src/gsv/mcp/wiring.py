from contextlib import AsyncExitStack

from gsv.kernel.kernel import Kernel
from gsv.kernel.subsystem import Subsystem
from gsv.mcp import servers, syscalls
from gsv.mcp.pool import Pool
from gsv.process.prompt.extensions import PromptVariable, Reader
from gsv.store.transaction import Tx


def _listed(tx: Tx, reader: Reader) -> str:
    names = servers.ready_names(tx, reader.owner.uid)
    return f"{', '.join(names)} (in Shell: `mcp tools SERVER`, `mcp describe`, `mcp call`)" if names else "none"


def _start(kernel: Kernel, stack: AsyncExitStack) -> None:
    stack.push_async_callback(kernel.provide(Pool(kernel)).close)


SUBSYSTEM = Subsystem(tables=(syscalls.table,), extensions=(PromptVariable("mcpServers", _listed),), start=_start)
