"""The files given with `--attach`, told apart by their content."""

import os
import time
from dataclasses import dataclass, field
from pathlib import Path

from gsv.base.commands.invocation import decode_text
from gsv.base.commands.text import fenced, one_line
from gsv.base.commands.voice import patiently, recording_of, recording_type
from gsv.base.tools.read import image_type
from gsv.cli.fs.remote import describe
from gsv.cli.host import Host
from gsv.protocol import fs, proc
from gsv.protocol.errors import Invalid, SyscallError, TooLarge
from gsv.protocol.voice import MAX_AUDIO_BYTES, Recording, Transcribe, is_video

_NAME_CHARS = 100
_COPY_IT_IN = "Copy it in with `gsv fs put`, and name it in the message."


@dataclass
class Attachments:
    images: list[proc.Attachment] = field(default_factory=list)
    transcripts: list[tuple[str, str]] = field(default_factory=list)  # each with its file's name
    texts: list[tuple[str, str]] = field(default_factory=list)
    videos: list[str] = field(default_factory=list)  # these are native paths

    def added_to(self, message: str) -> str:
        """A lone recording is the person speaking. Beside a message it is material, which may be anyone's words."""
        transcripts = self.transcripts
        if not message.strip() and len(transcripts) == 1 and not self.videos:
            message, transcripts = transcripts[0][1], []
        quoted = [f"Transcript of the attached recording {name}:\n{fenced(text)}" for name, text in transcripts]
        quoted += [f"Attached file {name}:\n{fenced(text)}" for name, text in self.texts]
        return "\n\n".join(filter(None, [message, *(f"Attached file: {path}" for path in self.videos), *quoted]))


def read_attachments(host: Host, paths: list[Path]) -> Attachments:
    attached, recordings, videos = Attachments(), [], []
    for path in paths:
        with path.open("rb") as file:
            data = file.read(fs.MAX_FILE_BYTES + 1)
        name = one_line(path.name.encode(errors="replace").decode(), _NAME_CHARS)
        if len(data) > (most := fs.MAX_FILE_BYTES if is_video(path.name, data) else MAX_AUDIO_BYTES):
            raise TooLarge(f"{path} is over {most // 2**20} MiB, which is too large to attach.")
        if is_video(path.name, data):
            videos.append((name, data))
        elif mime_type := image_type(data):
            attached.images.append(proc.Attachment(mime_type, data, name))
        elif recording_type(str(path), data):
            recordings.append((name, recording_of(str(path), data)))
        else:
            attached.texts.append((name, _text(path, data)))
    if len(attached.added_to("")) > proc.MAX_MESSAGE_CHARS:
        raise TooLarge(f"The attached text is over {proc.MAX_MESSAGE_CHARS:,} characters. {_COPY_IT_IN}")
    for name, recording in recordings:  # last, so that nothing is paid for if another file is refused
        attached.transcripts.append((name, _heard(host, name, recording)))
    for name, data in videos:
        attached.videos.append(_save(host, name, data))
        try:
            attached.transcripts.append((name, _heard(host, name, recording_of(name, data))))
        except SyscallError as error:  # a video may well have no sound
            host.note(f"{name} is attached without a transcript: {error}")
    return attached


def _heard(host: Host, name: str, recording: Recording) -> str:
    text = patiently(host, Transcribe(recording)).text
    host.note(f"Heard in {name}: {one_line(text, 300)}")
    return text


def _save(host: Host, name: str, data: bytes) -> str:
    path = f"~/attachments/{time.strftime('%Y-%m-%d')}-{os.urandom(3).hex()}/{name}"
    host.call(fs.Put([fs.Upload(path, data=data, if_version="")]))
    return describe(host, path).path


def _text(path: Path, data: bytes) -> str:
    if b"\0" in data or data.startswith(b"%PDF-"):
        raise Invalid(f"{path} is not a recording, UTF-8 text, or a PNG, JPEG, GIF or WebP image. {_COPY_IT_IN}")
    return decode_text(data, str(path))
