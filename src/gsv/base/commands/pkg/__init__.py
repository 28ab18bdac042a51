"""`pkg`: packages, from adding to removing."""

from gsv.base.commands.declare import subcommands
from gsv.base.commands.pkg import adding, managing, source

PKG = subcommands(
    {
        "list": managing.list_packages,
        "add": adding.add,
        "show": managing.show,
        "review": managing.review,
        "approve": managing.approve,
        "enable": managing.enable,
        "run": managing.run,
        "disable": managing.disable,
        "remove": managing.remove,
        "source": source.SOURCE,
    },
    default="list",
)
