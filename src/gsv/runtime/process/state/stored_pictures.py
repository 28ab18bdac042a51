"""The pictures of messages, kept beside them in parts, so that loading a history copies none of them."""

from msgspec.structs import replace

from gsv.kernel.limits import storage
from gsv.kernel.store.columns import new_id
from gsv.kernel.store.transaction import Tx
from gsv.models.messages import AssistantMessage, Image, Message
from gsv.protocol import base64_blocks
from gsv.runtime.process.state.processes import Process

_PART_BYTES = 2**20


def store(tx: Tx, process: Process, message: Message, run_id: str | None, message_id: int | None = None) -> Message:
    """Returns the message with references in place of its pictures. One that waits in the inbox has no id yet."""
    if isinstance(message, AssistantMessage) or not message.images:
        return message
    return replace(message, images=tuple(_store(tx, process, image, run_id, message_id) for image in message.images))


def _store(tx: Tx, process: Process, image: Image, run_id: str | None, message_id: int | None) -> Image:
    if image.ref:
        tx.run("UPDATE pictures SET message_id = ? WHERE ref = ?", message_id, image.ref)
        return image
    try:
        data, ref = base64_blocks.decode(image.base64), new_id("picture")
    except ValueError:  # a device sent it so; the model is told that it is damaged
        return image
    tx.run(
        "INSERT INTO pictures VALUES (?, ?, ?, ?, ?, ?)",
        *(ref, process.pid, message_id, run_id, process.owner_uid, len(data)),
    )
    for number, start in enumerate(range(0, len(data), _PART_BYTES)):
        tx.run("INSERT INTO picture_parts VALUES (?, ?, ?)", ref, number, data[start : start + _PART_BYTES])
    storage.count(tx, process.owner_uid, "history", len(data))
    return Image(image.mime_type, "", ref, len(data))


def loaded(tx: Tx, image: Image) -> Image:
    """Returns it with its content, which is empty if its message has been erased since."""
    if not image.ref:
        return image
    sql = "SELECT data FROM picture_parts WHERE ref = ? AND number = ?"
    parts = [tx.value(sql, image.ref, number) or b"" for number in range(-(-image.size // _PART_BYTES))]
    return Image(image.mime_type, base64_blocks.encode(b"".join(parts)) if all(parts) else "")


def delete(tx: Tx, condition: str, *parameters: object) -> None:
    deleted = tx.all(f"DELETE FROM pictures WHERE {condition} RETURNING owner_uid, size", *parameters)
    storage.uncount(tx, "history", deleted)
