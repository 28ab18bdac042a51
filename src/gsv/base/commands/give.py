import shlex
from argparse import Namespace

from gsv.base.commands.declare import Option, action
from gsv.base.commands.invocation import Invocation
from gsv.protocol import proc
from gsv.protocol.sizes import size_text


def how_to_save(file: proc.FileInfo) -> str:
    return f"File: {file.name} ({size_text(file.size)}). Save it with: gsv fs get {shlex.quote(file.path)} ."


@action(Option("paths", nargs="+", metavar="FILE", help="a native file"))
def give(invocation: Invocation, args: Namespace) -> None:
    """Hand files to your person.

    They arrive with your answer, wherever that goes: the console, a messenger,
    the terminal or a schedule's notice. Each is copied as it is now, to
    ~/given in the person's home. Outside a run, they go to the inbox.
    """
    result = invocation.call(proc.Give([invocation.native_path(path) for path in args.paths]))
    invocation.report(result, "\n".join(f"Gave {file.name} ({size_text(file.size)})." for file in result.files))
