"""One command in the sandbox, from its start until its changes are made or dropped."""

import errno
import os
from functools import partial

from gsv.device import secrecy
from gsv.device.files import changes
from gsv.device.files.staging import as_shown
from gsv.device.sandbox import layers, needs
from gsv.device.sandbox.review import Differences, Sorted, TooMuch, store_of, touches
from gsv.device.sandbox.sandbox import Sandbox
from gsv.device.shell.confinement import Landlock
from gsv.device.shell.credentials import Withheld
from gsv.device.shell.session import Command, environment
from gsv.protocol.driver import Launch, Need, Output, Reviewed, Staged
from gsv.protocol.errors import Conflict
from gsv.protocol.fs import is_within

# With no network, a retry only takes time. And `git status` need not write.
_SETTINGS = {
    **dict.fromkeys(("GIT_OPTIONAL_LOCKS", "PIP_RETRIES", "UV_HTTP_RETRIES", "CARGO_NET_RETRY"), "0"),
    "npm_config_fetch_retries": "0",
    "npm_config_update_notifier": "false",
    "TMPDIR": "/tmp",
}
_ON_HOST = "`host: true` asks the user to run it outside"
_MOST_NAMED = 5
DROPPED = "The sandbox no longer has that command's changes, and none were made. Run it again."


