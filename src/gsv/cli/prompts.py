import asyncio
import sys
from collections.abc import Callable
from typing import TypeVar

from prompt_toolkit import PromptSession
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output

from gsv.cli.host import Host
from gsv.protocol.errors import SyscallError

T = TypeVar("T")
LineEditor = PromptSession[str]

_POLL_S = 0.1


def _history(host: Host, name: str | None) -> History:
    if name is None:
        return InMemoryHistory()
    home = host.client.target.home
    home.create()
    path = home.directory / f"{name}-{host.client.identity.process.uid}.history"
    path.touch(0o600)
    return FileHistory(path)


def line_editor(host: Host, history_name: str | None = None) -> LineEditor:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def insert_line_break(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    output = create_output(sys.stderr)
    output.enable_cpr = False  # type: ignore[attr-defined]  # a terminal that never answers would stall the prompt
    return PromptSession(history=_history(host, history_name), key_bindings=keys, output=output)


def ask_until(editor: LineEditor, prompt: str, news: Callable[[], T | None]) -> str | T:
    """Returns the person's line, or what `news` finds first."""
    found: list[T] = []

    async def watch() -> None:
        while not editor.app.is_done:
            try:
                item = news()
            except SyscallError as error:
                return editor.app.exit(exception=error)
            if item is not None:
                found.append(item)
                editor.app.erase_when_done = True
                return editor.app.exit(result="")
            await asyncio.sleep(_POLL_S)
        return None

    def start_watching() -> None:
        editor.app.create_background_task(watch())

    editor.app.erase_when_done = False
    line = editor.prompt(prompt, pre_run=start_watching)
    return found[0] if found else line
