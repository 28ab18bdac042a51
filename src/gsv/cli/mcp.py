"""`gsv mcp`: the shared commands, and `serve`, which offers gsv to other agents."""

import shlex
from argparse import Namespace
from functools import partial

from gsv import __version__
from gsv.base.commands import mcp as shared
from gsv.base.commands.declare import Option, action, subcommands
from gsv.cli.host import Host
from gsv.client import Client
from gsv.protocol import proc
from gsv.protocol.errors import SyscallError, TimedOut
from gsv.protocol.relay import Relay

_WAIT_MS = 50_000  # many clients give up on a call after a minute


class _Tools:
    """Each docstring is what the other agent reads. It can never answer an approval, or name a command."""

    def __init__(self, client: Client, run_as: str | None) -> None:
        self._connect = partial(Client, client.target, client.credentials())  # calls overlap, so each has its own
        self._run_as = run_as
        self._begun: dict[str, str] = {}  # each pid's run

    def ask(self, message: str) -> str:
        """Ask the person's gsv agent to answer or do something. It does not remember your earlier requests."""
        return self._relay(Relay(message, run_as=self._run_as))

    def search_notes(self, query: str) -> str:
        """Find passages in the person's notes, by keywords or a question."""
        return self._run("wiki", "search", "--", query)

    def read_memory(self) -> str:
        """List all the facts that gsv remembers about the person. They are few, and short."""
        return self._run("memory", "list")

    def set_reminder(self, text: str, when: str) -> str:
        """Remind the person once. `when` is in their time zone, as in 18:00, 'tomorrow 7am' or '2027-03-14 09:30'."""
        return self._run("sched", "add", f"--at={when}", f"--remind={text}")

    def get_result(self, request_id: str) -> str:
        """Wait for a request that was still running, or that waited for the person's approval."""
        from mcp.server.mcpserver.exceptions import ToolError

        if request_id not in self._begun:
            raise ToolError("That request was not made here. Give the request_id that another tool returned.")
        again = f"Do not repeat it. Call get_result with the request_id {request_id}"
        try:
            with self._connect() as client:
                waited = client.wait(proc.Wait(request_id, self._begun[request_id], _WAIT_MS))
        except TimedOut:
            return f"It is still running. {again}."
        except SyscallError as error:
            raise ToolError(error.message) from error
        if waited.run is None:
            question = waited.pending_hil.question if waited.pending_hil else ""
            return f"Not done yet: only the person can approve this, in gsv. {question}\n{again} once they have."
        if waited.run.status != "ok":
            raise ToolError(waited.run.error)
        return waited.run.text

    def _run(self, *words: str) -> str:
        return self._relay(Relay(shlex.join(words) + " 2>&1", is_script=True, run_as=self._run_as))

    def _relay(self, request: Relay) -> str:
        from mcp.server.mcpserver.exceptions import ToolError

        try:
            with self._connect() as client:
                sent = client.call(request)
        except SyscallError as error:
            raise ToolError(error.message) from error
        self._begun[sent.pid] = sent.run_id
        return self.get_result(sent.pid)


@action(Option("--as", dest="run_as", metavar="AGENT", help="the agent account that serves (default: your own agent)"))
def serve(host: Host, args: Namespace) -> None:
    """Offer gsv to another agent, as an MCP server on standard input and output. It acts under an agent's policy."""
    from mcp.server import MCPServer  # late: it is slow to import
    from mcp.types import ToolAnnotations

    tools, server = _Tools(host.client, args.run_as), MCPServer("gsv", version=__version__, log_level="WARNING")
    for tool in (tools.ask, tools.set_reminder):
        server.add_tool(tool, structured_output=False)
    for reader in (tools.search_notes, tools.read_memory, tools.get_result):
        server.add_tool(reader, annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
    server.run()


MCP = subcommands({**shared.MCP.commands, "serve": serve}, default="list")
