"""`calendar`: read and change a person's calendars."""

from gsv.base.commands.calendar import changing, reading, sources
from gsv.base.commands.declare import subcommands

CALENDAR = subcommands(
    {
        "list": reading.list_events,
        "free": reading.free,
        "add": changing.add,
        "update": changing.update,
        "remove": changing.remove,
        "sources": sources.list_sources,
        "add-source": sources.add,
        "test-source": sources.check,
        "remove-source": sources.remove,
    },
    default="list",
)
