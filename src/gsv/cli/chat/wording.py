"""What a chat says about a run's end, what it recalled, and a message that no person typed."""

from gsv.base.commands.text import one_line
from gsv.protocol.proc import HistoryMessage
from gsv.protocol.signals import Finished, Notice, Recalled


def is_cut(finished: Finished) -> bool:
    return bool(finished.text) and finished.reason not in ("answered", "recovered")


def ending_of(finished: Finished) -> str | None:
    """For a run that did not fail, yet gave no whole answer."""
    if finished.status == "aborted":
        return "Cancelled."
    if is_cut(finished):
        return "The answer was cut at ai/max_tokens."
    return None if finished.reason == "answered" else "The answer was empty."


def as_notice(recalled: Recalled) -> Notice:
    sources = dict.fromkeys(one_line(each.title or each.source, 60) for each in recalled.passages)
    return Notice(recalled.pid, recalled.run_id, recalled.conversation_id, f"Recalled: {', '.join(sources)}")


def event_line(message: HistoryMessage) -> str | None:
    if message.problem:
        return str(message.problem)
    if message.note:
        return message.note.text
    if message.role != "system" and not message.sender:
        return None
    return one_line(message.content.removeprefix("[Process Event]:").partition("```")[0], 200).removesuffix(":")
