"""The conversations in an export: a folder for each, and an index. No name in them is the kernel's own text."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import msgspec

from gsv.base.commands.proc.transcript import as_markdown
from gsv.base.commands.text import harmless, moment, one_line
from gsv.cli.host import Host
from gsv.protocol import transcripts
from gsv.protocol.transcripts import Message, Span, Transcript

_SUFFIXES = {"image/jpeg": "jpg"} | {f"image/{kind}": kind for kind in ("png", "gif", "webp", "heic", "heif", "avif")}
_SPANS_ASKED = 500


def write_history(host: Host, history: Path) -> tuple[int, int]:
    """Returns how many conversations and messages there were."""
    history.mkdir()
    conversations = messages = 0
    with (history / "index.jsonl").open("wb") as index:
        for page in _pages(host):
            for place, found in groupby(_messages(host, page), itemgetter(0)):
                conversations += 1
                folder = history / _name(page[place], conversations)
                count = _write_conversation(folder, page[place], map(itemgetter(1), found))
                described = {name: value for name, value in msgspec.to_builtins(page[place]).items() if name != "spans"}
                index.write(msgspec.json.encode({"folder": folder.name, **described, "messages": count}) + b"\n")
                messages += count
    return conversations, messages


def _pages(host: Host) -> Iterator[list[Transcript]]:
    for archived in (False, True):  # in this order, one that ends meanwhile is not missed
        after: str | None = ""
        while after is not None:
            page = host.call(transcripts.List(archived, after))
            yield page.transcripts
            after = page.after


def _messages(host: Host, page: list[Transcript]) -> Iterator[tuple[int, Message]]:
    left = [(place, span) for place, transcript in enumerate(page) for span in transcript.spans]
    while asked := left[:_SPANS_ASKED]:
        result = host.call(transcripts.Read([span for _, span in asked]))
        yield from ((asked[message.span][0], message) for message in result.messages)
        if result.truncated:
            last = result.messages[-1]
            place, span = asked[last.span]
            left[: last.span + 1] = [(place, Span(span.log, last.message.id + 1, span.last))]
        else:
            del left[:_SPANS_ASKED]


def _title(transcript: Transcript) -> str:
    return one_line(f"{transcript.label or transcript.pid}: {transcript.title or transcript.conversation_id}")


def _name(transcript: Transcript, number: int) -> str:
    day = str(moment(transcript.at)).partition(" ")[0]
    words = "-".join(re.findall(r"[^\W_]+", _title(transcript).lower()))[:50]
    return f"{day}-{words}-{number}"


def _write_conversation(folder: Path, transcript: Transcript, messages: Iterable[Message]) -> int:
    folder.mkdir()
    count = 0
    with (folder / "messages.jsonl").open("wb") as lines, (folder / "transcript.md").open("wb") as markdown:
        markdown.write(harmless(f"# {_title(transcript)}\n").encode())
        for each in messages:
            names = _write_attachments(folder, each)
            fields = msgspec.to_builtins(each.message) | ({"attachments": names} if names else {})
            lines.write(msgspec.json.encode(fields) + b"\n")
            parts = [as_markdown(each.message), *(f"![]({name})" for name in names)]
            markdown.write(harmless("".join(f"\n{part}\n" for part in parts)).encode())
            count += 1
    return count


def _write_attachments(folder: Path, message: Message) -> list[str]:
    names = []
    for number, image in enumerate(message.images, 1):
        names.append(f"{message.message.id}-{number}.{_SUFFIXES.get(image.mime_type, 'bin')}")
        (folder / names[-1]).write_bytes(b64decode(image.data))
    return names
