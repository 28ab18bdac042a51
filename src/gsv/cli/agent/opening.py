"""A conversation with this machine attached to it, for as long as the app runs."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from gsv.cli.agent import runtimes
from gsv.cli.host import Host
from gsv.device.server import Device
from gsv.device.workspace import Workspace
from gsv.protocol import apps
from gsv.protocol.errors import NotFound

_INSTRUCTIONS = "AGENTS.md"
_INSTRUCTION_BYTES = 32_768


@dataclass
class Opened:
    conversation: apps.Conversation
    folder: str
    notes: list[str] = field(default_factory=list)  # for the person, before the first message
    device_id: str = ""
    is_reachable: bool = True  # once false, closing it would start a kernel that was stopped

    @property
    def pid(self) -> str:
        return self.conversation.pid


def _instructions(workspace: Workspace) -> tuple[str, str | None]:
    """Returns the text and a note for the person. A cloned folder must not send the model a secret by a link."""
    path = Path(os.path.realpath(Path(workspace.root, _INSTRUCTIONS)))
    if not path.is_file():
        return "", None
    if workspace.is_protected(str(path)) or set(workspace.place(str(path)).tags) - {"outside-home"}:
        return "", f"{_INSTRUCTIONS} is not loaded: it links to a hidden, secret or outside file."
    try:
        with path.open("rb") as file:
            text, has_more = file.read(_INSTRUCTION_BYTES).decode(errors="replace"), bool(file.read(1))
    except OSError as error:
        return "", f"{_INSTRUCTIONS} is not loaded: {error.strerror}."
    if has_more:
        return f"{text}\n[Cut here. Read the file for the rest.]", f"Loaded the first 32 KiB of {_INSTRUCTIONS}."
    return text, f"Loaded {_INSTRUCTIONS}."


@contextmanager
def opened(host: Host, *, unconfined: bool, slot: int | None = None, saved: bool = True) -> Iterator[Opened]:
    client = host.client
    workspace = Workspace(Path.cwd(), [client.target.home.directory])
    instructions, note = _instructions(workspace)
    for number in (signal.SIGHUP, signal.SIGTERM):  # so that a closed terminal leaves no command running
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    conversation = client.call(apps.Open(workspace.root, instructions, runtimes.installed(), slot, saved))
    here, device = Opened(conversation, workspace.root, [note] if note else []), None
    try:
        device = Device.attach(client, conversation.pid, Path(workspace.root), unconfined=unconfined)
        here.device_id = device.device_id
        if conversation.folder != workspace.root:
            here.notes.append(f"This conversation was last open in {conversation.folder}. It now works here.")
        if device.confinement != "landlock":
            here.notes.append("Commands are not confined: they can do all that you can.")
        yield here
    finally:
        try:
            if here.is_reachable:
                with suppress(NotFound):  # it was killed from elsewhere
                    here.conversation = client.call(apps.Close(conversation.pid))
        finally:
            if device:
                device.close()
