from argparse import Namespace

from gsv.base.commands.declare import action
from gsv.cli.agent.chat import UNCONFINED
from gsv.cli.agent.opening import end_with_the_terminal
from gsv.cli.host import Host


@action(UNCONFINED)
def acp(host: Host, args: Namespace) -> None:
    """Serve an editor on standard input and output, with the Agent Client Protocol.

    Give this command to the editor, which starts it. Each of its sessions is a
    conversation of the app, in the folder that the editor names.
    """
    from gsv.cli.agent.editor.server import serve  # late: the SDK takes over half a second to import

    end_with_the_terminal()
    serve(args)
