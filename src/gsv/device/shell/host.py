"""A command on the real files, which was judged before it began."""

import re
import subprocess

from gsv.device.shell.confinement import Landlock
from gsv.device.shell.session import Command, environment
from gsv.protocol.driver import Launch, Output

_SEARCHES_STDIN = re.compile(r"(^|[;&(\n])\s*rg\s")  # given a pipe, it would wait on that instead of searching files


class HostCommand(Command):
    def __init__(self, landlock: Landlock, launch: Launch) -> None:
        self._landlock, self._script = landlock, launch.script
        has_input = launch.stdin or (launch.takes_input and not _SEARCHES_STDIN.search(launch.script))
        self._withheld = withheld = None if launch.credentials else landlock.withhold()
        with landlock.entrance(launch.cwd, withheld.paths if withheld else []) as enter:
            self.child = subprocess.Popen(
                ["bash", "--noprofile", "--norc", "-c", "--", launch.script],
                cwd=launch.cwd,
                env=environment(withheld.variables if withheld else set()) | landlock.functions(),
                stdin=subprocess.PIPE if has_input else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                preexec_fn=enter,
            )

    def complete(self, output: Output) -> None:
        lacked = self._withheld.note_on(self._script, output.text, bool(output.exit_code)) if self._withheld else None
        output.notes += filter(None, (self._landlock.note_on(output.text), lacked))
