"""Starts a device's sandbox when a command first wants it, and remembers why there can be none."""

import threading
from pathlib import Path

from gsv.device.sandbox import needs, view
from gsv.device.sandbox.command import SandboxedCommand
from gsv.device.sandbox.sandbox import Sandbox, obstacle_for
from gsv.device.sandbox.starting import NoSandbox
from gsv.device.shell.confinement import Landlock
from gsv.device.workspace import Workspace
from gsv.protocol.driver import Launch
from gsv.protocol.errors import Conflict
from gsv.protocol.fs import is_within

_MOST_PENDING = 16  # the device is not told of a denial


class SandboxedCommands:
    def __init__(self, workspace: Workspace, landlock: Landlock, state: Path) -> None:
        self._workspace, self._landlock, self._state = workspace, landlock, state
        self.obstacle = "`--unconfined` was given." if landlock.confinement == "unconfined" else obstacle_for(workspace)
        self._sandbox: Sandbox | None = None
        self._commands: list[SandboxedCommand] = []
        self._lock = threading.Lock()

    def takes(self, script: str, cwd: str) -> bool:
        if self.obstacle or needs.is_about_the_machine(script):
            return False
        return is_within(cwd, view.top_for(self._workspace))

    def prepare(self) -> None:
        """Finds out whether there can be a sandbox, by running a command in it."""
        with self._lock:
            if self._sandbox or self.obstacle:
                return
            try:
                self._sandbox = Sandbox(self._workspace, self._state)
                trial = SandboxedCommand(self._sandbox, self._landlock, Launch("true", self._workspace.root, 0, 0))
                assert trial.child.stdout
                with trial.child.stdout as pipe:
                    said = pipe.read().decode(errors="replace").strip()
                trial.conclude(status := trial.child.wait(), said, is_stopped=True)
                if status:
                    raise NoSandbox(f"{said}.")
            except (NoSandbox, OSError) as error:
                self._end(str(error))

    def start(self, launch: Launch) -> SandboxedCommand:
        with self._lock:
            try:
                if self._sandbox is None:
                    raise NoSandbox(self.obstacle)
                command = SandboxedCommand(self._sandbox, self._landlock, launch)
            except NoSandbox as error:
                self.obstacle = str(error)
                raise Conflict(f"The sandbox has failed, so the command did not run. {error} Run it again.") from error
            for old in [each for each in self._commands if each.is_pending][:-_MOST_PENDING]:
                old.drop()
            self._commands = [*(each for each in self._commands if not each.is_over), command]
            return command

    def note_host_command(self) -> None:
        if sandbox := self._sandbox:
            sandbox.renew_caches()

    def close(self) -> None:
        with self._lock:
            self._end("The device has stopped.")

    def _end(self, why: str) -> None:
        self.obstacle = why
        for command in self._commands:
            command.drop()
        if self._sandbox:
            self._sandbox.close()
        self._sandbox = None
