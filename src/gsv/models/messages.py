"""The provider-neutral conversation. History stores these as JSON, so their fields are a storage format."""

from typing import Any, Literal

from msgspec import Struct

Channel = Literal["text", "thinking"]


class Image(Struct, frozen=True, omit_defaults=True):
    """In history it has a `ref` and a `size` in place of its content. A prompt needs the content."""

    mime_type: str
    base64: str
    ref: str = ""
    size: int = 0


class ToolCall(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    arguments: str  # always the text of a JSON object: "{}" when the call has a fault
    fault: str | None = None  # why this call must not run, worded for the model


class Reasoning(Struct, frozen=True):
    """Opaque provider state that is sent back only to where it came from."""

    origin: str
    data: Any


class Kept(Struct, frozen=True):
    """The provider has stored this reply, with all that came before it."""

    response_id: str
    after: str  # a digest of the endpoint and of those earlier messages
    is_confirmed: bool = True  # otherwise it only gave an id, which some servers then ignore
    input_tokens: int = 0  # of the request for this reply, if the count was credible


class UserMessage(Struct, frozen=True, omit_defaults=True, tag="user"):
    text: str
    images: tuple[Image, ...] = ()


class AssistantMessage(Struct, frozen=True, omit_defaults=True, tag="assistant"):
    text: str = ""
    thinking: str = ""
    calls: tuple[ToolCall, ...] = ()
    reasoning: Reasoning | None = None
    kept: Kept | None = None
    ignores_ids: str | None = None  # the origin of an endpoint that was caught answering without the history


class ToolResult(Struct, frozen=True, omit_defaults=True, tag="toolResult"):
    call_id: str
    name: str
    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()


Message = UserMessage | AssistantMessage | ToolResult


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]  # JSON Schema


class Usage(Struct, frozen=True):
    input_tokens: int = 0  # the whole prompt, cached parts included
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class Receipt(Struct, frozen=True):
    """What a reply says about being stored, unless it says that it is not."""

    response_id: str
    is_confirmed: bool
    follows_nothing: bool  # it says that it continues no earlier response


class Reply(Struct, frozen=True):
    message: AssistantMessage
    usage: Usage | None  # None when the provider reported none
    cut_off: bool = False  # the output limit ended it
    receipt: Receipt | None = None
    is_refusal: bool = False  # its text says why the model would not answer
