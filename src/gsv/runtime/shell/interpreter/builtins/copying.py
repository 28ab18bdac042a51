"""cp, for a script that may name a device's file as DEVICE:PATH."""

from gsv.base.commands import device_copy, native
from gsv.base.commands.native_invocation import NativeInvocation
from gsv.runtime.shell.interpreter.builtins.invocation import Invocation
from gsv.runtime.shell.interpreter.builtins.stock import run_stock


async def cp(call: Invocation) -> None:
    if not any(map(device_copy.ON_TARGET.fullmatch, call.arguments)):
        return await _copy_natively(call, call.arguments)
    invocation = NativeInvocation(native.COMMANDS, call.shell.syscall, b"", call.cwd, None)
    if isinstance(outcome := device_copy.copy(invocation, call.arguments), list):
        return await _copy_natively(call, outcome)
    call.stderr.append(invocation.stderr.decode())
    call.status = outcome
    return None


async def _copy_natively(call: Invocation, words: list[str]) -> None:
    """The usual case is done here, since starting another interpreter takes longer than the copy."""
    if len(words) == 2 and not any(word.startswith("-") or word.endswith("/") for word in words):
        source, goal = map(call.path, words)
        if source != goal and _kind(call, source) == "file" and _kind(call, goal) in (None, "file"):
            with call.attempt(f"cannot copy to '{words[1]}'"):
                call.files.copy(source, goal)
            return
    call.relay(await run_stock(call, "cp", words))


def _kind(call: Invocation, path: str) -> str | None:
    return call.files.lstat(path).kind if call.files.exists(path) else None
