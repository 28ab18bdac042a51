"""`mcp`: use and manage MCP servers."""

from gsv.base.commands.declare import subcommands
from gsv.base.commands.mcp import importing, login, resources, servers, tools

MCP = subcommands(
    {
        "list": servers.list_servers,
        "status": servers.list_servers._replace(description="The same as `list`."),
        "tools": tools.tools,
        "search": tools.search,
        "describe": tools.describe,
        "call": tools.call,
        "answer": tools.answer,
        "resources": resources.resources,
        "read": resources.read,
        "watch": resources.watch,
        "prompts": resources.prompts,
        "prompt": resources.prompt,
        "complete": resources.complete,
        "logs": servers.logs,
        "add": servers.add,
        "import": importing.import_servers,
        "login": login.login,
        "refresh": servers.refresh,
        "remove": servers.remove,
    },
    default="list",
)
