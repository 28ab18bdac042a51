"""The lines around the input: what is going on above it, and the tokens and the tool policy below."""

import time

from rich.text import Text

from gsv.base.commands.text import one_line
from gsv.cli.chat import questions
from gsv.cli.chat.drawing.text import clipped
from gsv.cli.chat.screen.state import Chat

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
FRAME_S = 0.1
_PRESET_STYLES = {"edit": "bold yellow", "all": "bold red"}  # these change files without asking


def _fitting(width: int, *forms: str) -> str:
    return next((form for form in forms if len(form) <= width), forms[-1])


def activity(chat: Chat, width: int, *, is_typing: bool, takes_input: bool) -> Text:
    below = "↓ more below (PgDn)\n" if chat.transcript.has_more_below else "\n"
    return Text(below, "cyan") + _activity(chat, width, is_typing, takes_input)


def _activity(chat: Chat, width: int, is_typing: bool, takes_input: bool) -> Text:
    if chat.approval and is_typing:
        return Text("Approval needed. Pause to answer.", "yellow")
    if chat.approval:
        wide, short = questions.listed(chat.choices), questions.listed(chat.choices, short=True)
        forms = (f"Allow? {wide}  [Esc] cancel", f"Allow? {wide}", f"Allow?\n{short}")
        return Text(_fitting(width, *forms), "bold yellow")
    if chat.doing:
        seconds = time.monotonic() - chat.began_at
        tail = f" {seconds:.0f}s · Esc cancels"
        label = clipped(f"{_SPINNER[int(seconds / FRAME_S) % len(_SPINNER)]} {one_line(chat.doing, 300)}", "cyan")
        label.truncate(max(2, width - len(tail)), overflow="ellipsis")
        return label + Text(tail, "dim not bold default")
    if not takes_input:
        return Text("Esc leaves.", "dim")
    if chat.can_continue:
        spent = f"All {chat.status.spent_tools} tool calls are used. Enter lets it continue."
        return Text(_fitting(width, spent, "Out of tool calls. Enter continues."), "yellow")
    return Text()


def bottom(chat: Chat, width: int) -> Text:
    status = chat.status
    left = _fitting(width - len(status.preset) - 2, *status.meter)
    model, preset = one_line(status.model, 40), status.preset
    hinted = preset and f"{preset} (Shift-Tab)"
    choices = ([model, status.place, hinted], [model, status.place, preset], [status.place, preset], [preset])
    right = _fitting(width - len(left) - 2, *(" · ".join(filter(None, facts)) for facts in choices))
    bar = clipped(left + right.rjust(width - len(left)), "dim")
    if preset:
        start = bar.plain.rindex(preset)
        bar.stylize(f"not dim {_PRESET_STYLES.get(preset, 'bold')}", start, start + len(preset))
    return bar
