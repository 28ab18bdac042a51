"""Reads a Chat Completions request. What would change the meaning of the answer is refused, and the rest ignored."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from gsv.protocol import base64_blocks
from gsv.protocol.errors import Invalid, TooLarge
from gsv.protocol.json_limits import require_modest
from gsv.protocol.proc import MAX_ATTACHMENTS, MAX_MESSAGE_CHARS, Attachment

_UNKNOWN_PART = re.compile(r"Invalid value '(\w{1,50})' - at `\$\.messages\[\d+\]\.content\[\d+\]\.type`")
_DATA_URL = re.compile(r"data:([\w.+/-]*)(?:;[\w-]+=[\w-]+)*;base64,", re.IGNORECASE)


class _ImageUrl(Struct):
    url: str


class _Text(Struct, tag="text"):
    text: str


class _Image(Struct, tag="image_url"):
    image_url: _ImageUrl


class _FileData(Struct):
    file_data: str | None = None
    filename: Annotated[str, Meta(max_length=1000)] | None = None


class _File(Struct, tag="file"):
    file: _FileData


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Text | _Image | _File] | None = None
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
    media: list[Attachment]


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
        if kind := _UNKNOWN_PART.match(str(error)):
            raise Invalid(f"gsv takes parts of the types text, image_url and file, but not {kind[1]}.") from error
        raise Invalid(f"That is not a chat request that gsv can read: {str(error)[:300]}.") from error
    _refuse_unsupported(body)
    read = [(message.role in ("system", "developer"), _turn(message)) for message in body.messages]
    turns = [turn for is_instruction, turn in read if not is_instruction]
    if not turns or not turns[-1].is_user or not (turns[-1].text.strip() or turns[-1].media):
        raise Invalid("The last message must be the user's, and must not be empty.")
    instructions = "\n\n".join(turn.text for is_instruction, turn in read if is_instruction)
    earlier = [turn for turn in turns[:-1] if turn.text.strip() or turn.media]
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
    media = [_attachment(part) for part in parts if not isinstance(part, _Text)]
    if len(text) > MAX_MESSAGE_CHARS or len(media) > MAX_ATTACHMENTS:
        raise TooLarge(f"A message may have {MAX_MESSAGE_CHARS} characters and {MAX_ATTACHMENTS} files. Send less.")
    if media and message.role != "user":
        raise Invalid("Only a user's message can hold an image or a file.")
    return Turn(message.role == "user", text, media)


def _attachment(part: _Image | _File) -> Attachment:
    if isinstance(part, _Image):
        if not (start := _DATA_URL.match(part.image_url.url)):
            raise Invalid("gsv does not fetch images. Send each as a data URL: data:image/png;base64,...")
        return Attachment(start[1], _decoded(part.image_url.url, start.end()))
    if (encoded := part.file.file_data) is None:
        raise Invalid("gsv has no file ids. Send the file itself in `file_data`, as base64 or a data URL.")
    start = _DATA_URL.match(encoded)
    return Attachment("", _decoded(encoded, start.end() if start else 0), part.file.filename or "file", "file")


def _decoded(text: str, start: int) -> bytes:
    try:
        return base64_blocks.decode(text, start)
    except ValueError as error:
        raise Invalid(f"An image or a file is not valid base64: {error}.") from error
