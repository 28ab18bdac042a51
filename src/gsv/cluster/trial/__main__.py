"""`python -m gsv.cluster.trial NODES [FOLDER]`, which `gsv cluster try` runs."""

import asyncio
import os
import shlex
import signal
import socket
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from gsv.cluster import require_extra
from gsv.cluster.trial.balancer import Balancer
from gsv.cluster.trial.program import HOST
from gsv.protocol.errors import Conflict, SyscallError


def _run(started: ExitStack, count: int, kept: str | None) -> None:
    from gsv.cluster.trial.servers import Node, Postgres, Temporal  # late: it needs the extra

    folder = _folder(kept or started.enter_context(tempfile.TemporaryDirectory(prefix="gsv-cluster-")))
    temporal, postgres = Temporal(folder / "temporal"), Postgres(folder / "postgres", max_connections=50 * count)
    nodes = [Node(folder / f"node-{number}", postgres.url(), temporal.address) for number in range(1, count + 1)]
    print("Starting PostgreSQL, Temporal and the nodes.", file=sys.stderr)
    for together in ([postgres, temporal], nodes):
        for program in together:
            started.callback(program.stop)
            program.launch()
        for program in together:
            program.await_ready()
    listener = started.enter_context(socket.create_server((HOST, 0)))
    fate = "It keeps its data there." if kept else "That deletes the folder, with all that you stored."
    print(
        *(f"{node.home.directory.name}  pid {node.pid}  {node.url}" for node in nodes),
        "\nThe cluster is ready. In another terminal:\n",
        f"  export GSV_URL=ws://{HOST}:{listener.getsockname()[1]}/ws",
        f"  export GSV_TOKEN=$(cat {shlex.quote(str(nodes[0].home.token))})",
        "  gsv config set config/ai/provider ...",
        "  gsv chat",
        f"\nKill a node by its pid, and the others take over its work. Logs are under {folder}.",
        f"Ctrl-C stops the cluster. {fate}",
        sep="\n",
        flush=True,
    )
    asyncio.run(_balance(listener, [node.port for node in nodes]))


def _folder(name: str) -> Path:
    folder = Path(name).expanduser().absolute()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if any(folder.iterdir()) and not (folder / "postgres" / "password").exists():
        raise Conflict(f"{folder} holds other files. Name an empty folder, or one that this command made.")
    if os.geteuid() == 0:  # PostgreSQL runs as another user
        folder.chmod(0o711)
    return folder


async def _balance(listener: socket.socket, ports: list[int]) -> None:
    await asyncio.start_server(Balancer(ports).serve, sock=listener)
    await asyncio.Event().wait()


def main() -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        require_extra()
        with suppress(KeyboardInterrupt), ExitStack() as started:
            _run(started, int(sys.argv[1]), sys.argv[2] if sys.argv[2:] else None)
    except (SyscallError, OSError) as error:
        print(f"gsv: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
