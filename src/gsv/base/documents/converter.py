"""Has a child process convert documents, and remembers the results by content.

The cache is only in memory, so it keeps nothing of a deleted file on disk. It checks no rights: ask it only about
content that the caller may read.
"""

import atexit
import signal
import subprocess
import threading
from collections import OrderedDict
from contextlib import suppress

from gsv.base import children, frames
from gsv.base.documents.kinds import Kind
from gsv.base.documents.outcome import MAX_MEMORY_BYTES, MAX_SECONDS
from gsv.base.tools.hashing import hash_of
from gsv.protocol.errors import Invalid, TooLarge, Unavailable

MAX_BYTES = 100 * 2**20
_CACHE_BYTES, _ENTRY_BYTES = 32 * 2**20, 500
_IDLE_SECONDS = 120

_Reply = tuple[str, bytes]  # "done" and the result, or "refused" and why
_Key = tuple[str, str]  # the job and the content's hash


class _Cache:
    def __init__(self) -> None:
        self._replies: OrderedDict[_Key, _Reply] = OrderedDict()
        self._size, self._lock = 0, threading.Lock()

    def get(self, key: _Key) -> _Reply | None:
        with self._lock:
            if key in self._replies:
                self._replies.move_to_end(key)
            return self._replies.get(key)

    def put(self, key: _Key, reply: _Reply) -> None:
        with self._lock:
            if key not in self._replies:
                self._replies[key] = reply
                self._size += len(reply[1]) + _ENTRY_BYTES
            while self._size > _CACHE_BYTES:
                self._size -= len(self._replies.popitem(last=False)[1][1]) + _ENTRY_BYTES


class _Workers:
    """Keeps one worker for a while, since starting it takes longer than most conversions."""

    def __init__(self) -> None:
        self._idle: tuple[subprocess.Popen[bytes], threading.Timer] | None = None
        self._lock = threading.Lock()

    def ask(self, job: str, data: bytes) -> _Reply:
        child = self._take()
        assert child.stdin and child.stdout
        try:
            with suppress(BrokenPipeError):  # then there is no reply either
                frames.send(child.stdin, job, data)
            reply = frames.receive(child.stdout)
        except BaseException:
            children.reap(child)
            raise
        if reply is None or reply[0] == "ended":
            children.reap(child)
        else:
            self._keep(child)
        if reply is None:
            raise Unavailable("The document converter stopped. Try again; if it goes on, reinstall gsv.")
        return reply

    def stop(self) -> None:
        if child := self._swap(None):
            children.reap(child)

    def _take(self) -> subprocess.Popen[bytes]:
        if child := self._swap(None):
            if child.poll() is None:
                return child
            children.reap(child)
        command = [*children.PYTHON, "-m", "gsv.base.documents.worker"]
        environment = children.environment_without_keys()
        return children.start(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment, cwd="/")

    def _keep(self, child: subprocess.Popen[bytes]) -> None:
        timer = threading.Timer(_IDLE_SECONDS, self.stop)
        timer.daemon = True
        timer.start()
        if other := self._swap((child, timer)):
            children.reap(other)

    def _swap(self, idle: tuple[subprocess.Popen[bytes], threading.Timer] | None) -> subprocess.Popen[bytes] | None:
        with self._lock:
            before, self._idle = self._idle, idle
        if before is None:
            return None
        before[1].cancel()
        return before[0]


_cache, workers = _Cache(), _Workers()
atexit.register(workers.stop)


def markdown(name: str, data: bytes, kind: Kind) -> bytes:
    """Returns UTF-8. It blocks, as `picture` does."""
    return _result(name, kind, data)


def markdown_or_nothing(name: str, data: bytes, kind: Kind) -> bytes:
    """A search of many files passes over one that cannot be read."""
    try:
        return markdown(name, data, kind)
    except (Invalid, TooLarge):
        return b""


def known_markdown(ref: str, kind: Kind) -> bytes | None:
    reply = _cache.get((kind, ref))
    return reply[1] if reply and reply[0] == "done" else None


def picture(name: str, data: bytes, page: int) -> bytes:
    """Returns a page of a PDF as a JPEG."""
    return _result(name, f"picture {page}", data)


def _result(name: str, job: str, data: bytes) -> bytes:
    if len(data) > MAX_BYTES:
        raise TooLarge(f"{name} is a document of {len(data)} bytes; the limit is {MAX_BYTES}. Split it.")
    key = job, hash_of(data)
    if (reply := _cache.get(key)) is None:
        reply = workers.ask(job, data)
        if reply[0] == "ended":
            reply = "refused", _why_ended(int(reply[1])).encode()
        _cache.put(key, reply)
    if reply[0] != "done":
        raise Invalid(f"{name} {reply[1].decode(errors='replace')}")
    return reply[1]


def _why_ended(status: int) -> str:
    if status == -signal.SIGALRM:
        return f"took over {MAX_SECONDS} s to convert. Split it."
    return f"is damaged, or needs over {MAX_MEMORY_BYTES // 2**30} GiB to convert. Split it, or ask for another copy."
