"""Times backup, restore and export on a large store: `python -m bench.backup [URL of an empty PostgreSQL database]`."""

import os
import random
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pyrage

from bench import model
from bench.markdown import table
from bench.scale import seeding
from bench.scale.figures import number
from bench.scale.rig import GSV, fresh_rig, leave_real_installation
from gsv.protocol import fs, proc

MESSAGES, CONVERSATIONS, SMALL_FILES, LARGE_FILES, LARGE_BYTES = 200_000, 500, 10_000, 10, 20 * 10**6


def _fill(rig):
    seeding.conversation(rig, MESSAGES)
    for _ in range(CONVERSATIONS):
        rig.client.chat("hello", pid := rig.spawn())
        rig.call(proc.Kill(pid))
    seeding.files(rig, "knowledge", SMALL_FILES)
    for serial in range(LARGE_FILES):
        rig.call(fs.Put([fs.Upload(f"large/{serial}", data=random.Random(serial).randbytes(LARGE_BYTES))]))
    rig.call(proc.Search("word7"))  # or the kernel would index in mid-measurement


def _memory_mb(command):
    with suppress(psutil.NoSuchProcess):
        return sum(each.memory_info().rss for each in (command, *command.children())) / 1e6
    return 0


def _measure(title, rig, home, *words, stdin=b"", **variables):
    """Meanwhile, small writes go to the rig's kernel."""
    began, memory, wait = time.perf_counter(), 0, 0
    environment = os.environ | {"GSV_HOME": str(home)} | variables
    with psutil.Popen([GSV, *words], env=environment, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as command:
        command.stdin.write(stdin)
        command.stdin.close()
        while command.poll() is None:
            memory, asked = max(memory, _memory_mb(command)), time.perf_counter()
            rig.call(fs.Write("probe.txt", str(asked)))
            wait = max(wait, time.perf_counter() - asked)
            time.sleep(0.02)
    if command.returncode:
        raise RuntimeError(f"{title} ended with status {command.returncode}.")
    return [title, f"{number(time.perf_counter() - began)} s", f"{number(memory)} MB", f"{number(wait * 1000)} ms"]


def _encrypted(rig):
    key, folder = pyrage.x25519.Identity.generate(), rig.directory
    (folder / "key").write_text(str(key))
    ways = [
        (["--passphrase"], ["--passphrase"]),
        (["--recipient", str(key.to_public())], ["--identity", folder / "key"]),
    ]
    for lock, unlock in ways:
        file, typed = folder / f"locked{lock[0]}", b"a passphrase\n"
        yield _measure(f"`gsv backup {lock[0]}`", rig, rig.home.directory, "backup", file, *lock, stdin=typed)
        yield _measure(f"`gsv restore {unlock[0]}`", rig, folder / unlock[0], "restore", file, *unlock, stdin=typed)


def main():
    leave_real_installation()
    with model.serving() as model_url, fresh_rig(model_url) as rig:
        _fill(rig)
        home, backup, stored_mb = rig.home.directory, rig.directory / "backup", rig.disk_mb()
        rows = [
            _measure("`gsv backup`", rig, home, "backup", backup),
            _measure("`gsv restore`", rig, rig.directory / "restored", "restore", backup),
            *_encrypted(rig),
            _measure("`gsv export`", rig, home, "export", rig.directory / "export"),
        ]
        for url in sys.argv[1:2]:
            home, again = rig.directory / "restored", rig.directory / "again"
            rows.append(_measure("`gsv migrate`", rig, home, "migrate", "--to", url))
            rows.append(_measure("`gsv backup` of PostgreSQL", rig, home, "backup", again, GSV_DATABASE_URL=url))
        print(f"A store of {number(stored_mb)} MB gave a backup of {number(backup.stat().st_size / 1e6)} MB.\n")
        print(table(["Command", "Time", "Peak memory", "Longest wait of a write"], rows))


if __name__ == "__main__":
    main()
