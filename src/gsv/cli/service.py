"""Installs the kernel or a device as a systemd or launchd user service."""

import os
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from gsv.base.commands.declare import flag
from gsv.base.home import Home
from gsv.cli.host import Host
from gsv.protocol.errors import Invalid, Unavailable

NO_ENABLE = flag("--no-enable", help="only write the file")


class Program(NamedTuple):
    unit: str  # systemd knows it by this name
    label: str  # launchd knows it by this name
    command: Sequence[str]
    umask: int
    stop_hint: str  # the command that stops a copy that was started by hand
    link: Path | None = None  # this becomes a link to the service file


class Service(NamedTuple):
    path: Path
    content: bytes
    probe: list[str]  # succeeds if the service manager is there
    enable: list[list[str]]


def _systemd_word(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def systemd_service(program: Program, environment: dict[str, str]) -> Service:
    if any("\n" in text for text in (*environment.values(), *program.command)):
        raise Invalid("A systemd unit cannot name a path with a line break in it. Choose another GSV_HOME.")
    lines = [
        "[Unit]",
        f"Description={program.label}",
        "",
        "[Service]",
        "ExecStart=:" + " ".join(map(_systemd_word, program.command)),  # the colon leaves `$` alone
        *(f"Environment={_systemd_word(f'{name}={value}')}" for name, value in environment.items()),
        f"UMask={program.umask:04o}",
        "Restart=on-failure",
        "RestartSec=5",
        "",
        "[Install]",
        "WantedBy=default.target",
        "",
    ]
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd" / "user"
    systemctl = ["systemctl", "--user"]
    enable = [[*systemctl, "daemon-reload"], [*systemctl, "enable", "--now", program.unit]]
    return Service(folder / program.unit, os.fsencode("\n".join(lines)), [*systemctl, "show-environment"], enable)


def launchd_service(program: Program, environment: dict[str, str]) -> Service:
    import plistlib

    job = {
        "Label": program.label,
        "ProgramArguments": list(program.command),
        "EnvironmentVariables": environment,
        "Umask": program.umask,
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
    }
    path = Path.home() / "Library" / "LaunchAgents" / f"{program.label}.plist"
    enable = [["launchctl", "load", "-w", str(path)], ["launchctl", "start", program.label]]
    return Service(path, plistlib.dumps(job), ["launchctl", "list"], enable)


def _failure(command: list[str]) -> str | None:
    import subprocess

    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        return f"{command[0]} is not installed"
    return (done.stderr.strip() or f"exit status {done.returncode}") if done.returncode else None


def install_service(host: Host, program: Program, stop: Callable[[], object], *, enable: bool) -> None:
    home = Home()
    home.create()
    environment = {"GSV_HOME": str(home.directory)}
    environment |= {name: os.environ[name] for name in ("GSV_LISTEN", "PATH") if name in os.environ}
    service = (launchd_service if sys.platform == "darwin" else systemd_service)(program, environment)
    service.path.parent.mkdir(parents=True, exist_ok=True)
    service.path.write_bytes(service.content)
    if program.link:
        program.link.unlink(missing_ok=True)
        program.link.symlink_to(service.path)
    commands = " && ".join(map(shlex.join, service.enable))
    obstacle = _failure(service.probe) if enable else "--no-enable was given"
    if obstacle:
        outcome = f"It is not enabled: {obstacle}.\nTo enable it, run: {program.stop_hint} && {commands}"
    else:
        stop()  # the service could not take the lock from a copy that a command started
        for command in service.enable:
            if problem := _failure(command):
                raise Unavailable(f"Wrote {service.path}, but could not enable it: {problem}\nTry: {commands}")
        outcome = "It is enabled and started."
    host.report({"ok": True, "path": str(service.path), "enabled": not obstacle}, f"Wrote {service.path}. {outcome}")
