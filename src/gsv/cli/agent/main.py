"""The `agent` program. Its commands are named without importing them."""

import sys

from gsv.base.commands.declare import Group, Lazy
from gsv.cli.catalog import GSV
from gsv.cli.main import run_program

_HERE = "gsv.cli.agent"

AGENT = Group(
    "A chat about this machine and this folder. Alone, it begins a new conversation.",
    {
        "new": Lazy("Begin a conversation.", f"{_HERE}.chat:new"),
        "ask": Lazy("Make one request, and save nothing.", f"{_HERE}.chat:ask"),
        "list": Lazy("List the saved conversations.", f"{_HERE}.slots:list_slots"),
        "resume": Lazy("Go on with a saved conversation.", f"{_HERE}.chat:resume"),
        "delete": Lazy("Erase a saved conversation.", f"{_HERE}.slots:delete"),
        "config": Lazy("Set the endpoint, model, key, reasoning or tool policy.", f"{_HERE}.settings:config"),
        "status": Lazy("Show the settings, failures, memory and tool use.", f"{_HERE}.reports:status"),
        "tools": Lazy("Show each tool, and whether it runs, asks or is denied.", f"{_HERE}.reports:tools"),
        "script": Lazy("Run Python or Lua, with no model.", f"{_HERE}.runtimes:script"),
        "acp": Lazy("Serve an editor, with the Agent Client Protocol.", f"{_HERE}.editor.command:acp"),
        "completion": GSV.commands["completion"],
        "forget": Lazy("Reset the settings and the key. Conversations stay.", f"{_HERE}.settings:forget"),
    },
    GSV.options,
    default="new",
)


def main() -> int:
    words = sys.argv[1:]
    if words[:1] == ["help"]:
        words = [*words[1:], "--help"]
    elif words[:1] == ["script"] and len(words) > 2:  # what follows the language is the script's, options too
        words.insert(2, "--")
    return run_program("agent", AGENT, words)
