"""`gsv cluster`."""

import os
import sys
from argparse import Namespace

from gsv.cli.host import Host
from gsv.commands.declare import Option, action, subcommands

_TRIAL = (sys.executable, "-P", "-m", "gsv.cluster.trial")


@action(
    Option("--nodes", type=int, choices=range(1, 10), default=3, metavar="N", help="from 1 to 9 (default: 3)"),
    Option("--dir", metavar="FOLDER", help="keep its data here, and not in a folder that is deleted when it stops"),
)
def try_locally(host: Host, args: Namespace) -> None:
    """Run a cluster on this machine until Ctrl-C: PostgreSQL, Temporal, three nodes and a load balancer.

    It needs the extra `cluster`, and the programs `postgres` and `temporal`. Your own installation is not touched.
    """
    os.execv(_TRIAL[0], [*_TRIAL, str(args.nodes), *filter(None, [args.dir])])


CLUSTER = subcommands({"try": try_locally})
