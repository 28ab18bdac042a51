"""A host for scripts whose files are a temporary directory."""

import asyncio
import os
import shutil
import stat
from pathlib import Path

import pytest

from gsv.base.tools.files import Stat
from gsv.protocol.errors import NotFound
from gsv.runtime.shell.messages import Script
from gsv.runtime.shell.pool import ShellPool

HOME = "/home/owner"


def describe(status):
    kind = "dir" if stat.S_ISDIR(status.st_mode) else "link" if stat.S_ISLNK(status.st_mode) else "file"
    return Stat(kind, status.st_size, stat.S_IMODE(status.st_mode), 1001, 1001, status.st_mtime_ns // 10**6)


class DirectoryFiles:
    """Links must be relative, because the host follows them."""

    def __init__(self, root):
        self.root = root
        self.owners = {}

    def real(self, path):
        return Path(f"{self.root}{path}")

    def stat(self, path):
        return describe(self.real(path).stat())

    def lstat(self, path):
        return describe(self.real(path).lstat())

    def listdir(self, path):
        with os.scandir(self.real(path)) as entries:
            return sorted((entry.name, describe(entry.stat(follow_symlinks=False))) for entry in entries)

    def read(self, path):
        return self.real(path).read_bytes()

    def write(self, path, data):
        self.real(path).write_bytes(data)

    def append(self, path, data):
        with self.real(path).open("ab") as file:
            file.write(data)

    def mkdir(self, path, parents):
        self.real(path).mkdir(parents=parents, exist_ok=parents)

    def remove(self, path, recursive):
        if self.lstat(path).kind != "dir":
            self.real(path).unlink()
        elif recursive:
            shutil.rmtree(self.real(path))
        else:
            self.real(path).rmdir()

    def rename(self, source, destination):
        self.real(source).rename(self.real(destination))

    def copy(self, source, destination):
        shutil.copy(self.real(source), self.real(destination))

    def symlink(self, target, path):
        self.real(path).symlink_to(target)

    def read_following(self, path):
        return []

    def readlink(self, path):
        return str(self.real(path).readlink())

    def chmod(self, path, mode):
        self.real(path).chmod(mode)

    def chown(self, path, uid, gid):
        self.stat(path)
        self.owners[path] = (uid, gid)

    def touch(self, path, modified_at):
        self.real(path).touch()
        if modified_at is not None:
            os.utime(self.real(path), ns=(modified_at * 10**6,) * 2)


class DirectoryHost:
    def __init__(self, root):
        self.files = DirectoryFiles(root)
        self.home = self.files.real(HOME)
        for directory in (HOME, "/tmp", "/etc", "/dev"):
            self.files.mkdir(directory, True)
        self.files.write("/etc/passwd", b"root:x:0:0::/root:/bin/sh\nowner:x:1001:1001::/home/owner:/bin/sh\n")
        self.files.write("/etc/group", b"root:x:0:\nusers:x:100:other,owner\nowner:x:1001:\n")

    def excused_seconds(self):
        return 0

    def syscall(self, name, args):
        raise NotFound(f"There is no {name} here.")


def script(text, *, stdin=b"", timeout_ms=20_000, max_output_bytes=2**20, **env):
    return Script(text, HOME, "owner", 1001, 1001, {"HOME": HOME, **env}, stdin, timeout_ms, max_output_bytes)


def contents(directory):
    return {
        str(path.relative_to(directory)): path.readlink() if path.is_symlink() else path.is_dir() or path.read_bytes()
        for path in directory.rglob("*")
    }


def raising(error):
    def fail(*_):
        raise error

    return fail


@pytest.fixture
def host(tmp_path):
    return DirectoryHost(tmp_path)


@pytest.fixture(scope="module")
def run():
    """Runs a script to its end, on a pool that the module's tests share."""
    with asyncio.Runner() as runner:
        pool = ShellPool()
        yield lambda text, host, **options: runner.run(pool.run(script(text, **options), host))
        runner.run(pool.close())
