"""Acts on one message or press of a linked chat. The effect commits as it leaves the backlog, so it happens once."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from gsv.kernel.gate import Gate, Outcome
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.protocol import conversations, oversight, proc
from gsv.protocol.calls import Call
from gsv.protocol.errors import SyscallError
from gsv.runtime.process.state import inbox, processes
from gsv.server.channels.adapters.interface import Press
from gsv.server.channels.messengers import backlog, linking, reading, undoing
from gsv.server.channels.messengers.connection import Connection, as_a_courtesy
from gsv.server.channels.messengers.progress import Progress
from gsv.services.deliveries.interface import Channel, NotTaken

log = logging.getLogger(__name__)

_PAUSES_SECONDS = (1, 2, 4)
_DECISIONS: dict[str, Literal["approve", "deny"]] = {"approve": "approve", "deny": "deny"}
_WAITS = "Your message is stored. The agent waits for an approval, and reads it once you have answered that."


class Handler:
    def __init__(self, kernel: Kernel, connection: Connection, progress: Progress, waiting: backlog.Waiting) -> None:
        self._kernel, self._connection, self._progress, self._waiting = kernel, connection, progress, waiting
        self._gate = kernel.service(Gate)

    async def handle(self) -> None:
        """Raises `backlog.Gone`."""
        pauses = iter(_PAUSES_SECONDS)
        while True:
            try:
                return await self._try()
            except backlog.Gone:
                raise
            except SyscallError as error:
                cause, asked = error.message, error.wait_seconds if isinstance(error, NotTaken) else 0
            except Exception as error:
                log.exception("A message from %s failed", self._waiting.channel.id)
                cause, asked = f"gsv failed with {type(error).__name__}.", 0
            if (pause := next(pauses, None)) is None:
                return await self._reply(f"That did not reach your agent, so send it again. {cause}")
            await self._kernel.clock.sleep(asked or pause)

    async def _try(self) -> None:
        channel, first = self._waiting.channel, self._waiting.parts[0]
        self._caller = await self._kernel.db.read(lambda tx: linking.caller_of(tx, channel))
        if first.press:
            await self._on_press(channel, first.press)
        elif first.command == "stop":
            await self._call(proc.Abort(), partial(_stopped, channel))
        elif first.command == "new":
            await self._call(conversations.Reset(), lambda tx, result: "A new conversation starts here.")
        elif first.command:
            await self._reply(linking.help_text(channel.kind))
        else:
            await self._pass_on(channel)

    async def _reply(self, text: str | None) -> None:
        """Ends the message with no other effect."""
        await self._kernel.db.write(lambda tx: backlog.conclude(tx, self._waiting, text))

    async def _call(self, args: Call[Any], describe: Callable[[Tx, Any], str | None]) -> None:
        def record(tx: Tx, outcome: Outcome) -> None:
            reply = outcome.message if isinstance(outcome, SyscallError) else describe(tx, outcome)
            backlog.conclude(tx, self._waiting, reply)

        await self._gate.call_and_record(self._caller, args, record)

    async def _call_and_follow(self, args: Call[Any], describe: Callable[[Tx, Any], str | None]) -> None:
        pid = proc.personal_pid(self._caller.owner.uid)
        self._progress.expect(pid)
        await self._call(args, describe)
        self._progress.follow(self._waiting.channel, pid)

    async def _on_press(self, channel: Channel, press: Press) -> None:
        word, _, subject = press.data.partition(" ")
        if decision := _DECISIONS.get(word):
            said = "Approved." if decision == "approve" else "Denied."
            await self._call_and_follow(oversight.Answer(subject, decision), lambda tx, result: said)
        elif word == "undo" and subject.isdecimal() and len(subject) < 19:
            await self._undo(channel, int(subject))
        else:
            await self._reply(None)
        await as_a_courtesy(self._connection.call(object, "end_press", channel.address, press))

    async def _undo(self, channel: Channel, notice_id: int) -> None:
        def undone(tx: Tx, result: object) -> str:
            undoing.withdraw(tx, notice_id)
            return "Undone."

        if call := await self._kernel.db.read(lambda tx: undoing.offered(tx, channel.owner_uid, notice_id)):
            await self._call(call, undone)
        else:
            await self._reply("That was already undone, or is too old.")

    async def _pass_on(self, channel: Channel) -> None:
        def accepted(tx: Tx, sent: proc.SendResult) -> str | None:
            inbox.amend(tx, sent.run_id, reply_to=[channel.id])
            return _WAITS if processes.find(tx, self._caller, sent.pid).state == "waiting_hil" else None

        await as_a_courtesy(self._connection.call(bool, "show_typing", channel.address))
        try:
            message = await reading.read(self._gate, self._caller, self._connection, self._waiting.parts)
        except SyscallError as error:
            if isinstance(error, NotTaken) and not error.is_final:
                raise
            await self._reply(f"That did not reach your agent. {error.message}")
            return
        await self._call_and_follow(message, accepted)


def _stopped(channel: Channel, tx: Tx, result: proc.AbortResult) -> str | None:
    if result.run_id is None:
        return "Nothing is running."
    is_told = channel.id in inbox.stored_origin(tx, result.run_id).reply_to  # as the run's own answer
    return None if is_told else "The run was stopped."
