"""Measures the real shell against its targets, and prints a Markdown table. Exits 1 where one is missed."""

import argparse
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from unittest.mock import patch
from urllib.request import urlopen

from bench import model
from bench.markdown import line, table
from bench.records import by_step, checks, overheads_ms
from bench.scale import seeding
from bench.scale.figures import number, once_ms
from bench.scale.rig import fresh_rig, leave_real_installation
from gsv.protocol import config

HOME = "/home/agent"
ECHO = "echo hi {i} > f"  # another text at each step, so that each has something to store
ROUNDS, STEPS = 7, 20
NOISE = 1.05  # "no worse" allows for this much
# Title, script, and how many times the host's time it may take. Each prints something that shows that it worked.
SCRIPTS = [
    ("CPU-bound Python", "python3 -c 'print(sum(n * n for n in range(10**7)))'", 1.2),
    ("Create 2,000 files", "mkdir NEW; cd NEW; for n in {1..2000}; do echo NEW $n > $n.txt; done; ls | wc -l", 2),
    ("`grep -r` over 5,000 files", "grep -r 'word42 ' tree | wc -l", 2),
    ("`tar czf` of 5,000 files", "tar czf NEW.tgz tree && echo packed", 2),
    (
        "Copy 200 files, `git init`, `add`, `commit`",
        "mkdir NEW; cp -r tree/[01] NEW; cd NEW; git init -q; git add .;"
        " git -c user.name=a -c user.email=a@b commit -qm first; git ls-files | wc -l",
        2,
    ),
]
_FAILURE = re.compile(r"^Error: |^\[Exit status", re.MULTILINE)
_serials = count()


def _turn(rig, task):
    """Returns the model's records of one turn in a new process. `task` makes the message from a name."""
    urlopen(f"{rig.model_url}/_reset").close()
    rig.client.chat(task(f"t{next(_serials)}"), rig.spawn())
    with urlopen(f"{rig.model_url}/_log") as response:
        return json.load(response)


def script_ms(rig, script, steps=1, output=""):
    """The median step of an agent that runs the script so many times."""
    records = _turn(rig, lambda name: model.shell_task(name, steps, script))
    results = [record["result"] for (_, step), record in by_step(records).items() if step]
    if len(results) != steps or not all(output in result and not _FAILURE.search(result) for result in results):
        raise RuntimeError(f"`{script}` gave {results}")
    return statistics.median(overheads_ms(records))


def read_ms(rig):
    records = _turn(rig, lambda name: f"steps=50 path={HOME}/data/{{i}}.txt id={name}")
    if (found := checks(records))["bad_reads"] or found["steps_done"] != 50:
        raise RuntimeError(f"The reads failed: {found}")
    return statistics.median(overheads_ms(records))


def interleaved(*measures, rounds=ROUNDS):
    """They take turns, so that other work on the machine slows them alike. Returns the median of each."""
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def alone(title, figure, unit="ms"):
    return [title, f"{number(figure)} {unit}", "", "", "", ""]


def against(title, figure, other_name, other, most, unit="ms"):
    ratio, met = figure / other, "yes" if figure <= most * other else "no"
    return [title, f"{number(figure)} {unit}", f"{number(other)} {unit} ({other_name})", f"{ratio:.2f}", most, met]


def _tree(files):
    return {f"tree/{serial // 100}/{serial}.md": seeding.text(serial) for serial in range(files)}


def _put(rig, files):
    rig.put({f"{HOME}/{path}": text for path, text in files.items()})


@contextmanager
def _real_rig(model_url):
    with fresh_rig(model_url) as rig:
        rig.call(config.SetConfig("config/shell/engine", "real"))
        rig.client.chat("hello", rig.spawn())  # a model's first use looks up its price
        yield rig


def commands(model_url, options):
    with _real_rig(model_url) as rig:
        yield alone("The first command, empty home", script_ms(rig, ECHO))
        echo, command, cli, bare_cli = interleaved(
            partial(script_ms, rig, ECHO, STEPS),
            partial(script_ms, rig, "proc list # {i}", STEPS, "proc:"),
            partial(once_ms, partial(rig.gsv, "shell", "-c", "echo hi")),
            partial(once_ms, partial(rig.gsv, "proc", "list")),
        )
        yield alone("A step with `echo hi > f`", echo)
        yield alone("A step with `proc list`", command)
        yield alone("`gsv shell -c 'echo hi'`", cli)
        yield alone("`gsv proc list`, for the CLI's own share", bare_cli)


def large(model_url, options):
    with _real_rig(model_url) as rig, _real_rig(model_url) as empty:
        _put(rig, _tree(100_000))
        yield alone("100,000 files: the first command", script_ms(rig, ECHO))
        rig.restart()
        yield alone("100,000 files: the first after a restart", script_ms(rig, ECHO))
        ours, theirs = interleaved(*(partial(script_ms, each, ECHO, STEPS) for each in (rig, empty)))
        yield against("100,000 files: a step with `echo hi > f`", ours, "empty home", theirs, 1.5)


