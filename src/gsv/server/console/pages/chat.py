import asyncio
from textwrap import indent
from typing import Any

from aiohttp import web

from gsv.base.commands.text import one_line
from gsv.protocol import conversations, oversight, proc, voice
from gsv.protocol.errors import Invalid, NotFound, SyscallError
from gsv.server.console import transcript
from gsv.server.console.page_request import PAGE_SIZE, PageRequest, done
from gsv.server.console.pages.files import UPLOAD_BYTES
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


async def _composed(request: PageRequest) -> tuple[str, list[proc.Attachment]]:
    """The kernel saves the files. What has sound is also transcribed."""
    parts, uploads = [request["message"]], await request.uploads()
    if len(uploads) > proc.MAX_ATTACHMENTS:
        raise Invalid(f"One message takes {proc.MAX_ATTACHMENTS} files. Put them in an archive, and attach that.")
    for name, data in uploads:
        if (mime_type := voice.audio_type(data)) and len(data) <= voice.MAX_AUDIO_BYTES:
            try:
                heard = indent(await _heard(request, data, mime_type), "> ", lambda _: True)
                parts.append(f"Transcript of the attached recording {one_line(name, 200)}:\n{heard}")
            except SyscallError as error:  # a video may well have no sound
                parts.append(f"The sound of {one_line(name, 200)} was not transcribed: {error}")
    message = "\n\n".join(part for part in parts if part.strip())
    if not message and not uploads:
        raise Invalid("There is nothing to send. Write a message, or attach a file.")
    return message, [proc.Attachment("", data, name) for name, data in uploads]


@pages.post("/chat/new", max_bytes=UPLOAD_BYTES)
async def start(request: PageRequest) -> web.Response:
    message, files = await _composed(request)
    label = one_line(request.trimmed("message").partition("\n")[0], 60) or "Attachment"
    pid = (await request.call(proc.Spawn(request["agent"] or None, label=label))).pid
    await request.call(proc.Send(message, pid, media=files))
    return done(go=link("/chat", pid))


@pages.post("/chat/{pid}/send", max_bytes=UPLOAD_BYTES)
async def send(request: PageRequest) -> web.Response:
    message, files = await _composed(request)
    await request.call(proc.Send(message, request["pid"], _conversation(request), files))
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
