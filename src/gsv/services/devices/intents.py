"""What a process is about to ask of a device, stored so that a restarted kernel can ask again."""

import msgspec
from msgspec import Struct

from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.protocol import driver
from gsv.services.devices.exchange import Exchange, OutcomeUnknown


class Intent(Struct):
    device_id: str
    instance: str
    run: driver.Run | None = None
    apply: driver.Apply | None = None
    result: bytes = b""  # in JSON: what `apply` or `keep` amounts to
    keep: driver.Keep | None = None
    recorded: list[driver.Change] = []  # for `keep`, without their content


def store(ctx: Context, intent: Intent, words: str) -> None:
    if process := ctx.caller.process:
        process.record_intent(ctx.tx, words)
        sql = "INSERT INTO device_intents VALUES (?, ?) ON CONFLICT (pid) DO UPDATE SET intent = excluded.intent"
        ctx.tx.run(sql, process.pid, msgspec.msgpack.encode(intent))


def clear(ctx: Context) -> None:
    if process := ctx.caller.process:
        ctx.tx.run("DELETE FROM device_intents WHERE pid = ?", process.pid)


async def interrupted(kernel: Kernel, caller: Caller) -> Intent | None:
    """Returns the intent of this very call, if a restart came between it and its result."""
    if (process := caller.process) is None or not process.is_resumed:
        return None
    stored = await kernel.db.read(lambda tx: tx.value("SELECT intent FROM device_intents WHERE pid = ?", process.pid))
    if stored is None:
        raise OutcomeUnknown("The kernel restarted during this call")
    return msgspec.msgpack.decode(stored, type=Intent)


async def line_for(kernel: Kernel, intent: Intent) -> Exchange:
    return await Exchange.resume(kernel, intent.device_id, intent.instance)
