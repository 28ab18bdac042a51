"""Sending: a person's words go verbatim, and a process's as mail that carries its chain's hops and budgets."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from gsv.base.tools.read import MAX_IMAGE_BYTES, image_type
from gsv.kernel.caller import Caller
from gsv.kernel.config import keys
from gsv.kernel.config.settings import Settings
from gsv.kernel.context import Context
from gsv.kernel.events import Follow
from gsv.kernel.limits import storage
from gsv.kernel.notices import Runaway
from gsv.kernel.store.columns import dump
from gsv.kernel.store.transaction import Tx
from gsv.models.messages import Image, UserMessage
from gsv.protocol import base64_blocks
from gsv.protocol.errors import Forbidden, Invalid, TooLarge
from gsv.protocol.proc import DEFAULT_CONVERSATION, Attachment, FileInfo, attached_lines
from gsv.protocol.remedies import Remedy
from gsv.runtime.process.state import chats, inbox, processes, wording
from gsv.runtime.process.state.inbox import Origin, Purpose
from gsv.runtime.process.state.journal import Entry
from gsv.runtime.process.state.processes import Process

_MAX_METADATA_CHARS = 100_000
_EXPLAINED: dict[Purpose, str] = {
    "message": "",
    "call": "It is a call: your final answer goes back as the reply.",
    "task": "It is your parent, and this is your task. Your final answer goes back to it.",
}


def origin_of(ctx: Context) -> Origin:
    """Returns the origin of the caller's run, with the caller's own payers added."""
    acting = ctx.caller.process
    if acting is None:
        return Origin() if ctx.caller.is_person else Origin(uids=[ctx.caller.account.uid])
    process, run = processes.find(ctx.tx, ctx.caller, None), inbox.leading(ctx.tx, acting.pid)
    origin = run.origin if run else Origin()
    return Origin(
        hops=origin.hops,
        pid=origin.pid or process.root_pid,
        uids=sorted({*origin.uids, *(bound.uid for bound in process.setup.bounds)}),
        budgets=list(dict.fromkeys([*origin.budgets, *process.setup.budgets])),
        purpose="task" if origin.purpose == "task" else "message",
        schedule_id=origin.schedule_id,
        reply_to=origin.reply_to,
    )


def recipient(ctx: Context, typed: str | None) -> Process:
    caller = ctx.caller
    if caller.process and caller.mounts is not None:
        parent_pid = processes.find(ctx.tx, caller, None).parent_pid
        named = typed and parent_pid and parent_pid.removeprefix("proc:").startswith(typed.removeprefix("proc:"))
        if not named or not (parent := processes.by_pid(ctx.tx, str(parent_pid))):
            raise Forbidden(
                f"A process that is limited by mounts can message only its parent ({parent_pid or 'none'})."
            )
        return parent
    return processes.find(ctx.tx, caller, typed)


def send(
    ctx: Context,
    target: Process,
    conversation_id: str,
    text: str,
    *,
    media: Sequence[Attachment] = (),
    files: Sequence[FileInfo] = (),
    purpose: Purpose = "message",
    metadata: dict[str, Any] | None = None,
    is_chat: bool = False,
) -> str:
    tx, caller = ctx.tx, ctx.caller
    if not text.strip() and not media:
        raise Invalid("The message is empty. Give some text.")
    if metadata and len(dump(metadata)) > _MAX_METADATA_CHARS:
        raise TooLarge(f"Metadata may hold {_MAX_METADATA_CHARS} characters. Put the rest in a file.")
    entry = spoken(tx, caller, text, media, files, purpose, metadata)
    return accept(ctx, target, conversation_id, entry, purpose, is_chat and caller.is_person)


def spoken(
    tx: Tx,
    caller: Caller,
    text: str,
    media: Sequence[Attachment],
    files: Sequence[FileInfo],
    purpose: Purpose = "message",
    metadata: dict[str, Any] | None = None,
) -> Entry:
    """Returns a caller's words, as history holds them. `files` are those of the media that were saved."""
    text = "\n\n".join(filter(None, (text, attached_lines(list(files)))))
    if caller.is_person:
        entry = Entry(UserMessage(f"{text}\n{wording.fenced(metadata)}" if metadata else text), tx.now, "person")
    else:
        sender = caller.process.pid if caller.process else caller.account.username
        entry = wording.mail(tx.now, sender, text, _EXPLAINED[purpose], metadata)
    entry.files = list(files)
    if pictures := [each for each in media if _is_for_model(each)]:
        entry.message = UserMessage(entry.message.text, tuple(map(_image, pictures)))
    return entry


def start_assignment(ctx: Context, child: Process, purpose: Purpose) -> str:
    begin = wording.event(ctx.tx.now, "Begin the work that your assignment describes.")
    return accept(ctx, child, DEFAULT_CONVERSATION, begin, purpose, False)


def accept(ctx: Context, target: Process, conversation_id: str, entry: Entry, purpose: Purpose, is_chat: bool) -> str:
    tx, caller, settings, origin = ctx.tx, ctx.caller, Settings(ctx.tx), origin_of(ctx)
    if inbox.queued_count(tx, target.pid) >= (most := settings[keys.MAX_INBOX]):
        raise Runaway(
            keys.MAX_INBOX.name,
            f"{target.pid} has {most} messages waiting (config/proc/max_inbox), so this one was refused."
            " Send it again when some have been read.",
        )
    hops = 0 if caller.is_person else origin.hops + 1
    if hops > (most := settings[keys.MAX_HOPS]):
        raise Runaway(
            keys.MAX_HOPS.name,
            f"This chain has had {most} messages since a person last spoke (config/proc/max_hops). Stop here.",
        )
    origin = replace(origin, hops=hops, purpose=purpose, is_chat=is_chat)
    run_id = inbox.accept(tx, target, conversation_id, entry, origin, ctx.mark())
    if caller.is_person and target.setup.interactive and target.owner_uid == caller.owner.uid:
        chats.note_use(tx, target, conversation_id, entry.message.text if entry.source == "person" else "")
    storage.require_room(tx, target.owner_uid)  # with the message counted, which a refusal takes back
    if caller.connection_id:
        tx.emit(Follow(caller.connection_id, target.pid, run_id))
    return run_id


def _is_for_model(attachment: Attachment) -> bool:
    """A picture that is too large for it is still saved, if it has a name."""
    return bool(image_type(attachment.data)) and (len(attachment.data) <= MAX_IMAGE_BYTES or not attachment.filename)


def _image(attachment: Attachment) -> Image:
    name = attachment.filename or "An attachment"
    if len(attachment.data) > MAX_IMAGE_BYTES:
        raise TooLarge(
            f"{name} is larger than {MAX_IMAGE_BYTES // 2**20} MiB, so the message was not sent. Use a smaller image."
        )
    if not (mime_type := image_type(attachment.data)):
        raise Invalid(
            f"{name} is not a PNG, JPEG, GIF, WebP, HEIC or AVIF image.",
            remedy=Remedy("Store other files with `gsv fs put`.", "Attach it as a file."),
        )
    return Image(mime_type, base64_blocks.encode(attachment.data))
