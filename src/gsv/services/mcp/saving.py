"""Saves a result's images and files, so that nobody has to call the tool again to get at them."""

import asyncio
import mimetypes
from typing import Any

from gsv.kernel.caller import Caller
from gsv.kernel.context import Context
from gsv.kernel.kernel import Kernel
from gsv.kernel.store.transaction import Tx
from gsv.protocol import base64_blocks
from gsv.protocol.errors import Forbidden, SyscallError
from gsv.protocol.mcp import encoded_data
from gsv.protocol.proc import MAX_ATTACHMENTS, Attachment, FileInfo
from gsv.runtime.fs.chunk_upkeep import store_ahead
from gsv.runtime.process.state import attachments


async def save_binary_parts(kernel: Kernel, caller: Caller, server: str, content: list[dict[str, Any]]) -> None:
    """Gives each part its `path`. The tool has acted, so a failure here is only noted in the part."""
    if not (parts := [part for part in content if encoded_data(part)][:MAX_ATTACHMENTS]):
        return

    def store(tx: Tx) -> list[FileInfo]:
        files = attachments.save(ctx := Context(tx, caller), caller.owner.uid, media, contents)
        if any(judged.verdict == "ask" for judged in ctx.judged):
            raise Forbidden("The policy asks before a file is written. Add --output FILE to save it.")
        return files

    try:
        media = await asyncio.to_thread(lambda: [_attachment(server, part) for part in parts])
        contents = await asyncio.to_thread(attachments.contents_of, media)
        await store_ahead(kernel, contents)
        for part, file in zip(parts, await kernel.db.write(store), strict=True):
            part["path"] = file.path
    except (SyscallError, ValueError) as error:
        for part in parts:
            part["whyNotSaved"] = f"It could not be saved: {error}"


def _attachment(server: str, part: dict[str, Any]) -> Attachment:
    mime_type = part.get("resource", part).get("mimeType", "")
    name = server + (mimetypes.guess_extension(mime_type) or ".bin")
    return Attachment(mime_type, base64_blocks.decode(encoded_data(part) or "", 0), name, "file")
