"""Talking to a process."""

import asyncio
from textwrap import indent
from typing import Any

from aiohttp import web

from gsv.base.clock import iso
from gsv.base.commands.text import one_line
from gsv.base.tools.read import image_type
from gsv.kernel.store.columns import new_id
from gsv.protocol import conversations, fs, oversight, proc, voice
from gsv.protocol.errors import Invalid, NotFound, SyscallError
from gsv.server.console import transcript
from gsv.server.console.page_request import PAGE_SIZE, Visit, done
from gsv.server.console.pages.files import UPLOAD_BYTES, file_name
from gsv.server.console.pages.settings.model import has_model
from gsv.server.console.routing import MenuEntry, Pages, link

_ICON = "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-7l-5 4v-4a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3z"
pages = Pages(MenuEntry(10, "chat", _ICON))

_RECENT_PROCESSES = 200
_CHATS_LISTED = 30


def _conversation(visit: Visit) -> str:
    return visit["c"] or proc.DEFAULT_CONVERSATION


async def _sidebar(visit: Visit) -> dict[str, Any]:
    personal, recent = await asyncio.gather(visit.call(proc.Get()), visit.call(proc.List(limit=_RECENT_PROCESSES)))
    chats = [it for it in reversed(recent.processes) if it.interactive and it.profile not in ("init", "cron")]
    chats = [it for it in chats if it.parent_pid in (None, personal.pid) and it.pid != personal.pid]
    return {"personal": personal, "chats": chats[:_CHATS_LISTED], "has_model": await has_model(visit)}


@pages.get("/")
async def home(visit: Visit) -> web.Response:
    return web.Response(status=303, headers={"Location": "/chat" if await has_model(visit) else "/settings"})


@pages.get("/chat/new")
async def new_chat(visit: Visit) -> web.Response:
    agents = await visit.agents()
    return await visit.page("chat_new.html", agents=agents, chosen=visit["agent"], **await _sidebar(visit))


@pages.get("/chat")
@pages.get("/chat/{pid}")
async def chat(visit: Visit) -> web.Response:
    process = await visit.call(proc.Get(visit["pid"] or None))
    before, after = visit.number("before") or None, visit.number("after") if visit["after"] else None
    history = await visit.call(
        proc.History(process.pid, _conversation(visit), PAGE_SIZE, before_message_id=before, after_message_id=after)
    )
    messages = history.messages
    items = await transcript.items_of(messages, in_full=after is not None)
    cursor = transcript.settled_through(messages, items, after or 0)
    if after is not None and history.truncated and cursor == after:  # one step has more results than a page holds
        cursor = messages[-1].id
    return await visit.page(
        "chat.html",
        process=process,
        history=history,
        items=items,
        cursor=cursor,
        conversation=await visit.call(conversations.Get(process.pid, history.conversation_id)),
        conversations=(await visit.call(conversations.List(process.pid))).conversations,
        **await _sidebar(visit),
    )


@pages.get("/chat/{pid}/messages/{id}")
async def whole_message(visit: Visit) -> web.Response:
    found = await visit.call(proc.GetMessage(visit.number("id"), visit["pid"]))
    [item] = await transcript.items_of([found.message], in_full=True)
    return await visit.page("message.html", pid=found.pid, item=item)


async def _heard(visit: Visit, data: bytes, mime_type: str) -> str:
    return (await visit.call(voice.Transcribe(await asyncio.to_thread(voice.Recording.of, data, mime_type)))).text


async def _transcript(visit: Visit, name: str, data: bytes, mime_type: str) -> str:
    heard = await _heard(visit, data, mime_type)
    return f"Transcript of the attached recording {name}:\n{indent(heard, '> ', lambda _: True)}"


