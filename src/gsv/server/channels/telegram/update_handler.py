"""Acts on one update of a linked chat. The effect commits as the update leaves the backlog, so it happens once."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from gsv.kernel.gate import Gate, Outcome
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.protocol import conversations, oversight, proc, voice
from gsv.protocol.calls import Call
from gsv.protocol.errors import Invalid, SyscallError, TimedOut
from gsv.runtime.process.state import inbox, processes, wording
from gsv.server.channels.telegram import backlog, linking
from gsv.server.channels.telegram.updates import File, Posted, Press
from gsv.services.deliveries.interface import Channel, NotTaken

if TYPE_CHECKING:
    from gsv.server.channels.telegram.bot_api import BotApi

log = logging.getLogger(__name__)

_TRANSCRIPTION_SECONDS = 300  # the chat's later messages wait behind it
_PAUSES_SECONDS = (1, 2, 4)
_QUOTED_CHARS = 1000
_DECISIONS: dict[str, Literal["approve", "deny"]] = {"approve": "approve", "deny": "deny"}
_WAITS = "Your message is stored. The agent waits for an approval, and reads it once you have answered that."


class UpdateHandler:
    def __init__(self, kernel: Kernel, api: "BotApi", waiting: backlog.Waiting) -> None:
        self._kernel, self._api, self._waiting = kernel, api, waiting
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
        channel, update = self._waiting.channel, self._waiting.update
        self._caller = await self._kernel.db.read(lambda tx: linking.caller_of(tx, channel))
        if update.callback_query:
            await self._on_press(channel, update.callback_query)
        elif update.message:
            await self._on_message(channel, update.message)

    async def _reply(self, text: str | None) -> None:
        """Ends the update with no other effect."""
        await self._kernel.db.write(lambda tx: backlog.conclude(tx, self._waiting, text))

    async def _call(self, args: Call[Any], describe: Callable[[Tx, Any], str | None]) -> None:
        def record(tx: Tx, outcome: Outcome) -> None:
            reply = outcome.message if isinstance(outcome, SyscallError) else describe(tx, outcome)
            backlog.conclude(tx, self._waiting, reply)

        await self._gate.call_and_record(self._caller, args, record)

    async def _on_press(self, channel: Channel, press: Press) -> None:
        word, _, request_id = press.data.partition(" ")
        if (decision := _DECISIONS.get(word)) is None or press.message is None:
            await self._reply(None)
            return
        said = "Approved." if decision == "approve" else "Denied."
        await self._call(oversight.Answer(request_id, decision), lambda tx, result: said)
        await _as_a_courtesy(self._api.end_press(press.id, int(channel.address), press.message.message_id))

    async def _on_message(self, channel: Channel, posted: Posted) -> None:
        match [] if posted.forward_origin else posted.text.lower().split():
            case ["/start", *_] | ["/help"]:
                await self._reply(linking.HELP)
            case ["/stop"]:
                await self._call(proc.Abort(), partial(_stopped, channel))
            case ["/new"]:
                await self._call(conversations.Reset(), lambda tx, result: "A new conversation starts here.")
            case _:
                await self._pass_on(channel, posted)

    async def _pass_on(self, channel: Channel, posted: Posted) -> None:
        def accepted(tx: Tx, sent: proc.SendResult) -> str | None:
            inbox.amend(tx, sent.run_id, reply_to=[channel.id])
            return _WAITS if processes.find(tx, self._caller, sent.pid).state == "waiting_hil" else None

        await _as_a_courtesy(self._api.show_typing(posted.chat.id))
        try:
            message = await self._read(posted)
        except SyscallError as error:
            if isinstance(error, NotTaken) and not error.is_final:
                raise
            await self._reply(f"That did not reach your agent. {error.message}")
            return
        await self._call(message, accepted)

    async def _read(self, posted: Posted) -> proc.Send:
        text, media = posted.text or posted.caption, []
        if file := posted.attachment:
            media.append(proc.Attachment(file.mime_type, await self._api.download(file), file.file_name or "file"))
        elif recording := posted.voice or posted.audio:
            data = await self._api.download(recording)
            heard = await self._transcribed(recording, data)
            if not posted.voice:  # an audio file may hold anyone's words
                media.append(proc.Attachment(recording.mime_type, data, recording.file_name or "audio"))
                heard = f"An audio file says:\n{wording.quoted(heard)}"
            text = f"{text}\n{heard}".strip()
        elif not posted.text:
            raise Invalid("Only text, files and recordings can be sent here.")
        if posted.forward_origin:
            text = f"I forward this message, which someone else may have written:\n{wording.quoted(text)}"
        elif earlier := posted.replied_to:  # often a notice, which the agent may never have seen
            text = f"In reply to:\n{wording.quoted(earlier[:_QUOTED_CHARS])}\n\n{text}"
        return proc.Send(text, media=media)

    async def _transcribed(self, file: File, data: bytes) -> str:
        audio = await asyncio.to_thread(voice.Recording.of, data, file.mime_type or "audio/ogg")
        try:
            async with asyncio.timeout(_TRANSCRIPTION_SECONDS):
                result = await self._gate.call(self._caller, voice.Transcribe(audio))
        except TimeoutError:
            raise TimedOut("Transcribing it took more than five minutes. Send a shorter one, or text.") from None
        assert isinstance(result, voice.TranscriptionResult)
        return result.text


def _stopped(channel: Channel, tx: Tx, result: proc.AbortResult) -> str | None:
    if result.run_id is None:
        return "Nothing is running."
    is_told = channel.id in inbox.stored_origin(tx, result.run_id).reply_to  # as the run's own answer
    return None if is_told else "The run was stopped."


async def _as_a_courtesy(request: Awaitable[None]) -> None:
    try:
        await request
    except NotTaken as error:
        log.info("A chat's display was not updated: %s", error.message)
