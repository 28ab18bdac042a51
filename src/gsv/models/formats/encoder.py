"""What the request encoders share: a body that only grows at its end."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

from gsv.models.codec import digest, encode
from gsv.models.endpoint import Endpoint
from gsv.models.messages import AssistantMessage, Image, Tool, ToolCall, ToolResult, UserMessage
from gsv.models.providers import Quirk

Json = dict[str, Any]

CACHE_MARKER = {"type": "ephemeral"}
_PART_BYTES = 64 * 2**10  # copying a long body whole costs more than all the rest of a step


class Encoder(ABC):
    """Takes messages that `Repair` has made valid, and whose reasoning, if any, is to be replayed."""

    messages_key: ClassVar[str] = "messages"
    no_tools_choice: ClassVar[bytes] = b'"none"'
    reasoning_binds_prefix: ClassVar[bool] = False

    def __init__(self, endpoint: Endpoint, quirks: frozenset[Quirk], system: str, tools: Sequence[Tool]) -> None:
        self.endpoint = endpoint
        self.quirks = quirks
        self.system = system if system.strip() else ""
        self._sealed: list[bytes] = []
        self._items = bytearray()  # what follows the sealed parts
        self._closing = b""  # ends an item that is still open
        self._tools = [self._tool(tool) for tool in tools]
        self._encode_heads({})

    @abstractmethod
    def add_user(self, message: UserMessage) -> None: ...

    @abstractmethod
    def add_assistant(self, message: AssistantMessage) -> None: ...

    @abstractmethod
    def add_result(self, result: ToolResult) -> None: ...

    @abstractmethod
    def _settings(self) -> Json: ...

    @abstractmethod
    def _tool(self, tool: Tool) -> Json: ...

    def cache_for_an_hour(self, is_wanted: bool) -> bool:
        """Says whether the request now asks for that."""
        return False

    def body_parts(self, allow_tools: bool) -> list[bytes]:
        head, end = self._head, b"]}"
        if self._tools and not allow_tools:
            if "no_tool_choice" in self.quirks:
                head = self._head_without_tools
            else:
                end = b'],"tool_choice":' + self.no_tools_choice + b"}"
        tail = b"".join((self._items, self._closing, end))
        return [head, *self._sealed, tail] if self._sealed else [head + tail]

    def continue_from(self, response_id: str) -> None:
        """Leaves out all that was added so far, which the provider has kept under this id."""
        self._sealed, self._items = [], bytearray()
        self._encode_heads({"previous_response_id": response_id})

    def _encode_heads(self, more: Json) -> None:
        settings = {"model": self.endpoint.model, "stream": True} | self._settings() | more
        self._head = self._head_without_tools = self._encode_head(settings)
        if self._tools:
            self._head = self._encode_head(settings | {"tools": self._tools})

    def _encode_head(self, settings: Json) -> bytes:
        return encode(settings | {self.messages_key: []}).removesuffix(b"]}")

    def _add_item(self, item: Json) -> None:
        if self._items or self._sealed:
            self._items += b","
        self._add_encoded(encode(item))

    def _add_encoded(self, data: bytes | memoryview) -> None:
        """Parts stay short, so that no later call copies or encrypts a whole history, or a whole image."""
        for start in range(0, len(data), _PART_BYTES):
            self._items += data[start : start + _PART_BYTES]
            if len(self._items) > _PART_BYTES:
                self._sealed.append(bytes(self._items))
                self._items.clear()

    def _cache_key(self) -> Json:
        if "cache_key" in self.quirks and "no_cache_hints" not in self.quirks:
            return {"prompt_cache_key": digest(self.system)}
        return {}


def data_url(image: Image) -> str:
    return f"data:{image.mime_type};base64,{image.base64}"


def result_text(result: ToolResult) -> str:
    """Marks an error in the text, for formats with no error flag."""
    if result.is_error and not result.text[:5].lower().startswith("error"):
        return f"Error: {result.text}"
    return result.text


def fill_in_calls(
    layout: Iterable[Json], call_type: str, calls: Iterable[ToolCall], encode_call: Callable[[ToolCall], Json]
) -> list[Json]:
    """Put the calls back into the places that the provider gave them between its other blocks."""
    remaining = iter(calls)
    blocks = []
    for block in layout:
        if block["type"] != call_type:
            blocks.append(block)
        elif call := next(remaining, None):
            blocks.append(block | encode_call(call))
    return blocks + [encode_call(call) for call in remaining]
