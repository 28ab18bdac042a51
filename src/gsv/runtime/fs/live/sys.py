"""/sys: config keys as files, without secrets, and each account's capabilities."""

from functools import partial
from typing import Any

from gsv.base.tools import text
from gsv.kernel import accounts, targets
from gsv.kernel.approval.actions import Action
from gsv.kernel.config import access, keys
from gsv.kernel.context import Context
from gsv.protocol.devices import DeviceInfo, ListDevices
from gsv.protocol.errors import Invalid
from gsv.runtime.fs.live.tree import Live, LiveDir, LiveFile, LiveMount, fixed


def _root(ctx: Context) -> LiveDir:
    caller = ctx.caller
    visible = accounts.everyone(ctx.tx) if caller.is_root else accounts.household(ctx.tx, caller.owner.uid)
    by_uid = {str(account.uid): account for account in visible}

    def user(uid: str) -> Live | None:
        return _config(ctx, f"users/{uid}", caller.is_person) if uid in by_uid else None

    def child(name: str) -> Live | None:
        if name == "devices":
            usable = targets.usable_by(ctx.tx, caller) if caller.can(ListDevices.syscall) else []
            return fixed({it.device_id: _device(it) for it in usable if it.online or not it.pid})
        if name == "capabilities":
            return fixed({uid: LiveFile(partial(_lines, *a.capabilities)) for uid, a in by_uid.items()})
        if not caller.can("sys.config.get"):
            return None
        if name == "config":
            return _config(ctx, "config", caller.admin)
        return LiveDir(by_uid.keys, user) if name == "users" else None

    return LiveDir(lambda: ["capabilities", "config", "devices", "users"], child)


def _device(device: DeviceInfo) -> LiveDir:
    facts = {name: getattr(device, name) for name in ("description", "label", "owner", "platform", "workspace")}
    facts["status"] = "online" if device.online else "offline"
    return fixed({name: LiveFile(partial("{}\n".format, value)) for name, value in facts.items()})


def _lines(*lines: str | None) -> str:
    return "".join(f"{line}\n" for line in lines if line)


def _config(ctx: Context, prefix: str, writable: bool) -> LiveDir:
    tree: dict[str, Any] = {}
    for entry in access.read(ctx.tx, ctx.caller, prefix):
        name = entry.key.removeprefix(prefix + "/")
        if (key := keys.lookup(name)) and not key.secret:
            *folders, leaf = name.split("/")
            branch = tree
            for folder in folders:
                branch = branch.setdefault(folder, {})
            branch[leaf] = LiveFile(partial(_lines, entry.value), writable)

    def as_directory(branch: dict[str, Any]) -> LiveDir:
        return fixed(
            {name: as_directory(sub) if isinstance(sub, dict) else sub for name, sub in branch.items()}, writable
        )

    return as_directory(tree)


def _write(ctx: Context, path: str, data: bytes | None) -> None:
    key = path.removeprefix("/sys/")
    if key.endswith("api_key"):
        raise Invalid(f"Secrets do not pass through a shell. Use `gsv config set {key} -` on the host.")
    ctx.declare(Action("sys.config.unset" if data is None else "sys.config.set", {"key": key}, key))
    access.write(ctx.tx, ctx.caller, key, None if data is None else text.readable(data))


SYS = LiveMount("sys", _root, _write)
