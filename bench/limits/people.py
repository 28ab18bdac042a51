"""People who are not administrators, and what a kernel's memory does meanwhile."""

import resource
import sys
import threading
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace
from urllib.parse import urlsplit

from bench.limits.wire import Wire, request
from gsv.client import Client
from gsv.protocol import accounts, config

MEMORY_CAP_BYTES = 2 * 2**30
_OPEN_FILES = 8192
_serials = count()


class Person:
    def __init__(self, rig, stack):
        self.site, self._stack, self.name = rig.site, stack, f"person{next(_serials)}"
        self.uid = rig.call(accounts.CreateAccount(self.name, "human")).uid
        self.token = rig.call(accounts.CreateToken(uid=self.uid)).token
        self.call = stack.enter_context(Client.connect(rig.client.target.locate(), self.token)).call

    def wire(self, logged_in=True):
        return self._stack.enter_context(Wire(self.site, self.token if logged_in else None))

    def keep(self, resource):
        return self._stack.enter_context(resource)

    def http(self, method, path, body=None):
        """To the console or the API. Returns the status and the text."""
        answer = self.begin_http(method, path, body)
        return f"{answer.status} {answer.read().decode()}"

    def begin_http(self, method, path, body=None):
        cookie = f"gsv-{urlsplit(self.site).port}={self.token}"
        headers = {"Authorization": f"Bearer {self.token}", "Cookie": cookie, "Origin": self.site}
        headers["Content-Type"] = "application/json" if path.startswith("/v1") else "application/x-www-form-urlencoded"
        return self.keep(request(self.site, method, path, body, headers))


def confine(rig):
    """Caps the kernel's memory, so that input which it should refuse ends it instead. Only Linux can."""
    rig.client.call(config.SetConfig("config/shell/engine", "emulated"))  # the scripts here aim at its limits
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, _OPEN_FILES), hard))
    if sys.platform == "linux":
        resource.prlimit(rig.kernel.pid, resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))


@contextmanager
def watching_memory(rig):
    """`added_mb` becomes the most by which the kernel's resident memory rose."""
    seen, before_mb, over = SimpleNamespace(added_mb=0), rig.memory_mb(), threading.Event()

    def watch():
        while True:
            is_last = over.wait(0.002)
            seen.added_mb = max(seen.added_mb, rig.memory_mb() - before_mb)
            if is_last:
                return

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield seen
    finally:
        over.set()
        watcher.join()