class SandboxedCommand(Command):
    may_interact = False

    def __init__(self, sandbox: Sandbox, landlock: Landlock, launch: Launch) -> None:
        self._sandbox, self._landlock, self._launch = sandbox, landlock, launch
        self._withheld = Withheld(sandbox.workspace, None)
        self._notes: list[str] = []
        self.is_over = False
        self._need: Need | None = None
        self._sorted: Sorted | None = None
        self._reviewed: tuple[Reviewed, Differences, list[str]] | None = None
        env = environment(self._withheld.variables) | landlock.functions() | _SETTINGS
        with sandbox.lock:
            sandbox.catch_up()
            self._hidden, self._scrubber = sandbox.secrets()
            self._name, self._started = sandbox.begin(launch.cwd, launch.script, self._hidden, env)
        self.child, self._upper = self._started, sandbox.folder.upper(self._name)
        os.utime(self._upper)
        self._began_ns = os.lstat(self._upper).st_ctime_ns  # by the coarse clock that files get their times from
        self._started.run(launch.cwd, launch.script)

    @property
    def is_pending(self) -> bool:
        return self._sorted is not None

    def conclude(self, exit_code: int, last_output: str, is_stopped: bool) -> None:
        told = self._started.report()
        with self._sandbox.lock:
            try:
                if is_stopped:
                    self._notes.append("It ran in the sandbox, so none of its changes were made.")
                elif why := self._why_not_here(told, last_output, bool(exit_code)):
                    self._need = self._needing(why)
                    self._sandbox.renew_caches()
                elif os.listdir(self._upper):
                    self._sorted = Sorted(self._sandbox.folder, self._upper, self._sandbox.git)
            except (OSError, RecursionError) as error:
                self._need = self._needing(f"the sandbox could not read what it changed ({error})")
            self._sandbox.note_end()
            if not self.is_pending:
                self.drop()

    def _needing(self, why: str) -> Need:
        return Need(as_shown(why), self._launch.script, self._launch.cwd, self._launch.timeout_ms)

    def _why_not_here(self, told: str, output: str, has_failed: bool) -> str | None:
        if not told:
            return f"the sandbox failed ({output.strip()[-200:] or 'it was killed'})"
        if touched := [name for name in self._hidden if touches(self._upper, name)]:
            return f"it changes {_listed(touched)}, which may hold a secret"
        script, report = self._launch.script, needs.Report.of(told)
        if why := needs.of_command(script, output, has_failed, report):
            return why
        complaints, named = needs.complaints(output), self._out_of_view(script)
        if lacked := [path for path in self._out_of_view(complaints) if has_failed or path in named]:
            return f"it needs {_listed(lacked)}, which the sandbox does not have"
        if "Read-only file system" in complaints and (goals := self._writable_on_host(complaints)):
            return f"it writes to {_listed(goals)}, outside the folder"
        if needs.looks_above(script) and self._launch.cwd == self._sandbox.top:
            named.append("what is above the folder")
        if named:
            self._notes.append(f"The sandbox does not have {_listed(named)}; {_ON_HOST}.")
        elif has_failed and self._hidden:
            self._notes.append(f"Hidden as likely secrets: {_listed(self._hidden)}. If it needs them, {_ON_HOST}.")
        if own := [it for it in self._paths(script) if it.startswith("/tmp/") and self._is_own_temporary(it)]:
            self._notes.append(f"The sandbox has a /tmp of its own, so only Shell can read {_listed(own)}.")
        if report.tried_network and not report.had_own_server:
            self._notes.append(f"It tried the network, which the sandbox lacks. If that matters, {_ON_HOST}.")
        return None

    def _is_own_temporary(self, path: str) -> bool:
        status = layers.status_in(self._sandbox.scratch, path[1:])
        return status is not None and status.st_mtime_ns >= self._began_ns and not self._sandbox.view.has(path)

    def _paths(self, text: str) -> list[str]:
        return list(needs.paths_named(text, partial(self._sandbox.workspace.absolute, cwd=self._launch.cwd)))

    def _out_of_view(self, text: str) -> list[str]:
        """Returns the real files that the text names, and the command could not see."""
        sandbox, hidden = self._sandbox, {f"{self._sandbox.top}/{name}" for name in self._hidden}
        unseen = (it for it in self._paths(text) if it in hidden or not (sandbox.view.has(it) or is_within(it, "/dev")))
        return [path for path in unseen if os.path.exists(path)]

    def _writable_on_host(self, text: str) -> list[str]:
        paths = (path for path in self._paths(text) if not is_within(path, self._sandbox.top))
        return [path for path in paths if self._landlock.lets_write(path)]

    def complete(self, output: Output) -> None:
        output.text = secrecy.without_keys(self._scrubber.text(output.text))
        note = self._landlock.note_on(needs.complaints(output.text))
        note = note or self._withheld.note_on_variables(self._launch.script, output.text, bool(output.exit_code))
        if note:
            output.notes.append(note)
        if output.exit_code is None:
            output.notes.append(
                "It runs in the sandbox: its changes are made once a poll finds it ended, and nothing else can reach"
                f" it. For a server, stop it; {_ON_HOST}."
            )
            return
        output.notes += self._notes
        output.need = self._need
        if self._sorted:
            names = (as_shown(name) for name in self._sorted.outputs)
            places = [self._sandbox.workspace.place(f"{self._sandbox.top}/{name}", opens=False) for name in names]
            output.staged = Staged(self._launch.script, places)

    def review(self, with_outputs: bool) -> Reviewed:
        """It is worked out once, so that an approval applies what its question showed."""
        with self._sandbox.lock:
            if self._sorted is None:
                raise Conflict(DROPPED)
            try:
                self._reviewed = self._reviewed or self._review(self._sorted, with_outputs)
                return self._reviewed[0]
            except TooMuch:
                why = "it changes more than undo can keep"
            except (OSError, UnicodeError, RecursionError) as error:
                why = f"the sandbox could not read what it changed ({error})"
            except Conflict:
                self.drop()
                raise
            self.drop()
            return Reviewed(need=self._needing(why))

    def _review(self, entries: Sorted, with_outputs: bool) -> tuple[Reviewed, Differences, list[str]]:
        """Outputs go with other changes, since a file may have been moved into one. Alone, they need no question.

        What is derived never goes that way: no diff shows it, undo leaves it, and earlier commands wrote it unasked.
        """
        sandbox = self._sandbox

        def differences(outputs: list[str]) -> Differences:
            found = Differences(sandbox.workspace, sandbox.folder, sandbox.git, self._began_ns)
            found.add_all_but(self._upper, entries.outputs)
            for name in outputs:
                if not entries.is_derived(name):
                    found.add_output(self._upper, name)
            return found

        found, lasting = differences([]), [name for name in entries.outputs if not entries.is_cache(name)]
        shown = [name for name in lasting if found.changes and not entries.is_derived(name)]
        made = entries.outputs if with_outputs else shown
        if not all(map(entries.is_derived, made)):
            try:
                found = differences(made)
            except TooMuch:
                if found.changes:
                    raise
                made = list(filter(entries.is_derived, made))
        stores = {store_of(name) for name in found.objects}
        unrecorded = [*filter(entries.is_derived, made), *stores]
        places = [sandbox.workspace.place(f"{sandbox.top}/{name}", opens=False) for name in unrecorded]
        reviewed = Reviewed(found.changes, places)
        if kept := [name for name in lasting if name not in made]:
            reviewed.notes.append(
                f"What it did to {_listed(kept)}, which git ignores, stays in the sandbox: only later commands there"
                f" see it. To change the real folder, {_ON_HOST}."
            )
        return reviewed, found, made

    def apply(self) -> None:
        sandbox = self._sandbox
        with sandbox.lock:
            if self._sorted is None or self._reviewed is None:
                raise Conflict(DROPPED)
            entries, (_, found, made) = self._sorted, self._reviewed
            try:
                changes.check(sandbox.workspace, found.changes)
                self._make(found, list(filter(entries.is_derived, made)))
                sandbox.drop([*made, *found.replaced])
                sandbox.catch_up()  # or these very changes would later drop what is kept next
                for name in entries.outputs:
                    if name not in made:
                        sandbox.keep(self._upper, name)
            finally:
                self.drop()

    def _make(self, found: Differences, unrecorded: list[str]) -> None:
        """Git's objects come before the references to them, so a repository is whole at every point."""
        top, kept = self._sandbox.top, self._sandbox.folder.kept
        early = [name for name in found.objects if layers.is_folder(f"{top}/{store_of(name)}")]
        for name in early:
            self._pour(self._upper, name)
        changes.make(found.changes)
        for path, time_ns in found.times.items():
            os.utime(path, ns=(time_ns, time_ns), follow_symlinks=False)
        for name in found.objects:
            if not os.path.lexists(f"{top}/{name}"):
                self._pour(self._upper, name)
        for name in unrecorded:
            for layer in (kept, self._upper):
                if layers.status_in(layer, name):
                    self._pour(layer, name)

    def _pour(self, layer: str, name: str) -> None:
        real = f"{self._sandbox.top}/{name}"
        if self._sandbox.workspace.resolve(real, follow=False) != real:
            raise OSError(errno.ELOOP, "A folder above it has become a link", real)
        layers.pour(f"{layer}/{name}", real)

    def drop(self) -> None:
        with self._sandbox.lock:
            if not self.is_over:
                self._sandbox.discard(self._name)
            self._sorted, self._reviewed, self.is_over = None, None, True


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return as_shown(", ".join(names[:_MOST_NAMED])) + more
