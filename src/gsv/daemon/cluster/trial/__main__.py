"""`python -m gsv.daemon.cluster.trial [FOLDER]`, which `gsv cluster try` runs."""

import fcntl
import shlex
import signal
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from gsv.daemon.cluster.trial import interruptions
from gsv.kernel.store.postgres import require_extra
from gsv.protocol.errors import Conflict, SyscallError


def _run(started: ExitStack, kept: str | None) -> None:
    from gsv.daemon.cluster.trial.whole import LocalCluster  # late: it needs the extra

    folder = _claim(started, kept or started.enter_context(tempfile.TemporaryDirectory(prefix="gsv-cluster-")))
    print("Starting PostgreSQL, Temporal and three nodes.", file=sys.stderr)
    cluster = started.enter_context(LocalCluster(folder))
    nodes = cluster.nodes
    fate = "It keeps its data there." if kept else "That deletes the folder, with all that you stored."
    print(
        *(f"{node.home.directory.name}  pid {node.pid}  {node.url}" for node in nodes),
        "\nThe cluster is ready. In another terminal:\n",
        f"  export GSV_URL={cluster.url}",
        f"  export GSV_TOKEN=$(cat {shlex.quote(str(nodes[0].home.token))})",
        "  gsv config set config/ai/provider ...",
        "  gsv chat",
        f"\nKill a node by its pid, and the others take over its work. Logs are under {folder}.",
        f"Ctrl-C stops the cluster. {fate}",
        sep="\n",
        flush=True,
    )
    signal.pause()


def _claim(started: ExitStack, name: str) -> Path:
    folder = Path(name).expanduser().absolute()
    lock = folder / "cluster.lock"  # it also marks the folder as ours, however early a start ended
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not lock.exists() and any(folder.iterdir()):
            raise Conflict(f"{folder} holds other files. Name an empty folder, or one that this command made.")
        fcntl.flock(started.enter_context(lock.open("ab")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Conflict(f"A cluster already runs in {folder}. Stop it with Ctrl-C, or name another folder.") from None
    except OSError as error:
        raise Conflict(f"Cannot use {folder} as a folder: {error.strerror}. Name another with --dir.") from None
    return folder


def main() -> int:
    interruptions.raise_only_the_first()
    try:
        require_extra("temporalio")
        with suppress(KeyboardInterrupt), ExitStack() as started:
            _run(started, sys.argv[1] if sys.argv[1:] else None)
    except (SyscallError, OSError) as error:
        print(f"gsv: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
