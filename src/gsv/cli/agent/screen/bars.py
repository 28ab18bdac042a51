"""The lines around the input: what is going on above it, and the tokens below."""

import time

from rich.text import Text

from gsv.base.commands.text import one_line
from gsv.cli.agent.screen.chat import Chat
from gsv.cli.agent.screen.painting import clipped
from gsv.protocol.proc import RunUsage

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
FRAME_S = 0.1


def _fitting(width: int, *forms: str) -> str:
    return next((form for form in forms if len(form) <= width), forms[-1])


def activity(chat: Chat, width: int, *, is_typing: bool, takes_input: bool) -> Text:
    below = "↓ more below (PgDn)\n" if chat.transcript.has_more_below else "\n"
    return Text(below, "cyan") + _activity(chat, width, is_typing, takes_input)


def _activity(chat: Chat, width: int, is_typing: bool, takes_input: bool) -> Text:
    if chat.approval and is_typing:
        return Text("Approval needed. Pause to answer.", "yellow")
    if chat.approval:
        more, short = ("[c] for this conversation  ", "[c] this chat  ") if chat.approval.remembers else ("", "")
        wide = f"Allow? [y] once  {more}[n] deny  [Esc] cancel"
        return Text(_fitting(width, wide, f"Allow?\n[y] once  {short}[n] deny"), "bold yellow")
    if chat.doing:
        seconds = time.monotonic() - chat.began_at
        tail = f" {seconds:.0f}s · Esc cancels"
        label = clipped(f"{_SPINNER[int(seconds / FRAME_S) % len(_SPINNER)]} {one_line(chat.doing, 300)}", "cyan")
        label.truncate(max(2, width - len(tail)), overflow="ellipsis")
        return label + Text(tail, "dim not bold default")
    if not takes_input:
        return Text("Esc leaves.", "dim")
    if chat.can_continue and chat.turn:
        spent = f"All {chat.turn.max_tools} tool calls are used. Enter lets it continue."
        return Text(_fitting(width, spent, "Out of tool calls. Enter continues."), "yellow")
    return Text()


def bottom(chat: Chat, width: int) -> Text:
    turn = chat.turn
    usage = (turn and turn.usage) or RunUsage()
    used = usage.input_tokens, usage.output_tokens, usage.input_tokens + usage.output_tokens
    forms = ("tokens {} in | {} out | {} total", "{} in | {} out | {} total", "I{} O{} T{}")
    left = _fitting(width, *(form.format(*used) for form in forms))
    facts = [one_line(turn.model, 40), turn.policy, *([f"slot {turn.slot}"] if turn.slot else [])] if turn else []
    right = _fitting(width - len(left) - 2, *(" · ".join(facts[skip:]) for skip in range(len(facts) + 1)))
    return clipped(left + right.rjust(width - len(left)), "dim")
