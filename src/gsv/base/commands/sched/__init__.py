"""`sched`: work that runs later, or again and again."""

from gsv.base.commands.declare import subcommands
from gsv.base.commands.sched import change, show

SCHED = subcommands(
    {
        "list": show.list_schedules,
        "show": show.show,
        "add": change.add,
        "update": change.update,
        "enable": change.enable,
        "disable": change.disable,
        "run": change.run,
        "remove": change.remove,
        "history": show.history,
        "next": show.next_times,
    },
    default="list",
)