async def _composed(visit: Visit) -> tuple[str, list[proc.Attachment]]:
    """Images go to the model and recordings are transcribed. Videos and other files are saved, for the agent."""
    parts, images = [visit["message"]], []
    saved: list[fs.Upload] = []
    folder = f"{visit.caller.account.home}/attachments/{iso(visit.kernel.clock.now_ms())[:10]}-{new_id('at')[-6:]}"
    for typed, data in await visit.uploads():
        name = file_name(typed)
        if mime_type := image_type(data):
            images.append(proc.Attachment(mime_type, data, name[:200]))
        elif (mime_type := voice.audio_type(data)) and not voice.is_video(name, data):
            parts.append(await _transcript(visit, name, data, mime_type))
        else:
            while any(each.path == f"{folder}/{name}" for each in saved):
                name = f"other-{name}"
            saved.append(fs.Upload(f"{folder}/{name}", data=data, if_version=""))
            parts.append(f"Attached file: {folder}/{name}")
            if mime_type and len(data) <= voice.MAX_AUDIO_BYTES:
                try:
                    parts.append(await _transcript(visit, name, data, mime_type))
                except SyscallError as error:  # a video may well have no sound
                    parts.append(f"Its sound was not transcribed: {error}")
    if saved:
        await visit.call(fs.Put(saved))
    message = "\n\n".join(part for part in parts if part.strip())
    if not message and not images:
        raise Invalid("There is nothing to send. Write a message, or attach a file.")
    return message, images


@pages.post("/chat/new", max_bytes=UPLOAD_BYTES)
async def start(visit: Visit) -> web.Response:
    message, images = await _composed(visit)
    label = one_line(visit.trimmed("message").partition("\n")[0], 60) or "Attachment"
    pid = (await visit.call(proc.Spawn(visit["agent"] or None, label=label))).pid
    await visit.call(proc.Send(message, pid, media=images))
    return done(go=link("/chat", pid))


@pages.post("/chat/{pid}/send", max_bytes=UPLOAD_BYTES)
async def send(visit: Visit) -> web.Response:
    message, images = await _composed(visit)
    await visit.call(proc.Send(message, visit["pid"], _conversation(visit), images))
    return done()


@pages.post("/chat/{pid}/stop")
async def stop(visit: Visit) -> web.Response:
    stopped = await visit.call(proc.Abort(visit["pid"], conversation_id=_conversation(visit)))
    return done("Stopped" if stopped.aborted else "Nothing is running in this conversation")


@pages.post("/chat/{pid}/fork")
async def fork(visit: Visit) -> web.Response:
    through, segment = visit.number("through") or None, visit["segment"] or None
    made = await visit.call(conversations.Fork(visit["pid"], _conversation(visit), through, segment))
    return done("Forked. The original is unchanged.", go=link("/chat", made.pid, c=made.conversation_id))


@pages.get("/chat/{pid}/changes")
async def changes(visit: Visit) -> web.Response:
    found = await visit.call(oversight.Diff(visit["pid"], visit["run"] or None, visit["c"] or None))
    return await visit.page("changes.html", found=found, c=visit["c"], back=link("/chat", found.pid, c=visit["c"]))


@pages.post("/chat/{pid}/undo")
async def undo(visit: Visit) -> web.Response:
    """It names the run that the page showed, which may no longer be the last."""
    found = await visit.call(oversight.Diff(visit["pid"], visit["run"]))
    kept = [change.path for change in found.changes if visit[f"keep:{change.path}"]]
    undone = await visit.call(oversight.Undo(visit["pid"], visit["run"], kept))
    return done(f"Changes undone: {len(undone.changes)}", go=link("/chat", undone.pid, c=visit["c"]))


@pages.post("/chat/transcribe", max_bytes=UPLOAD_BYTES)
async def transcribe(visit: Visit) -> web.Response:
    data = b"".join(data for _, data in await visit.uploads())
    if not (mime_type := voice.audio_type(data)):
        raise Invalid("The recording is empty, or is not audio. Record it again.")
    return done(text=await _heard(visit, data, mime_type))


@pages.post("/chat/{pid}/messages/{id}/speech")
async def speak(visit: Visit) -> web.Response:
    found = await visit.call(proc.GetMessage(visit.number("id"), visit["pid"]))
    spoken = await visit.call(voice.Speak(found.message.content))
    if spoken.audio is None:
        raise NotFound("This message holds nothing to read aloud.")
    return done(audio=spoken.audio.data)
