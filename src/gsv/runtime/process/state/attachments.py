"""Saves the files that pass between a person and an agent. Each keeps its name, and none replaces another."""

import hashlib
import posixpath
import re
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from gsv.base.clock import iso
from gsv.base.tools.errors import file_errors
from gsv.base.tools.read import image_type
from gsv.kernel import accounts
from gsv.kernel.caller import as_person
from gsv.kernel.context import Context
from gsv.kernel.store.transaction import Tx
from gsv.protocol.errors import Invalid
from gsv.protocol.proc import SHOWN_PICTURES, Attachment, FileInfo
from gsv.runtime.fs.blobs import Content
from gsv.runtime.fs.commit import commit
from gsv.runtime.fs.live import tree as live
from gsv.runtime.fs.nodes import Node
from gsv.runtime.fs.view import View
from gsv.runtime.fs.workspace import Workspace
from gsv.runtime.process.state import wording

_HEAD_BYTES = 64
_NAME_BYTES = 240  # which leaves room for a number
_SUFFIX_CHARS = 16
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")  # these break a line, or reorder it


class _File(NamedTuple):
    name: str
    ref: str
    head: bytes
    source: Content | Node


def contents_of(media: Sequence[Attachment]) -> list[Content]:
    return [Content.of(each.data) for each in _saved(media)]


def save(ctx: Context, owner_uid: int, media: Sequence[Attachment], ahead: Sequence[Content] = ()) -> list[FileInfo]:
    """A person's files go to the home of the process's owner, which its agents read. An agent's go to its own."""
    if not (saved := _saved(media)):
        return []
    files = [
        _File(each.filename, content.ref(), each.data[:_HEAD_BYTES], content)
        for each, content in zip(saved, ahead or contents_of(media), strict=True)
    ]
    return _store(_as_person(ctx.tx, owner_uid) if ctx.caller.is_person else ctx, "attachments", files)


def copy_for_owner(ctx: Context, paths: Sequence[str]) -> list[FileInfo]:
    """The copies are closed to agents, so what was given stays as it was, whatever becomes of the originals."""
    view, files = View(ctx), []
    with file_errors():
        for path in dict.fromkeys(map(view.absolute, paths)):
            place = view.readable_file(path)
            if place.node is None or live.is_live(place.path):
                raise Invalid(f"{path} is computed when it is read. Copy it to a file, and give that.")
            files.append(_File(path, place.node.ref, view.peek(path, _HEAD_BYTES), replace(place.node, mode=0o600)))
    return _store(_as_person(ctx.tx, ctx.caller.owner.uid), "given", files)


def _saved(media: Sequence[Attachment]) -> list[Attachment]:
    """A picture with no name is only for the model: a client of the HTTP API sends it again with each request."""
    return [each for each in media if each.filename or not image_type(each.data)]


def _as_person(tx: Tx, uid: int) -> Context:
    return Context(tx, as_person(accounts.get(tx, uid)))


def _store(ctx: Context, top: str, files: list[_File]) -> list[FileInfo]:
    """The folder is named for the day and the files, so sending the same ones again stores nothing more."""
    digest = hashlib.sha256(repr([(each.name, each.ref) for each in files]).encode()).hexdigest()
    folder = f"{ctx.caller.account.home}/{top}/{iso(ctx.tx.now)[:10]}-{digest[:6]}"
    workspace, stored = Workspace(ctx), []
    refs: dict[str, str] = {}  # of the files staged here, whose nodes have none yet
    with file_errors():
        workspace.mkdir(folder, parents=True)
        for file in files:
            stem, suffix = _name_parts(file.name)
            for number in count(1):
                path = f"{folder}/{stem}{f' ({number})' if number > 1 else ''}{suffix}"
                if not workspace.exists(path):
                    _stage(workspace, path, file.source)
                    refs[path] = file.ref
                if refs.get(path, workspace.lstat(path).ref) == file.ref:
                    break
            stored.append(FileInfo(path, file.source.size, image_type(file.head) in SHOWN_PICTURES))
        commit(workspace)
    return stored


def _stage(workspace: Workspace, path: str, source: Content | Node) -> None:
    if isinstance(source, Node):
        workspace.bring_back(path, source)
    else:
        workspace.write_content(path, source)


def _name_parts(typed: str) -> tuple[str, str]:
    name = wording.defused(_UNSAFE.sub("_", re.split(r"[/\\]", typed)[-1])).strip()
    stem, suffix = posixpath.splitext(name if name.strip(".") else "attachment")
    if len(suffix) > _SUFFIX_CHARS:
        stem, suffix = name, ""
    return stem.encode()[: _NAME_BYTES - len(suffix.encode())].decode(errors="ignore"), suffix
