"""`pkg`: packages, from adding to removing."""

from gsv.base.commands.declare import subcommands
from gsv.base.commands.pkg import add, manage, source

PKG = subcommands(
    {
        "list": manage.list_packages,
        "add": add.add,
        "show": manage.show,
        "review": manage.review,
        "approve": manage.approve,
        "enable": manage.enable,
        "run": manage.run,
        "disable": manage.disable,
        "remove": manage.remove,
        "source": source.SOURCE,
    },
    default="list",
)
