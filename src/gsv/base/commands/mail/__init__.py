"""`mail`: read, sort and send a person's mail."""

from gsv.base.commands.declare import subcommands
from gsv.base.commands.mail import accounts, reading, sorting, writing

MAIL = subcommands(
    {
        "list": reading.list_messages,
        "search": reading.search,
        "read": reading.read,
        "thread": reading.thread,
        "save": reading.save,
        "send": writing.send,
        "reply": writing.reply,
        "forward": writing.forward,
        "draft": writing.draft,
        "move": sorting.move,
        "archive": sorting.archive,
        "delete": sorting.delete,
        "flag": sorting.flag_messages,
        "folders": sorting.folders,
        "accounts": accounts.list_accounts,
        "add": accounts.add,
        "test": accounts.check,
        "remove": accounts.remove,
    },
    default="list",
)
