import asyncio
import logging
import re
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web
from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket

from gsv.base.clock import iso
from gsv.base.commands.grants import describe_scope
from gsv.base.commands.text import dollars, harmless, one_line
from gsv.protocol.sizes import size_text
from gsv.server.console import everyday
from gsv.server.console.refusals import advice
from gsv.server.console.routing import MenuEntry, Tab, chat_link, link
from gsv.server.console.transcript import outcome_of

log = logging.getLogger(__name__)

_DIFF_LINES = {"+++": "file", "---": "file", "@@": "hunk", "+": "added", "-": "removed"}


def _diff_runs(text: str) -> list[tuple[str, str]]:
    """Groups neighbouring lines of one kind. What precedes the diff, such as a command, has no kind."""
    runs: list[tuple[str, list[str]]] = []
    has_begun = False
    for line in harmless(text).removesuffix("\n").split("\n"):
        has_begun = has_begun or line.startswith("--- ")
        kind = next((kind for mark, kind in _DIFF_LINES.items() if has_begun and line.startswith(mark)), "")
        if not runs or runs[-1][0] != kind:
            runs.append((kind, []))
        runs[-1][1].append(line)
    return [(kind, "\n".join(lines) + "\n") for kind, lines in runs]


def _line(value: object, limit: int = 120) -> str:
    return harmless(one_line(str(value)[: limit * 4], limit))


def _arguments(args: dict[str, Any]) -> str:
    texts = (value if isinstance(value, str) else msgspec.json.encode(value).decode() for value in args.values())
    return "\n".join(f"{name}: {text}" for name, text in zip(args, texts, strict=True))


_environment = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals |= {"advice": advice, "link": link}
_environment.globals |= {"chat_link": chat_link, "everyday_step": everyday.step, "outcome_of": outcome_of}
_environment.filters |= {
    "arguments": _arguments,
    "basename": lambda path: path.rpartition("/")[2],
    "diff_runs": _diff_runs,
    "dollars": dollars,
    "harmless": harmless,
    "iso": iso,
    "line": _line,
    "number": "{:,}".format,
    "plain": everyday.plain,
    "scope": describe_scope,
    "size": size_text,
    "without_endpoint": everyday.without_endpoint,
    "words": lambda name: re.sub("[_-]", " ", name),
}


class _Compiled(FileSystemBytecodeCache):
    def dump_bytecode(self, bucket: Bucket) -> None:
        try:
            Path(self.directory).mkdir(exist_ok=True)
            super().dump_bytecode(bucket)
        except OSError as error:  # with a full disk, the pages that free space must still show
            log.warning("A compiled template was not kept: %s", error)


def keep_compiled_in(directory: Path) -> None:
    """Compiling is most of a page's first load after a start. A template that has changed is compiled again."""
    _environment.bytecode_cache = _Compiled(str(directory))


def set_navigation(menu: list[MenuEntry], tabs: list[Tab]) -> None:
    _environment.globals["sections"] = [entry.section for entry in menu if not entry.is_advanced]
    _environment.globals["advanced_sections"] = [entry.section for entry in menu if entry.is_advanced]
    _environment.globals["section_icons"] = {entry.section: entry.icon for entry in menu}
    _environment.globals["settings_tabs"] = tabs


async def render(template: str, values: dict[str, Any]) -> str:
    return await asyncio.to_thread(lambda: _environment.get_template(template).render(values))


async def response(template: str, values: dict[str, Any], status: int = 200) -> web.Response:
    body = (await render(template, values)).encode(errors="replace")
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")
