"""A conversation with this machine attached to it, for as long as the app runs."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from gsv.cli.agent import instructions, runtimes, skills
from gsv.cli.host import Host
from gsv.device.server import Device
from gsv.device.workspace import Workspace
from gsv.protocol import apps
from gsv.protocol.errors import NotFound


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


def end_with_the_terminal() -> None:
    """Has a hangup close what is open, so that it leaves no command running."""
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda number, _: sys.exit(128 + number))


@contextmanager
def opened(
    host: Host, folder: Path, *, unconfined: bool, slot: int | None = None, saved: bool = True
) -> Iterator[Opened]:
    client = host.client
    workspace = Workspace(folder, [client.target.home.directory])
    told, notes = instructions.gather(workspace)
    conversation = client.call(apps.Open(workspace.root, told, runtimes.installed(), slot, saved))
    here, device = Opened(conversation, workspace.root, notes), None
    try:
        device = Device.attach(client, conversation.pid, Path(workspace.root), unconfined=unconfined)
        here.device_id = device.device_id
        if conversation.folder != workspace.root:
            here.notes.append(f"This conversation was last open in {conversation.folder}. It now works here.")
        if device.confinement != "landlock":
            here.notes.append("Commands are not confined: they can do all that you can.")
        elif obstacle := device.machine.sandboxed.obstacle:
            here.notes.append(f"There is no sandbox, so commands ask first and cannot be undone. {obstacle}")
        with skills.lent(client, conversation.pid, device.machine.workspace) as notes:
            here.notes += notes
            yield here
    finally:
        try:
            if here.is_reachable:
                with suppress(NotFound):  # it was killed from elsewhere
                    here.conversation = client.call(apps.Close(conversation.pid))
        finally:
            if device:
                device.close()
