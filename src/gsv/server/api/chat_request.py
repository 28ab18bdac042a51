"""Reads a Chat Completions request. What would change the meaning of the answer is refused, and the rest ignored."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from gsv.protocol import base64_blocks
from gsv.protocol.errors import Invalid, TooLarge
from gsv.protocol.json_limits import require_modest
from gsv.protocol.proc import MAX_MESSAGE_CHARS, Attachment

_DATA_URL = re.compile(r"data:(image/[\w.+-]+);base64,", re.IGNORECASE)
_MOST_IMAGES = 20


class _ImageUrl(Struct):
    url: str


class _Text(Struct, tag="text"):
    text: str


class _Image(Struct, tag="image_url"):
    image_url: _ImageUrl


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Text | _Image] | None = None
    tool_calls: list[Any] | None = None


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _Format(Struct):
    type: str


class _Body(Struct):
    model: Annotated[str, Meta(min_length=1, max_length=200)]
    messages: Annotated[list[_Message], Meta(min_length=1, max_length=2000)]
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    n: int | None = None
    tool_choice: Any = None
    response_format: _Format | None = None


class Turn(Struct):
    is_user: bool
    text: str
    images: list[Attachment]


class ChatRequest(Struct):
    model: str
    instructions: str
    earlier: list[Turn]
    last: Turn
    streams: bool
    wants_usage: bool


def parse(data: bytes) -> ChatRequest:
    require_modest(data)
    try:
        body = msgspec.json.decode(data, type=_Body)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Invalid(f"That is not a chat request that gsv can read: {str(error)[:300]}.") from error
    _refuse_unsupported(body)
    read = [(message.role in ("system", "developer"), _turn(message)) for message in body.messages]
    turns = [turn for is_instruction, turn in read if not is_instruction]
    if not turns or not turns[-1].is_user or not (turns[-1].text.strip() or turns[-1].images):
        raise Invalid("The last message must be the user's, and must not be empty.")
    instructions = "\n\n".join(turn.text for is_instruction, turn in read if is_instruction)
    earlier = [turn for turn in turns[:-1] if turn.text.strip() or turn.images]
    wants_usage = bool(body.stream_options and body.stream_options.include_usage)
    return ChatRequest(body.model.strip().lower(), instructions, earlier, turns[-1], bool(body.stream), wants_usage)


def _refuse_unsupported(body: _Body) -> None:
    has_calls = any(message.tool_calls or message.role in ("tool", "function") for message in body.messages)
    if has_calls or body.tool_choice not in (None, "auto", "none"):
        raise Invalid("An agent uses its own tools, and never calls the client's. Turn off function calling.")
    if body.n not in (None, 1):
        raise Invalid("An agent gives one answer. Leave out `n`.")
    if body.response_format and body.response_format.type != "text":
        raise Invalid("gsv cannot enforce `response_format`. Leave it out, and ask for the format in the message.")


def _turn(message: _Message) -> Turn:
    parts = message.content if isinstance(message.content, list) else [_Text(message.content or "")]
    text = "\n".join(part.text for part in parts if isinstance(part, _Text))
    images = [_attachment(part.image_url.url) for part in parts if isinstance(part, _Image)]
    if len(text) > MAX_MESSAGE_CHARS or len(images) > _MOST_IMAGES:
        raise TooLarge(f"A message may have {MAX_MESSAGE_CHARS} characters and {_MOST_IMAGES} images. Send less.")
    if images and message.role != "user":
        raise Invalid("Only a user's message can hold an image.")
    return Turn(message.role == "user", text, images)


def _attachment(url: str) -> Attachment:
    if not (start := _DATA_URL.match(url)):
        raise Invalid("gsv does not fetch images. Send each as a data URL: data:image/png;base64,...")
    try:
        return Attachment(start[1], base64_blocks.decode(url, start.end()))
    except ValueError as error:
        raise Invalid(f"An image is not valid base64: {error}.") from error
