import os
import sys
from argparse import Namespace

from gsv.base.commands.declare import Option, action, subcommands
from gsv.cli.host import Host

_TRIAL = (sys.executable, "-P", "-m", "gsv.daemon.cluster.trial")


@action(
    Option("--dir", metavar="FOLDER", help="keep its data here, and not in a folder that is deleted when it stops"),
)
def try_locally(host: Host, args: Namespace) -> None:
    """Run a cluster on this machine until Ctrl-C: PostgreSQL, Temporal, three nodes and a load balancer.

    It needs the extra `cluster`, and the programs `postgres` and `temporal`. Your own installation is not touched.
    """
    os.execv(_TRIAL[0], [*_TRIAL, *filter(None, [args.dir])])


CLUSTER = subcommands({"try": try_locally})
