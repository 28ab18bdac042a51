"""cp, for a script that may name a device's file as DEVICE:PATH."""

import re

import msgspec

from gsv.protocol.devices import Copy, DevicesResult, ListDevices, Location
from gsv.protocol.errors import SyscallError
from gsv.protocol.fs import NATIVE_TARGET
from gsv.runtime.shell.interpreter.builtins.invocation import Failure, Invocation
from gsv.runtime.shell.interpreter.builtins.stock import run_stock

_ON_TARGET = re.compile(r"([A-Za-z0-9][\w.~-]*):(.*)", re.DOTALL)


async def cp(call: Invocation) -> None:
    if not any(map(_ON_TARGET.fullmatch, call.arguments)):
        return await _copy_natively(call, call.arguments)
    targets = _targets(call)
    locations = {word: _location(call, word, targets) for word in call.arguments if not word.startswith("-")}
    if all(location.target == NATIVE_TARGET for location in locations.values()):
        words = [locations[word].path if word.startswith(f"{NATIVE_TARGET}:") else word for word in call.arguments]
        return await _copy_natively(call, words)
    _, (*sources, destination) = call.parse("fprR", {}, min_operands=2)
    goal = _location(call, destination, targets)
    if len(sources) > 1:
        goal.path += "/"  # so it must be a directory
    for source in sources:
        try:
            call.shell.syscall(Copy.syscall, msgspec.json.encode(Copy(_location(call, source, targets), goal)))
        except SyscallError as error:
            call.complain(str(error))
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


def _targets(call: Invocation) -> set[str]:
    try:
        listed = msgspec.json.decode(call.shell.syscall(ListDevices.syscall, b"{}"), type=DevicesResult)
    except SyscallError as error:
        raise Failure(f"{error} Write a native name with a colon as ./NAME.") from error
    return {NATIVE_TARGET, *(device.device_id for device in listed.devices)}


def _location(call: Invocation, word: str, targets: set[str]) -> Location:
    """A name such as 10:30 is a native file, but a misspelt device before a path must not become one."""
    found = _ON_TARGET.fullmatch(word)
    if found and found[1] != NATIVE_TARGET and (found[1] in targets or found[2].startswith(("/", "~"))):
        return Location(found[2] or ".", found[1])
    typed = (found[2] or ".") if found and found[1] == NATIVE_TARGET else word
    return Location(typed if typed.partition("/")[0] == "~" else call.path(typed) + "/" * typed.endswith("/"))