def _on_host(folder, script):
    """Returns the time and the output."""
    environment = {"PATH": f"{Path(sys.executable).parent}:/usr/bin", "HOME": folder, "LANG": "C.UTF-8"}
    began = time.perf_counter()
    output = subprocess.check_output(["bash", "-c", script], cwd=folder, env=environment, text=True)
    return (time.perf_counter() - began) * 1000, output.strip()


def _beside_host(rig, folder, script):
    def anew():
        return script.replace("NEW", f"new{next(_serials)}")

    output = _on_host(folder, anew())[1]
    return interleaved(
        lambda: script_ms(rig, anew(), output=output),
        lambda: script_ms(rig, "true"),  # it brings the mirror up to date with what the script has saved
        lambda: _on_host(folder, anew())[0],
    )


def scripts(model_url, options):
    with _real_rig(model_url) as rig, tempfile.TemporaryDirectory(prefix="gsv-bench-") as folder:
        _put(rig, files := _tree(5000))
        for path, text in files.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_text(text)
        script_ms(rig, "true")
        for title, script, most in SCRIPTS:
            ours, following, theirs = _beside_host(rig, folder, script)
            yield against(title, ours, "host", theirs, most)
            if "NEW" in script:
                yield alone("The command after that", following)


@contextmanager
def _rig_at(model_url, revision):
    with tempfile.TemporaryDirectory(prefix="gsv-bench-") as folder:
        source = subprocess.check_output(["git", "archive", revision, "src"], cwd=Path(__file__).parents[1])
        subprocess.run(["tar", "x"], input=source, cwd=folder, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
        with patch.dict(os.environ, PYTHONPATH=f"{folder}/src"), fresh_rig(model_url) as rig:
            yield rig


def earlier(model_url, options):
    """Both kernels come from git, so that they are installed alike."""
    with _rig_at(model_url, "HEAD") as new, _rig_at(model_url, options.against) as old:
        for rig in (new, old):
            _put(rig, {f"data/{step}.txt": model.step_file(step) for step in range(50)})
        yield against("Kernel memory, idle", new.memory_mb(), options.against, old.memory_mb(), NOISE, "MB")
        for rig in (new, old):
            script_ms(rig, ECHO, STEPS)  # from now on, the mirror follows each change
        ours, theirs = interleaved(partial(read_ms, new), partial(read_ms, old), rounds=3 * ROUNDS)
        yield against("A step with Read", ours, options.against, theirs, NOISE)
        yield against("Kernel memory after those", new.memory_mb(), options.against, old.memory_mb(), NOISE, "MB")


def peers(model_url, options):
    from bench.peers import PRODUCTS, verdict  # late: they need PEERS_ROOT
    from bench.peers.__main__ import install, run

    def step_ms(peer):
        run(peer, "shell")
        if (figure := verdict.figure(peer, "shell.ms.median")) is None:
            raise RuntimeError(f"The run of {peer} failed. See its result under PEERS_ROOT.")
        return figure

    install(names := ["gsv", *(options.peers or PRODUCTS)])
    ours, *theirs = interleaved(*(partial(step_ms, name) for name in names), rounds=3)
    for name, figure in zip(names[1:], theirs, strict=True):
        yield against("A step with `echo hi > f`, beside a peer", ours, name, figure, 0.5)


PARTS = {part.__name__: part for part in (commands, large, scripts, earlier, peers)}


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.shell", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all that can run")
    parser.add_argument("--against", metavar="REVISION", help="the commit that `earlier` compares HEAD with")
    parser.add_argument("--peers", nargs="+", metavar="PEER", help="default: every product. They need PEERS_ROOT.")
    options = parser.parse_args()
    lacking = {"earlier": not options.against and "--against", "peers": "PEERS_ROOT" not in os.environ and "PEERS_ROOT"}
    for name in options.parts:
        if name not in PARTS or lacking.get(name):
            parser.error(f"{name} needs {lacking[name]}" if name in PARTS else f"there is no part {name}")
    leave_real_installation()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the kernels are stopped too
    rows = []
    with model.serving() as model_url:
        for name in options.parts or [name for name in PARTS if not lacking.get(name)]:
            began = time.monotonic()
            for row in PARTS[name](model_url, options):
                rows.append(row)
                print(line(row), file=sys.stderr)
            print(f"{name}: done in {time.monotonic() - began:.0f} s, load {os.getloadavg()[0]:.1f}", file=sys.stderr)
    print(table(["Measure", "Real shell", "Against", "Ratio", "At most", "Met"], rows))
    return 1 if any(row[-1] == "no" for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
