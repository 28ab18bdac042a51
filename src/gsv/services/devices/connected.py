"""The devices that are connected now, to this node or to another."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial

from gsv.kernel import audit, targets
from gsv.kernel.approval.actions import Action
from gsv.kernel.approval.judge import Judged
from gsv.kernel.caller import Caller
from gsv.kernel.events import Announce, Missed, Shared
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.protocol import driver
from gsv.protocol.accounts import ClientInfo, TokenInfo
from gsv.protocol.calls import Result
from gsv.protocol.errors import Forbidden, SyscallError, Unavailable
from gsv.protocol.signals import Exited
from gsv.runtime.engine.work import keep_trying
from gsv.services.devices import registry, sessions
from gsv.services.devices.connection import DeviceConnection, Send
from gsv.services.devices.registry import Attachment, Detached
from gsv.services.devices.relay import Relay
from gsv.services.devices.sessions import SessionsEnded

log = logging.getLogger(__name__)

_LOOK_AGAIN_S = 3
_FIRST_DIAL_S = 4  # how long devices may take to find a kernel that has just started


class DeviceRemoved(Shared):
    device_id: str


class ConnectedDevices:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._started_at = kernel, time.monotonic()
        self.kernel_hosts = kernel.hostnames
        self._links: dict[str, DeviceConnection] = {}
        self._have_dialled: set[str] = set()
        self._marking: set[asyncio.Task[None]] = set()
        self._relay = Relay(kernel, self._live)
        self._change: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        kernel.events.subscribe_remote(Attachment, self._make_way_for)
        kernel.events.subscribe(Detached, self._on_detached)
        kernel.events.subscribe(Missed, self._drop_all)
        kernel.events.subscribe(SessionsEnded, self._end_sessions)
        kernel.events.subscribe(DeviceRemoved, self._remove)
        kernel.events.subscribe(Announce, self._detach_if_exited)

    async def join(
        self,
        caller: Caller,
        token: TokenInfo | None,
        request: driver.Join,
        send: Send,
        end: Callable[[], None],
    ) -> DeviceConnection:
        hello = request.driver or driver.Hello()
        register = partial(_register, self._kernel.node_id, caller, token, request.client, hello)
        if isinstance(outcome := await self._kernel.db.write(register), SyscallError):
            raise outcome
        attachment, orphans = outcome
        self._make_way_for(attachment)
        link = self._links[attachment.device_id] = DeviceConnection(attachment, send, end)
        if orphans:  # their runs were aborted while the link was down
            link.tell(driver.End(orphans))
        return link

    async def leave(self, link: DeviceConnection, connection_id: str) -> None:
        link.drop()
        if self._links.get(link.device_id) is link:
            del self._links[link.device_id]
        mark = partial(self._kernel.db.write, lambda tx: registry.mark_offline(tx, link.device_id, connection_id))
        try:
            await mark()
        except Unavailable:  # nothing else would ever say that it is offline
            task = asyncio.create_task(keep_trying(f"to mark the device {link.device_id} as offline", mark))
            self._marking.add(task)
            task.add_done_callback(self._marking.discard)

    def close(self) -> None:
        for task in self._marking:
            task.cancel()

    async def link_to(self, device_id: str, patience_s: float = 0) -> DeviceConnection | None:
        if link := self._live(device_id):
            return link
        if device_id not in self._have_dialled:
            patience_s = max(patience_s, self._started_at + _FIRST_DIAL_S - time.monotonic())
        timer = asyncio.create_task(self._kernel.clock.sleep(max(patience_s, 0)))

        async def pause() -> None:
            await asyncio.wait([timer, self._change], timeout=_LOOK_AGAIN_S, return_when=asyncio.FIRST_COMPLETED)

        try:
            if device_id in self._links and patience_s > 0:  # it broke, and its node has yet to say so
                await pause()
            while not (link := self._live(device_id)):
                change = self._change
                far = await self._attachment_elsewhere(device_id)
                if change.done() or self._live(device_id):  # what was read may be out of date
                    continue
                if far:
                    self._links[device_id] = self._relay.link(far)
                elif timer.done():
                    break
                else:
                    await pause()
        finally:
            timer.cancel()
        return link

    async def _attachment_elsewhere(self, device_id: str) -> Attachment | None:
        """An error here would tell a call that has already acted to try again."""
        if not self._kernel.is_node:
            return None
        try:
            return await self._kernel.db.read(
                partial(registry.attachment_elsewhere, device_id=device_id, own_node_id=self._kernel.node_id)
            )
        except Unavailable as error:
            log.warning("Could not look for the device %s on the other nodes: %s", device_id, error.message)
            return None

    def _make_way_for(self, newer: Attachment) -> None:
        for older in list(self._links.values()):
            is_rival = older.device_id == newer.device_id or (newer.hello.pid and older.hello.pid == newer.hello.pid)
            if is_rival and older.connection_id != newer.connection_id:
                del self._links[older.device_id]
                if older.hello.instance == newer.hello.instance:
                    older.drop()
                else:
                    older.dismiss(f"Another program has connected as {newer.device_id}, so this one has stopped.")
        self._have_dialled.add(newer.device_id)
        self._note_change()

    def _on_detached(self, event: Detached) -> None:
        if (link := self._links.get(event.device_id)) and link.connection_id == event.connection_id:
            self._links.pop(event.device_id).drop()
        self._note_change()

    def _drop_all(self, event: Missed) -> None:
        while self._links:
            self._links.popitem()[1].drop()
        self._note_change()

    def _note_change(self) -> None:
        change, self._change = self._change, asyncio.get_running_loop().create_future()
        change.set_result(None)

    def _live(self, device_id: str) -> DeviceConnection | None:
        link = self._links.get(device_id)
        return None if link is None or link.is_lost else link

    def _end_sessions(self, event: SessionsEnded) -> None:
        if link := self._live(event.device_id):
            link.tell(driver.End(event.session_ids))

    def _remove(self, event: DeviceRemoved) -> None:
        if link := self._live(event.device_id):
            link.dismiss(f"The device {event.device_id} was removed from the kernel.")

    def _detach_if_exited(self, event: Announce) -> None:
        if isinstance(event.signal, Exited):
            for link in self._links.values():
                if link.hello.pid == event.signal.pid:
                    link.dismiss("The process that this device was attached to has ended.")


def _register(
    node_id: str, caller: Caller, token: TokenInfo | None, client: ClientInfo, hello: driver.Hello, tx: Tx
) -> tuple[Attachment, list[str]] | SyscallError:
    """The first connection and every refusal are audited."""
    action = Judged(Action("sys.connect", {"target": client.id}, f"device {client.id} on {hello.hostname}"), "auto", "")
    is_new = not targets.select(tx, "device_id = ?", client.id)
    try:
        if token and token.kind == "node" and hello.pid:
            raise Forbidden("A device's token cannot attach to a process. Use the credential of the process's owner.")
        if token and token.kind == "node" and token.allowed_device_id not in (None, client.id):
            raise Forbidden(f"This token is only for the device {token.allowed_device_id}. Give that as --id.")
        attachment = registry.register(tx, caller, node_id, client.id, client.platform, hello)
    except SyscallError as error:
        audit.record(tx, caller, [action], error)
        return error
    if is_new:
        audit.record(tx, caller, [action], Result())
    return attachment, sessions.unknown_among(tx, hello.sessions)
