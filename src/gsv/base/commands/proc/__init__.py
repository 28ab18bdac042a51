"""`proc`: everything about processes."""

from gsv.base.commands.accounts import list_agents
from gsv.base.commands.declare import subcommands
from gsv.base.commands.proc import changes, conversations, history, lifecycle, messaging

PROC = subcommands(
    {
        "self": lifecycle.show_self,
        "list": lifecycle.list_processes,
        "agents": list_agents,
        "spawn": lifecycle.spawn,
        "send": messaging.send,
        "call": messaging.call,
        "wait": messaging.wait,
        "abort": lifecycle.abort,
        "history": history.history,
        "show": history.show,
        "search": history.search,
        "diff": changes.diff,
        "undo": changes.undo,
        "reset": lifecycle.reset,
        "kill": lifecycle.kill,
        "conversations": conversations.list_conversations,
        "close": conversations.close,
        "policy": conversations.policy,
        "compact": conversations.compact,
        "fork": conversations.fork,
        "segments": history.segments,
        "segment": history.segment,
        "archives": history.archives,
        "archive": history.archive,
    }
)
