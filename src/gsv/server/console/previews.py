"""How a file looks when it is opened: as a picture, or as the page that its Markdown or document makes."""

import asyncio
from dataclasses import dataclass

from markupsafe import Markup

from gsv.base.documents import converter
from gsv.base.documents.kinds import has_document_name, kind_of
from gsv.base.tools import text
from gsv.base.tools.read import image_type
from gsv.protocol import fs
from gsv.protocol.errors import Invalid, TooLarge
from gsv.protocol.proc import SHOWN_PICTURES
from gsv.protocol.remedies import Problem
from gsv.server.console import markdown

_SHOWN_CHARS = 100_000
_PICTURE_NAMES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


@dataclass
class Preview:
    is_picture: bool = False
    html: Markup | None = None
    is_cut: bool = False
    problem: Problem | None = None


def may_have_one(path: str) -> bool:
    """Spares the fetch of a large file that could not be shown."""
    return has_document_name(path) or _is_markdown(path) or path.lower().endswith(_PICTURE_NAMES)


def _is_markdown(path: str) -> bool:
    return path.lower().endswith((".md", ".markdown"))


async def of(file: fs.Content) -> Preview | None:
    if image_type(file.data) in SHOWN_PICTURES:
        return Preview(is_picture=True)
    if kind := kind_of(file.path, file.data):
        try:
            data = await asyncio.to_thread(converter.markdown, file.path, file.data, kind)
        except (Invalid, TooLarge) as error:
            return Preview(problem=error.problem)
    elif _is_markdown(file.path) and file.data and not text.is_binary(file.data):
        data = file.data
    else:
        return None
    words = text.decode(data[: _SHOWN_CHARS * 4]).readable()
    [html] = await markdown.rendered([words[:_SHOWN_CHARS]])
    return Preview(html=Markup(html), is_cut=len(words) > _SHOWN_CHARS or len(data) > _SHOWN_CHARS * 4)
