"""A run's conversation in memory, kept equal to the stored one and already encoded for the model."""

import asyncio
from zoneinfo import ZoneInfo

from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.models.messages import AssistantMessage, Tool
from gsv.models.prompt import Prompt
from gsv.runtime.process.prompt.transcript import Transcript
from gsv.runtime.process.run.model_choice import Model
from gsv.runtime.process.state import conversations, journal
from gsv.runtime.process.state.conversations import Conversation
from gsv.runtime.process.state.journal import Entry

_INLINE_ENTRIES, _INLINE_CHARS = 100, 2**20


def read(tx: Tx, pid: str, conversation_id: str) -> tuple[Conversation, list[Entry]]:
    conversation = conversations.get(tx, pid, conversation_id)
    return conversation, journal.read(tx, conversation.live)


def _is_much(entries: list[Entry]) -> bool:
    if len(entries) > _INLINE_ENTRIES:
        return True
    chars = 0
    for entry in entries:
        chars += len(entry.message.text)
        if not isinstance(entry.message, AssistantMessage) and entry.message.images:
            chars += sum(len(image.base64) for image in entry.message.images)
    return chars > _INLINE_CHARS


class WorkingCopy:
    conversation: Conversation
    entries: list[Entry]
    transcript: Transcript
    prompt: Prompt

    def __init__(
        self, kernel: Kernel, model: Model, system: str, tools: list[Tool], zone: ZoneInfo, chains: bool
    ) -> None:
        self._kernel, self._model, self._system, self._tools, self._zone = kernel, model, system, tools, zone
        self._chains = chains

    async def load(self, conversation: Conversation, entries: list[Entry]) -> None:
        self.conversation, self.entries = conversation, entries
        self.transcript = Transcript(conversation, self._zone, self._model.prompt_tokens)
        self.prompt = await asyncio.to_thread(self._encode) if _is_much(entries) else self._encode()

    async def reload(self) -> None:
        await self.load(*await self._kernel.db.read(lambda tx: read(tx, self.conversation.pid, self.conversation.id)))

    async def extend(self, entries: list[Entry]) -> None:
        self.entries += entries
        if _is_much(entries):
            await asyncio.to_thread(self._append, entries)
        else:
            self._append(entries)

    def _append(self, entries: list[Entry]) -> None:
        for message in self.transcript.messages(entries):
            self.prompt.append(message)

    def _encode(self) -> Prompt:
        messages = self.transcript.messages(self.entries)
        return Prompt(self._model.endpoint, self._system, self._tools, messages, chains=self._chains)
