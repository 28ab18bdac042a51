"""Keeps from the model the turns that a provider's safety filter stopped. History keeps them."""

from msgspec.structs import replace

from gsv.models.messages import UserMessage
from gsv.runtime.process.state.conversations import Conversation
from gsv.runtime.process.state.journal import Entry

_NOTE = UserMessage("[A message and the work on it are left out here, because the provider refused to answer it.]")


def left_out(entries: list[Entry], conversation: Conversation) -> list[Entry]:
    for first, last in conversation.refused:
        entries = [
            replace(entry, message=_NOTE, source="event") if entry.id == first else entry
            for entry in entries
            if entry.source == "summary" or not first < entry.id <= last
        ]
    return entries
