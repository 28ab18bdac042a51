"""Harms the real shell: kills under running scripts, kills while the mirror is updated, and its deletion."""

import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from bench.crash import checks
from bench.crash.orders import FOLDER
from gsv.protocol import fs, shell

_FILES, _FOLDERS, _REMOVED = 300, 10, 10
_LISTING = f"cd {FOLDER}; grep -r '' ."
_LOG = "/home/agent/log"
_STUBBORN = "trap '' TERM HUP; setsid sleep 600 & (sleep 600 &); sleep 600"


class _Trial:
    """The files as they should be, and what was found. Each round changes most of them."""

    def __init__(self, stage, session, chance):
        self.stage, self.session, self.chance = stage, session, chance
        self.files, self.log, self.report = {}, "", checks.Report()

    def change_files(self):
        names = [f"{number % _FOLDERS}/{number}" for number in range(_FILES)]
        new = {name: f"{self.chance.random()}\n" for name in self.chance.sample(names, _FILES * 3 // 4)}
        self.log += "line\n"
        texts = {f"{FOLDER}/{name}": text for name, text in new.items()} | {_LOG: self.log}
        self.session.call(fs.Put([fs.Upload(path, data=text.encode()) for path, text in texts.items()]))
        self.files |= new
        for name in self.chance.sample(sorted(self.files), _REMOVED):
            self.session.call(fs.Delete(f"{FOLDER}/{name}"))
            del self.files[name]

    def during(self, script, harm):
        """Returns the script's result, or None if it got none."""
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(self.session.attempt, shell.Exec(script))
            harm(running.done)
            return running.result()

    def check_listing(self, result):
        wanted = {f"./{name}:{text.strip()}" for name, text in self.files.items()}
        if wrong := wanted ^ set(result.output.splitlines()):
            self.report.faults.append(f"wrong mirror: {len(wrong)} lines differ, as {min(wrong)} ({result.error})")

    def await_update(self, is_done):
        """Until one of the files on disk is new, chosen at random."""
        name = self.chance.choice(sorted(self.files))
        while not is_done():
            with suppress(OSError):
                copies = self.stage.home.mirrors.glob(f"*/files{FOLDER}/{name}")
                if any(copy.read_text() == self.files[name] for copy in copies):
                    return
            time.sleep(0.001)

    def await_process(self, name, is_done):
        while not is_done():
            with suppress(psutil.NoSuchProcess):
                if any(each.name() == name for each in psutil.Process(self.stage.pid).children(recursive=True)):
                    return

    def kill(self):
        self.stage.kill()
        self.report.counts["kills"] += 1
        self.report.faults += self.stage.left_behind()
        self.stage.start()

    def delete_mirror(self):
        shutil.rmtree(self.stage.home.mirrors, onerror=_leave)
        self.report.counts["deletions of the mirror"] += 1


def _leave(*_):
    """As `rm -rf` does, it passes over what is read-only, gone already or new."""


def _kill_under_script(trial):
    def harm(is_done):
        trial.await_process(trial.chance.choice(["bwrap", "bash", "sleep"]), is_done)
        time.sleep(trial.chance.uniform(0, 0.01))
        trial.kill()

    trial.stage.kill()  # so that the runner's start is among the moments
    trial.stage.start()
    trial.session.call(fs.Get([_LOG]))
    if result := trial.during(f"echo unsaved >> {_LOG}; {_STUBBORN}", harm):
        trial.report.faults.append(f"the script ended by itself: {result}")


def _kill_in_update(trial):
    def harm(is_done):
        trial.await_update(is_done)
        trial.kill()

    trial.during(_LISTING, harm)


def _delete_in_update(trial):
    def harm(is_done):
        trial.await_update(is_done)
        trial.delete_mirror()

    if (result := trial.during(_LISTING, harm)) and not result.error:
        trial.check_listing(result)


def _delete_under_script(trial):
    """The script must fail and say why, or else have worked on the real files."""

    def harm(is_done):
        trial.await_process("sleep", is_done)
        trial.delete_mirror()

    result = trial.during(f"sleep 0.2; echo added >> {_LOG}; {_LISTING}", harm)
    if result and not result.error:
        trial.log += "added\n"
        trial.check_listing(result)


HARMS = {
    "kill under a script": _kill_under_script,
    "kill in an update": _kill_in_update,
    "deletion in an update": _delete_in_update,
    "deletion under a script": _delete_under_script,
}


def run(stage, harm, rounds, seed):
    stage.start()
    with stage.workload() as workload, workload.session() as session:
        trial = _Trial(stage, session, random.Random(seed))
        for _ in range(rounds):
            trial.change_files()
            harm(trial)
            trial.check_listing(session.call(shell.Exec(_LISTING)))
            if (log := session.read(_LOG)) != trial.log:
                trial.report.faults.append(f"wrong file: {_LOG} holds {log[-30:]!r}")
            trial.report.counts["items"] += 1
        trial.report.add(stage.check())
    return trial.report
