"""A run's conversation in memory, kept equal to the stored one and already encoded for the model."""

import asyncio
from collections import Counter

from msgspec.structs import replace

from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.models.messages import AssistantMessage, Tool, UserMessage
from gsv.models.prompt import Prompt
from gsv.runtime.process.prompt import extensions, pictures, refused
from gsv.runtime.process.prompt.extensions import Prefaces, Reader
from gsv.runtime.process.prompt.transcript import Transcript
from gsv.runtime.process.run.model_choice import Model
from gsv.runtime.process.state import conversations, journal
from gsv.runtime.process.state.conversations import Conversation
from gsv.runtime.process.state.journal import Entry

_INLINE_ENTRIES, _INLINE_CHARS = 100, 2**20


def read(tx: Tx, pid: str, conversation_id: str) -> tuple[Conversation, list[Entry]]:
    conversation = conversations.get(tx, pid, conversation_id)
    entries = journal.read(tx, conversation.live)
    return conversation, [_redacted(tx, pid, entry) if entry.source == "summary" else entry for entry in entries]


def _redacted(tx: Tx, pid: str, summary: Entry) -> Entry:
    lead, _, text = summary.message.text.partition("\n")
    return replace(summary, message=UserMessage(f"{lead}\n{extensions.redaction(tx, pid)(text, summary.at)}"))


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
    crowded_out: Counter[int]  # by entry, how many of its pictures gave way to newer ones

    def __init__(
        self,
        kernel: Kernel,
        model: Model,
        reader: Reader,
        system: str,
        tools: list[Tool],
        settings: Settings,
        chains: bool,
    ) -> None:
        self._kernel, self._model, self._system, self._tools = kernel, model, system, tools
        self._reader, self._chains, self._zone = reader, chains, settings.zone()
        self._most_tokens: int = settings[keys.WORKING_CONTEXT]
        self.can_follow_pointers = any(tool.name == "Shell" for tool in tools)

    @property
    def working_tokens(self) -> int:
        return min(self._most_tokens, self._model.prompt_tokens)

    async def load(self, conversation: Conversation, entries: list[Entry], prefaces: Prefaces) -> None:
        self.conversation, self.entries, self._prefaces = conversation, entries, prefaces
        self.crowded_out, shown = Counter(), refused.left_out(entries, conversation)
        if any(map(pictures.images_of, entries)):
            self.crowded_out = pictures.crowded_out(entries, conversation.images_set_aside)
            shown = await self._as_shown(shown)
        self.transcript = Transcript(conversation, self._zone, self.working_tokens, prefaces)
        self.prompt = await asyncio.to_thread(self._encode, shown) if _is_much(shown) else self._encode(shown)

    async def reload(self) -> None:
        def read_all(tx: Tx) -> tuple[Conversation, list[Entry], Prefaces]:
            conversation, entries = read(tx, self.conversation.pid, self.conversation.id)
            return conversation, entries, extensions.prefaces(tx, self._reader, entries)

        await self.load(*await self._kernel.db.read(read_all))

    async def extend(self, entries: list[Entry]) -> None:
        self.entries += entries
        if any(map(pictures.images_of, entries)):
            if pictures.crowded_out(self.entries, self.conversation.images_set_aside) != self.crowded_out:
                await self.load(self.conversation, self.entries, self._prefaces)
                return
            entries = await self._as_shown(entries)
        if _is_much(entries):
            await asyncio.to_thread(self._append, entries)
        else:
            self._append(entries)

    async def _as_shown(self, entries: list[Entry]) -> list[Entry]:
        aside = self.conversation.images_set_aside
        return [
            await pictures.as_shown(self._kernel, entry, aside, self.crowded_out)
            if pictures.images_of(entry)
            else entry
            for entry in entries
        ]

    def _append(self, entries: list[Entry]) -> None:
        for message in self.transcript.messages(entries):
            self.prompt.append(message)

    def _encode(self, entries: list[Entry]) -> Prompt:
        messages = self.transcript.messages(entries)
        return Prompt(self._model.endpoint, self._system, self._tools, messages, chains=self._chains)
