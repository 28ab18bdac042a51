"""Which files a script has read, as inotify reports it for the folders that the kernel asks about."""

from gsv.base.sandbox import inotify
from gsv.runtime.shell.real.messages import MERGED, WasRead

_WATCHED = inotify.READ | inotify.WRITTEN


class Reads:
    def __init__(self) -> None:
        self._events = inotify.start()  # closing one takes many ms
        self._folders: dict[int, str] = {}
        self._read: set[str] = set()
        self._rewritten: set[str] = set()
        self._is_complete = True

    def watch(self, folders: list[str]) -> None:
        """The watches of the last script ended with its overlay."""
        self.take()
        self._folders, self._rewritten = {}, set()
        for folder in folders:
            try:
                number = inotify.watch(self._events, MERGED + folder, _WATCHED)
                self._folders[number] = folder.rstrip("/")
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:  # the host allows no more watches
                self._is_complete = False

    def drain(self) -> None:
        for number, mask, name in inotify.pending(self._events):
            if mask & inotify.OVERFLOW:
                self._is_complete = False
            elif mask & _WATCHED and not mask & inotify.IS_FOLDER and number in self._folders:
                path = f"{self._folders[number]}/{name.encode(errors='replace').decode()}"
                if mask & inotify.READ:
                    self._read.add(path)
                elif path not in self._read:
                    self._rewritten.add(path)

    def take(self) -> WasRead:
        self.drain()
        read, self._read, is_complete, self._is_complete = self._read, set(), self._is_complete, True
        return WasRead(sorted(read), is_complete, read & self._rewritten)
