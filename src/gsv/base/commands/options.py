from argparse import SUPPRESS

from gsv.base.commands.declare import Option
from gsv.base.commands.values import conversation_name, count, day, positive

PID = Option("--pid", help="the process, or a unique prefix of its pid (default: your own)")
PID_WORD = Option("pid", nargs="?", default=SUPPRESS, metavar="PID", help="the same as --pid")
ONLY_PID = Option("--pid", help="only those of this process")
CONVERSATION = Option("--conversation", type=conversation_name, metavar="NAME", help="a named conversation")
RUN_AS = Option("--as", dest="run_as", metavar="ACCOUNT", help="the account to run as (default: the personal agent)")
UID = Option("--uid", type=count, metavar="N", help="another person's, which takes --root")


def limit(default: int) -> Option:
    return Option("--limit", type=positive, default=default, metavar="N", help=f"at most N (default: {default})")


DAYS = (
    Option("--from", dest="first_day", type=day, metavar="DATE", help="the first day, as in 2027-03-14"),
    Option("--to", dest="last_day", type=day, metavar="DATE", help="the last day"),
)
