import os
import shutil
from argparse import Namespace

from gsv.base.commands.declare import Option, UsageError, action
from gsv.base.commands.invocation import Invocation
from gsv.protocol.apps import Language, Runtimes
from gsv.protocol.errors import NotFound

_COMMANDS: dict[Language, tuple[str, ...]] = {
    "python": ("python3", "python"),
    "lua": ("lua", "lua5.4", "lua5.3", "lua5.2", "lua5.1", "luajit"),
}


def installed() -> Runtimes:
    found = {language: next(filter(shutil.which, commands), None) for language, commands in _COMMANDS.items()}
    return {language: command for language, command in found.items() if command}


@action(
    Option("language", choices=tuple(_COMMANDS), help="the runtime"),
    Option("words", nargs="+", metavar="WORD", help="`-c SOURCE` or a file, and then the script's arguments"),
)
def script(invocation: Invocation, args: Namespace) -> None:
    """Run Python or Lua, with no model: `agent script python -c SOURCE [ARGS...]`, or a file in place of -c SOURCE.

    It is the runtime that the model's script_run uses. Since you start it, it is not confined.
    """
    if (program := installed().get(args.language)) is None:
        names = ", ".join(_COMMANDS[args.language])
        raise NotFound(f"{args.language} is not installed: PATH has none of {names}. Install it first.")
    words = args.words
    if words == ["-c"]:
        raise UsageError("Give the source after -c.")
    if words[0] == "-c" and args.language == "lua":  # Lua's own -e takes no arguments
        source, arguments = _lua_string(words[1]), ", ".join(map(_lua_string, words[2:]))
        words = ["-e", f"arg = {{{arguments}}}; assert((loadstring or load)({source}, '=source'))({arguments})"]
    os.execvp(program, [program, *words])


def _lua_string(text: str) -> str:
    return '"' + "".join(f"\\{byte:03}" for byte in os.fsencode(text)) + '"'
