"""Where a process's tools can run, as its prompt says it. Nothing here changes when a device goes on or off line."""

from gsv.kernel import targets
from gsv.kernel.store.transaction import Tx
from gsv.protocol.fs import NATIVE_TARGET
from gsv.protocol.phrases import WorkingFolder
from gsv.runtime.process.state.processes import Process


class Targets:
    def __init__(self, tx: Tx, owner_uid: int, process: Process | None) -> None:
        """With no process, the targets are those of a task that has not been spawned."""
        is_limited = process is not None and process.setup.mounts is not None
        self.devices = targets.usable(tx, owner_uid, process.pid if process else None, is_limited)
        self.attached = next((WorkingFolder(each.device_id, each.workspace) for each in self.devices if each.pid), None)
        self.default = self.attached.device_id if self.attached else NATIVE_TARGET

    def for_context(self) -> str:
        lines = [f"- {self._named(NATIVE_TARGET)}: the native files and shell"]
        for device in self.devices:
            about = f"a {device.platform} machine with real bash, where relative paths start in {device.workspace}"
            said = ". ".join(filter(None, (about, device.label, device.description)))
            lines.append(_one_line(f"- {self._named(device.device_id)}: {said}"))
        return "\n".join(lines)

    def for_schema(self, *, with_notes: bool) -> str:
        notes = {NATIVE_TARGET: "", **{device.device_id: device.description for device in self.devices}}
        named = [self._named(name) + (f" ({note})" if note and with_notes else "") for name, note in notes.items()]
        return _one_line(", ".join(named))

    def _named(self, name: str) -> str:
        return f"{name} (the default)" if name == self.default else name


def _one_line(text: str) -> str:
    return " ".join(text.split())
