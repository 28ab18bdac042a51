"""What `cp` does in the native shell when it names a device's file or folder, as DEVICE:PATH."""

import re

from gsv.base.commands.declare import EXIT_FAILED
from gsv.base.commands.native_invocation import NativeInvocation
from gsv.protocol.devices import MUST_EXIST, Copy, ListDevices, Location
from gsv.protocol.errors import SyscallError
from gsv.protocol.fs import NATIVE_TARGET

ON_TARGET = re.compile(r"([A-Za-z0-9][\w.~-]*):(.*)", re.DOTALL)
_OPTIONS = re.compile(r"-[fprR]+|--")


def copy(invocation: NativeInvocation, words: list[str]) -> int | list[str]:
    """Returns the exit status. If no device is named after all, it returns the words for the shell's own `cp`."""
    try:
        targets = {device.device_id for device in invocation.call(ListDevices()).devices}
    except SyscallError as error:
        return _complain(invocation, f"{error} Write a native name with a colon as ./NAME.")
    locations = [_location(invocation, word, targets) for word in words if not word.startswith("-")]
    if all(location.target == NATIVE_TARGET for location in locations):
        return [_location(invocation, it, targets).path if it.startswith(f"{NATIVE_TARGET}:") else it for it in words]
    if unknown := [word for word in words if word.startswith("-") and not _OPTIONS.fullmatch(word)]:
        return _complain(invocation, f"{unknown[0]} does not work with a device. Only -r, -p and -f do.")
    *sources, goal = locations
    if not sources:
        return _complain(invocation, "name what to copy, and where to.")
    if len(sources) > 1:
        goal.path += MUST_EXIST
    status, is_recursive = 0, any(word.startswith("-") and "r" in word.lower() for word in words)
    for source in sources:
        try:
            invocation.call(Copy(source, goal, is_recursive))
        except SyscallError as error:
            status = _complain(invocation, str(error))
    return status


def _complain(invocation: NativeInvocation, reason: str) -> int:
    invocation.note(f"cp: {reason}")
    return EXIT_FAILED


def _location(invocation: NativeInvocation, word: str, targets: set[str]) -> Location:
    """A name such as 10:30 is a native file, but a misspelt device before a path must not become one."""
    found = ON_TARGET.fullmatch(word)
    if found and found[1] != NATIVE_TARGET and (found[1] in targets or found[2].startswith(("/", "~"))):
        return Location(found[2] or ".", found[1])
    return Location(invocation.native_path((found[2] or ".") if found and found[1] == NATIVE_TARGET else word))
