"""A conversation of the app. It works in a folder of this machine, and has a slot and a tool policy."""

import os
import re
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import Self

from gsv.base.tools.patterns import ripgrep
from gsv.cli.agent.opening import Opened, opened
from gsv.cli.agent.settings import failure_of
from gsv.cli.chat.attachments import Attachments
from gsv.cli.chat.session import POLL_MS, Session, Status
from gsv.cli.host import Host
from gsv.protocol import apps, fs, proc
from gsv.protocol.phrases import WorkingFolder
from gsv.protocol.signals import Finished

_MOST_FILES = 100_000
_METER = ("tokens {} in | {} out | {} total", "{} in | {} out | {} total", "I{} O{} T{}")  # of the latest model call
_OUTPUT_BYTES = 200_000


class AppSession(Session):
    presets = ("confirm", "edit", "readonly")  # `all` is not one slip of a finger away
    restored_messages = 2000
    shows_inbox = False

    def __init__(
        self, host: Host, folder: Path, *, unconfined: bool, slot: int | None = None, saved: bool = True
    ) -> None:
        self._folder, self._unconfined = folder, unconfined
        with ExitStack() as cleanup:
            first = cleanup.enter_context(opened(host, folder, unconfined=unconfined, slot=slot, saved=saved))
            super().__init__(host, first.pid, proc.DEFAULT_CONVERSATION)
            self._hold(first, cleanup.pop_all())

    def _hold(self, conversation: Opened, cleanup: ExitStack) -> None:
        self._opened, self._cleanup = conversation, cleanup
        self.pid, self.notes = conversation.pid, conversation.notes
        self.here = WorkingFolder(conversation.device_id, conversation.folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.is_reachable = self.is_reachable
        self._cleanup.close()

    @property
    def way_back(self) -> str:
        """Once it is closed, this says how to resume it, if it was saved."""
        slot = self._opened.conversation.slot
        return f"Saved in slot {slot}. To go on: agent resume {slot}" if slot else ""

    @property
    def greeting(self) -> tuple[str, str]:
        return "agent", "in " + re.sub(rf"^{re.escape(str(Path.home()))}(?=/|$)", "~", self.here.folder)

    def attach(self, files: list[proc.Attachment]) -> None:
        self.attached.add(Attachments(files))

    def _with_attachments(self, text: str) -> str:
        """The app's tools work on this machine unless they name a target, and the files are saved in the kernel."""
        is_saved = any(file.filename for file in self.attached.files)
        where = f'\n\n(Attached files are on the target "{fs.NATIVE_TARGET}".)' if is_saved else ""
        return super()._with_attachments(text) + where

    def failure_of(self, finished: Finished) -> str:
        return failure_of(finished)

    def status(self) -> Status:
        turn = self.client.call(apps.GetTurn(self.pid))
        spent = turn.max_tools if turn.tools_used >= turn.max_tools else 0
        place = f"slot {turn.slot}" if turn.slot else ""
        usage = turn.usage or proc.RunUsage()
        used = usage.input_tokens, usage.output_tokens, usage.input_tokens + usage.output_tokens
        meter = tuple(form.format(*used) for form in _METER)
        return Status(meter, self.describe().model or turn.model, turn.policy, place, spent)

    def begin_anew(self) -> str:
        """The new one is opened first, so that a failure leaves the old one as it was."""
        preset, model = self.status().preset, self.describe().model
        with ExitStack() as cleanup:
            following = cleanup.enter_context(opened(self.host, self._folder, unconfined=self._unconfined))
            self.close()
            way_back = self.way_back
            self._hold(following, cleanup.pop_all())
        self.set_preset(preset)
        self.set_model(model)
        return way_back.replace("Saved", "The one before is")

    def set_preset(self, name: str) -> None:
        self.client.call(apps.SetPreset(self.pid, name))

    def files(self) -> list[str]:
        listing = [ripgrep(), "--no-config", "--files", "--no-messages"]
        with subprocess.Popen(listing, cwd=self._folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as lister:
            lines = list(islice(lister.stdout or (), _MOST_FILES))
            lister.kill()
        return [line.decode(errors="replace").removesuffix("\n") for line in lines]

    def run(self, command: str) -> tuple[str, int | None]:
        """The person typed it, so it is not confined. It has no terminal, since the chat is on it."""
        with tempfile.TemporaryFile() as output:
            shell = subprocess.Popen(
                [os.environ.get("SHELL") or "/bin/sh", "-c", command],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            while shell.returncode is None:
                if self.interrupted.is_set():
                    with suppress(ProcessLookupError):  # it has just ended
                        os.killpg(shell.pid, signal.SIGKILL)
                with suppress(subprocess.TimeoutExpired):
                    shell.wait(POLL_MS / 1000)
            output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
            return output.read().decode(errors="replace").rstrip("\n"), shell.returncode
