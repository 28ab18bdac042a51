"""`sched`: work that runs later, or again and again."""

from gsv.base.commands.declare import subcommands
from gsv.base.commands.sched import editing, viewing

SCHED = subcommands(
    {
        "list": viewing.list_schedules,
        "show": viewing.show,
        "add": editing.add,
        "update": editing.update,
        "enable": editing.enable,
        "disable": editing.disable,
        "run": editing.run,
        "remove": editing.remove,
        "history": viewing.history,
        "next": viewing.next_times,
    },
    default="list",
)
