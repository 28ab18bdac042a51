"""What the `agent` app's sandbox adds to a command, beside other sandboxes. Exits 1 where a target is missed."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

from bench.markdown import table
from bench.scale.figures import number, once_ms
from bench.shell import interleaved
from gsv.device.machine import Machine
from gsv.device.workspace import Workspace
from gsv.protocol import driver

PROJECT = Path(__file__).parents[1]
FILES, PAUSE_S = 50_000, 0.05
SUITE = f"{sys.executable} -m pytest -q tests/base/tools tests/device/test_command_tags.py"
MOST_ADDED_MS, MOST_RATIO = 15, 1.1
_keys = map(str, count())


def in_gsv(machine, script):
    """All that the device does for a command, up to making its changes."""

    def ask(request):
        return machine.handlers[type(request)](request)

    key, cwd = next(_keys), ask(driver.Examine(script, ".")).cwd
    if obstacle := ask(driver.Prepare()).obstacle:
        sys.exit(obstacle)
    launch = driver.Launch(script, cwd, 300_000, 10_000, credentials=False, sandboxed=True, takes_input=False)
    output = ask(driver.Run(key, key, launch, wait_ms=300_000))
    if output.exit_code != 0 or output.need:
        raise RuntimeError(f"`{script}` gave {output}")
    if output.staged:
        ask(driver.Review(key, with_outputs=False))
        ask(driver.Keep(next(_keys), key))


def in_other(prefix, folder, script):
    subprocess.run([*prefix, script], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True)


def others(programs, scratch):
    """Each may write in the folder and in /tmp, and has no network."""
    found = {"No sandbox": ["bash", "-c"]}
    if programs:
        settings = scratch / "srt.json"
        files = {"denyRead": [], "allowWrite": [".", "/tmp"], "denyWrite": []}
        settings.write_text(json.dumps({"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": files}))
        (home := scratch / "codex").mkdir()
        codex = [f"{programs}/codex", "sandbox", "-c", 'sandbox_mode="workspace-write"', "--"]
        found["`codex sandbox`"] = ["env", f"CODEX_HOME={home}", *codex, "bash", "-c"]
        found["sandbox-runtime"] = [f"{programs}/srt", "--settings", str(settings), "-c"]
    return found


def make_repository(folder):
    for serial in range(FILES):
        (path := folder / f"src/{serial // 1000}/{serial // 20}/{serial}.py").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {serial % 100}\n")
        os.utime(path, (0, 1))  # git reads again each file that is as new as its index
    (folder / ".env").write_text("TOKEN=not-a-real-one\n")
    (folder / ".gitignore").write_text(".env\n")
    commit = "git -c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm first"
    in_other(["bash", "-c"], folder, f"git init -q && git add . && {commit}")


def measure(machine, prefixes, script, rounds):
    runs = [partial(in_gsv, machine, script)]
    runs += [partial(in_other, prefix, machine.workspace.root, script) for prefix in prefixes.values()]
    runs[0]()
    working = [run for run in runs if run is runs[0] or succeeds(run)]
    figures = dict(zip(working, interleaved(*(partial(rested_ms, run) for run in working), rounds=rounds), strict=True))
    return [figures.get(run) for run in runs]


def succeeds(run):
    try:
        run()
    except subprocess.CalledProcessError as error:
        print(f"{error}\n{error.stderr.decode()[-300:]}", file=sys.stderr)
        return False
    return True


def rested_ms(run):
    """The pause stands for the model's reply, during which gsv starts the next sandbox."""
    time.sleep(PAUSE_S)
    return once_ms(run)


def shown(ms):
    return "fails" if ms is None else f"{number(ms)} ms"


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.sandbox", description=__doc__)
    parser.add_argument("--peers", type=os.path.abspath, metavar="FOLDER", help="the one that has `codex` and `srt`")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory(prefix="gsv-bench-") as temporary:
        scratch, rows = Path(temporary), []
        prefixes, state = others(parser.parse_args().peers, scratch), scratch / "state"
        make_repository(folder := scratch / "repository")
        with closing(Machine(Workspace(folder, [state]), "landlock", state)) as machine:
            first = once_ms(partial(in_gsv, machine, "true"))
            for script, rounds in (("true", 11), ("echo $RANDOM > f", 5), ("git status", 3)):
                rows.append([f"`{script}`, {FILES:,} files", *measure(machine, prefixes, script, rounds)])
        with closing(Machine(Workspace(PROJECT, [state]), "landlock", state)) as machine:
            rows.append([f"`{shlex.join(SUITE.split()[2:])}`", *measure(machine, prefixes, SUITE, 3)])
    print(table(["Command", "gsv", *prefixes], [[title, *map(shown, row)] for title, *row in rows]))
    added, ratio = rows[0][1] - rows[0][2], rows[-1][1] / rows[-1][2]
    print(
        f"\nThe first command took {number(first)} ms."
        f" The sandbox adds {number(added)} ms, and {ratio - 1:.0%} to the tests."
    )
    return int(added > MOST_ADDED_MS or ratio > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
