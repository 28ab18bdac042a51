"""What an editor sends, as a message and its attachments."""

import base64
import binascii
from urllib.parse import unquote, urlsplit

from acp import schema

from gsv.base.commands.text import one_line
from gsv.cli.chat.attachments import Attachments
from gsv.protocol import proc
from gsv.protocol.errors import Invalid

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


def _named(uri: str) -> str:
    """A fragment names the lines that are selected."""
    parts = urlsplit(uri)
    return one_line(unquote(parts.path) + (parts.fragment and f"#{parts.fragment}") if parts.scheme == "file" else uri)


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data)
    except binascii.Error as error:
        raise Invalid(f"An attachment is not valid Base64: {error}.") from error


def read(blocks: list[Block]) -> tuple[str, Attachments]:
    """A mention stays where it was typed, and the content that comes with it follows the message."""
    text, attached = "", Attachments()
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                text += block.text
            case schema.ResourceContentBlock():
                text += f"@{_named(block.uri)} "
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as file):
                text += f"@{_named(file.uri)} "
                attached.texts.append((_named(file.uri), file.text))
            case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as blob):
                attached.files.append(proc.Attachment("", _decoded(blob.blob), _named(blob.uri).rpartition("/")[2]))
            case schema.ImageContentBlock():
                attached.files.append(proc.Attachment(block.mime_type, _decoded(block.data)))
            case _:
                raise Invalid("The app takes no audio from an editor. Send text, pictures or files.")
    return text, attached
