"""`policy`: the rules in force, and why a call would run, ask or be refused."""

from argparse import Namespace

from gsv.base.commands.declare import Option, UsageError, action, subcommands
from gsv.base.commands.invocation import Invocation
from gsv.base.commands.options import RUN_AS
from gsv.base.commands.values import json_object
from gsv.protocol.oversight import ExplainPolicy, ShowPolicy

_PID = Option("--pid", help="as this process, with its profile and grants")


@action(RUN_AS, _PID)
def show(invocation: Invocation, args: Namespace) -> None:
    """Print the rules that bind an agent, in the order in which they are tried, each with its origin."""
    result = invocation.call(ShowPolicy(run_as=args.run_as, pid=args.pid))
    tables = [
        invocation.table("VERDICT FOR WHEN ORIGIN", [(it.verdict, it.match, it.when, it.origin) for it in rules])
        for rules in result.policies
    ]
    parts = [
        f"For {result.account}, the first rule that matches holds, and all else runs freely.",
        "\n\nThese hold as well, and the stricter verdict wins:\n\n".join(tables),
        "\n  ".join(["Whatever the rules say, these ask:", *result.always_ask]),
        f"`{invocation.prefix}grants` lists what you have allowed without asking.",
    ]
    invocation.report(result, "\n\n".join(parts))


@action(
    Option("call", metavar="SYSCALL", help="such as shell.exec or fs.delete"),
    Option("subject", nargs="?", metavar="SUBJECT", help="the script for shell.exec, or the path for fs.*"),
    Option("--args-json", type=json_object, default={}, metavar="JSON", help="the call's arguments"),
    RUN_AS,
    _PID,
)
def test(invocation: Invocation, args: Namespace) -> None:
    """Rehearse a call and explain its verdict. Nothing is changed."""
    arguments = dict(args.args_json)
    if args.subject is not None:
        if args.call == "shell.exec":
            arguments["input"] = args.subject
        elif args.call.startswith("fs."):
            arguments["path"] = invocation.native_path(args.subject)
        else:
            raise UsageError(f"Give the arguments of {args.call} with --args-json.")
    result = invocation.call(ExplainPolicy(call=args.call, args=arguments, run_as=args.run_as, pid=args.pid))
    rows = [(r.verdict, r.syscall, r.subject, ",".join(r.tags), r.rule) for r in result.rulings]
    details = "\n\n" + invocation.table("VERDICT SYSCALL SUBJECT TAGS RULE", rows) if rows else ""
    invocation.report(result, f"{result.verdict}: {result.rule}\n{result.note}".rstrip() + details)


POLICY = subcommands({"show": show, "test": test}, default="show")
