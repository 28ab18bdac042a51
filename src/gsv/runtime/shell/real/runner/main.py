"""The runner process: it lays out the sandboxes' system, and then runs scripts one after another."""

import os
import shutil
import socket
import stat
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gsv.base.commands import native
from gsv.base.sandbox import linux
from gsv.runtime.shell.messages import Channel, Disconnected, Ready
from gsv.runtime.shell.real.messages import INSTALLED, PROXY, SYSTEM, Job
from gsv.runtime.shell.real.runner import commands, proxy
from gsv.runtime.shell.real.runner.kernel_client import KernelClient
from gsv.runtime.shell.real.runner.sandbox import Sandboxes

_MOST_CLIENTS = 128
_READ_ONLY_AGAIN = 0x1 | 0x2 | 0x20 | 0x1000  # read-only, nosuid, remount, bind


def main(channel_fd: int, sockets_fd: int, bwrap: str, python: str) -> None:
    Path("/proc/self/oom_score_adj").write_text("1000")  # short of memory, Linux ends a script before the kernel
    # All sandboxes share /dev, and its devices are the host's. They still work when their mounts are read-only.
    devices = [str(path) for path in Path("/dev").iterdir() if stat.S_ISCHR(path.lstat().st_mode)]
    for path in ("/dev", *devices):
        locked = os.statvfs(path).f_flag & (os.ST_NODEV | os.ST_NOEXEC)  # these have the values of the mount flags
        linux.call("mount", "", path, "", _READ_ONLY_AGAIN | locked, "")
    _write_programs(python)
    channel = Channel(socket.socket(fileno=channel_fd))
    kernel = KernelClient(channel, socket.socket(fileno=sockets_fd))
    sandboxes = Sandboxes(bwrap, kernel)
    command_listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    command_listener.bind(commands.ADDRESS)
    command_listener.listen()
    _start(_accept, command_listener, commands.serve, kernel)
    _start(_accept, socket.create_server(PROXY), proxy.serve, kernel)
    _start(_die_with_kernel)
    try:
        channel.send(Ready())
        while True:
            kernel.send(sandboxes.run(channel.receive(Job)))
    except Disconnected:
        os._exit(0)
    finally:  # an ordinary exit would wait for a script's threads, and the kernel for the exit
        traceback.print_exc()
        os._exit(1)


def _write_programs(python: str) -> None:
    programs = Path(SYSTEM, "opt/gsv/bin")
    programs.mkdir()
    texts = {
        "gsv": f"#!{python} -IS\nexec(open('/opt/gsv/guest/client.py').read())\nrun_command()\n",
        # pip unpacks what it installs, which may be more than a script may write.
        "pip": f'#!/bin/sh\nmkdir -p {INSTALLED}/tmp; TMPDIR={INSTALLED}/tmp exec {python} -m pip "$@"\n',
    }
    if npm := shutil.which("npm", path="/usr/local/bin:/usr/bin"):
        # Outside a project, packages are installed for the account, and not among its files.
        is_loose = 'case $1 in i|install|add|uninstall|remove) [ -e package.json ] || set -- "$@" --global; esac'
        texts["npm"] = f'#!/bin/sh\n{is_loose}\nexec {npm} "$@"\n'
    for name, text in texts.items():
        (programs / name).write_text(text)
        (programs / name).chmod(0o755)
    links = dict.fromkeys(native.NAMES, "gsv") | {"pip3": "pip", "python": python, "python3": python}
    for name in links.keys() - texts.keys():
        (programs / name).symlink_to(links[name])
    # The interpreter looks for its shared library where the host has it, and a virtual environment looks beside `bin`.
    Path(SYSTEM, "opt/gsv/lib").mkdir()
    for library in Path(SYSTEM, "opt/python/lib").glob("*python3*"):
        Path(SYSTEM, "opt/gsv/lib", library.name).symlink_to(f"/opt/python/lib/{library.name}")


def _start(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


def _accept(
    listener: socket.socket, serve: Callable[[socket.socket, KernelClient], None], kernel: KernelClient
) -> None:
    room = threading.Semaphore(_MOST_CLIENTS)

    def serve_one(client: socket.socket) -> None:
        try:
            with client, suppress(Disconnected):
                serve(client, kernel)
        finally:
            room.release()

    while room.acquire():
        _start(serve_one, listener.accept()[0])


def _die_with_kernel() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)
