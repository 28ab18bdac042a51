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
from gsv.server.console.page_request import PAGE_SIZE, PageRequest, done
from gsv.server.console.pages.files import UPLOAD_BYTES, file_name
from gsv.server.console.pages.settings.model import has_model
from gsv.server.console.routing import MenuEntry, Pages, link

_ICON = "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-7l-5 4v-4a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3z"
pages = Pages(MenuEntry(10, "chat", _ICON))

_RECENT_PROCESSES = 200
_CHATS_LISTED = 30


def _conversation(request: PageRequest) -> str:
    return request["c"] or proc.DEFAULT_CONVERSATION


async def _sidebar(request: PageRequest) -> dict[str, Any]:
    personal, recent = await asyncio.gather(request.call(proc.Get()), request.call(proc.List(limit=_RECENT_PROCESSES)))
    chats = [it for it in reversed(recent.processes) if it.interactive and it.profile not in ("init", "cron")]
    chats = [it for it in chats if it.parent_pid in (None, personal.pid) and it.pid != personal.pid]
    return {"personal": personal, "chats": chats[:_CHATS_LISTED], "has_model": await has_model(request)}


@pages.get("/")
async def home(request: PageRequest) -> web.Response:
    return web.Response(status=303, headers={"Location": "/chat" if await has_model(request) else "/settings"})


@pages.get("/chat/new")
async def new_chat(request: PageRequest) -> web.Response:
    agents = await request.agents()
    return await request.page("chat_new.html", agents=agents, chosen=request["agent"], **await _sidebar(request))


@pages.get("/chat")
@pages.get("/chat/{pid}")
async def chat(request: PageRequest) -> web.Response:
    process = await request.call(proc.Get(request["pid"] or None))
    before, after = request.number("before") or None, request.number("after") if request["after"] else None
    history = await request.call(
        proc.History(process.pid, _conversation(request), PAGE_SIZE, before_message_id=before, after_message_id=after)
    )
    messages = history.messages
    items = await transcript.items_of(messages, in_full=after is not None)
    cursor = transcript.settled_through(messages, items, after or 0)
    if after is not None and history.truncated and cursor == after:  # one step has more results than a page holds
        cursor = messages[-1].id
    return await request.page(
        "chat.html",
        process=process,
        history=history,
        items=items,
        cursor=cursor,
        conversation=await request.call(conversations.Get(process.pid, history.conversation_id)),
        conversations=(await request.call(conversations.List(process.pid))).conversations,
        **await _sidebar(request),
    )


@pages.get("/chat/{pid}/messages/{id}")
async def whole_message(request: PageRequest) -> web.Response:
    found = await request.call(proc.GetMessage(request.number("id"), request["pid"]))
    [item] = await transcript.items_of([found.message], in_full=True)
    return await request.page("message.html", pid=found.pid, item=item)


async def _heard(request: PageRequest, data: bytes, mime_type: str) -> str:
    return (await request.call(voice.Transcribe(await asyncio.to_thread(voice.Recording.of, data, mime_type)))).text


async def _transcript(request: PageRequest, name: str, data: bytes, mime_type: str) -> str:
    heard = await _heard(request, data, mime_type)
    return f"Transcript of the attached recording {name}:\n{indent(heard, '> ', lambda _: True)}"


async def _composed(request: PageRequest) -> tuple[str, list[proc.Attachment]]:
    """Images go to the model and recordings are transcribed. Videos and other files are saved, for the agent."""
    parts, images = [request["message"]], []
    saved: list[fs.Upload] = []
    folder = f"{request.caller.account.home}/attachments/{iso(request.kernel.clock.now_ms())[:10]}-{new_id('at')[-6:]}"
    for typed, data in await request.uploads():
        name = file_name(typed)
        if mime_type := image_type(data):
            images.append(proc.Attachment(mime_type, data, name[:200]))
        elif (mime_type := voice.audio_type(data)) and not voice.is_video(name, data):
            parts.append(await _transcript(request, name, data, mime_type))
        else:
            while any(each.path == f"{folder}/{name}" for each in saved):
                name = f"other-{name}"
            saved.append(fs.Upload(f"{folder}/{name}", data=data, if_version=""))
            parts.append(f"Attached file: {folder}/{name}")
            if mime_type and len(data) <= voice.MAX_AUDIO_BYTES:
                try:
                    parts.append(await _transcript(request, name, data, mime_type))
                except SyscallError as error:  # a video may well have no sound
                    parts.append(f"Its sound was not transcribed: {error}")
    if saved:
        await request.call(fs.Put(saved))
    message = "\n\n".join(part for part in parts if part.strip())
    if not message and not images:
        raise Invalid("There is nothing to send. Write a message, or attach a file.")
    return message, images


@pages.post("/chat/new", max_bytes=UPLOAD_BYTES)
async def start(request: PageRequest) -> web.Response:
    message, images = await _composed(request)
    label = one_line(request.trimmed("message").partition("\n")[0], 60) or "Attachment"
    pid = (await request.call(proc.Spawn(request["agent"] or None, label=label))).pid
    await request.call(proc.Send(message, pid, media=images))
    return done(go=link("/chat", pid))


@pages.post("/chat/{pid}/send", max_bytes=UPLOAD_BYTES)
async def send(request: PageRequest) -> web.Response:
    message, images = await _composed(request)
    await request.call(proc.Send(message, request["pid"], _conversation(request), images))
    return done()


@pages.post("/chat/{pid}/stop")
async def stop(request: PageRequest) -> web.Response:
    stopped = await request.call(proc.Abort(request["pid"], conversation_id=_conversation(request)))
    return done("Stopped" if stopped.aborted else "Nothing is running in this conversation")


@pages.post("/chat/{pid}/fork")
async def fork(request: PageRequest) -> web.Response:
    through, segment = request.number("through") or None, request["segment"] or None
    made = await request.call(conversations.Fork(request["pid"], _conversation(request), through, segment))
    return done("Forked. The original is unchanged.", go=link("/chat", made.pid, c=made.conversation_id))


@pages.get("/chat/{pid}/changes")
async def changes(request: PageRequest) -> web.Response:
    found = await request.call(oversight.Diff(request["pid"], request["run"] or None, request["c"] or None))
    back = link("/chat", found.pid, c=request["c"])
    return await request.page("changes.html", found=found, c=request["c"], back=back)


@pages.post("/chat/{pid}/undo")
async def undo(request: PageRequest) -> web.Response:
    """It names the run that the page showed, which may no longer be the last."""
    found = await request.call(oversight.Diff(request["pid"], request["run"]))
    kept = [change.path for change in found.changes if request[f"keep:{change.path}"]]
    undone = await request.call(oversight.Undo(request["pid"], request["run"], kept))
    return done(f"Changes undone: {len(undone.changes)}", go=link("/chat", undone.pid, c=request["c"]))


@pages.post("/chat/transcribe", max_bytes=UPLOAD_BYTES)
async def transcribe(request: PageRequest) -> web.Response:
    data = b"".join(data for _, data in await request.uploads())
    if not (mime_type := voice.audio_type(data)):
        raise Invalid("The recording is empty, or is not audio. Record it again.")
    return done(text=await _heard(request, data, mime_type))


@pages.post("/chat/{pid}/messages/{id}/speech")
async def speak(request: PageRequest) -> web.Response:
    found = await request.call(proc.GetMessage(request.number("id"), request["pid"]))
    spoken = await request.call(voice.Speak(found.message.content))
    if spoken.audio is None:
        raise NotFound("This message holds nothing to read aloud.")
    return done(audio=spoken.audio.data)
