"""Starting a chat, and sending, editing, retrying and taking back messages."""

import asyncio
from textwrap import indent

from aiohttp import web

from gsv.base.commands.text import one_line
from gsv.protocol import chats, conversations, proc, voice
from gsv.protocol.errors import Invalid, NotFound, SyscallError
from gsv.server.console.page_request import PageRequest, done
from gsv.server.console.pages.chat.listing import sidebar
from gsv.server.console.pages.chat.thread import address
from gsv.server.console.pages.files import UPLOAD_BYTES
from gsv.server.console.routing import Pages, chat_link

pages = Pages()


@pages.get("/chat/new")
async def new_chat(request: PageRequest) -> web.Response:
    agents = await request.agents()
    return await request.page("chat_new.html", agents=agents, chosen=request["agent"], **await sidebar(request))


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
    started = await request.call(chats.Start(message, request["agent"] or None, request.trimmed("model"), files))
    return done(go=chat_link(started.pid))


@pages.post("/chat/{pid}/send", max_bytes=UPLOAD_BYTES)
async def send(request: PageRequest) -> web.Response:
    message, files = await _composed(request)
    await request.call(proc.Send(message, *address(request), files, declines=bool(request["declines"])))
    return done()


@pages.post("/chat/{pid}/edit")
async def edit(request: PageRequest) -> web.Response:
    await request.call(chats.Resend(*address(request), request.number("id"), request["text"]))
    return done()


@pages.post("/chat/{pid}/retry")
async def retry(request: PageRequest) -> web.Response:
    await request.call(chats.Resend(*address(request)))
    return done()


@pages.post("/chat/{pid}/withdraw")
async def withdraw(request: PageRequest) -> web.Response:
    return done(withdrawn=(await request.call(chats.Withdraw(request["run"], request["pid"]))).text)


@pages.post("/chat/{pid}/stop")
async def stop(request: PageRequest) -> web.Response:
    pid, conversation_id = address(request)
    stopped = await request.call(proc.Abort(pid, conversation_id=conversation_id))
    return done("Stopped" if stopped.aborted else "Nothing is running in this conversation")


@pages.post("/chat/{pid}/fork")
async def fork(request: PageRequest) -> web.Response:
    through, segment = request.number("through") or None, request["segment"] or None
    made = await request.call(conversations.Fork(*address(request), through, segment))
    return done("This is a new branch. The original is unchanged.", go=chat_link(made.pid, made.conversation_id))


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
