"""This node's mirrors, and the news of changed files that keeps them up to date."""

import asyncio
from pathlib import Path

from gsv.base.clock import DAY_MS
from gsv.kernel import accounts
from gsv.kernel.events import Missed
from gsv.kernel.kernel import Kernel
from gsv.runtime.fs.nodes import FilesChanged
from gsv.runtime.shell.real.mirror import Mirror, Pending, remove_tree


class Mirrors:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._mirrors: dict[str, Mirror] = {}
        self._failures = 0
        self.followers: set[Pending] = set()  # the mirrors', and those of running scripts
        kernel.events.subscribe(FilesChanged, self._changed)
        kernel.events.subscribe(Missed, lambda _: self._changed(FilesChanged(None)))

    def get(self, key: str) -> Mirror:
        mirror = self._mirrors.setdefault(key, Mirror(self._kernel.home.mirrors / key))
        mirror.used_at = self._kernel.clock.now_ms()
        self.followers.add(mirror.pending)
        if (failures := self._kernel.db.counts.failures) != self._failures:
            self._changed(FilesChanged(None))
            self._failures = failures
        self.catch_up(mirror.pending)
        return mirror

    def catch_up(self, pending: Pending) -> None:
        """On a cluster, the news of another node's commit may come after that node's answer. This blocks."""
        if not self._kernel.events.catch_up():
            pending.add(None)

    async def remove_unused(self) -> None:
        """Removes mirrors that were not used for a day, and what accounts that are gone had installed."""
        uids = await self._kernel.db.read(lambda tx: {str(account.uid) for account in accounts.everyone(tx)})
        await asyncio.to_thread(self._remove_unused, uids)

    def close(self) -> None:
        for mirror in self._mirrors.values():
            with mirror.lock:
                mirror.close()

    def _remove_unused(self, uids: set[str]) -> None:
        home, long_ago = self._kernel.home, self._kernel.clock.now_ms() - DAY_MS
        for folder in _folders_in(home.mirrors):
            mirror = self._mirrors.setdefault(folder.name, Mirror(folder))
            with mirror.lock:
                used_at = mirror.used_at or folder.stat().st_mtime * 1000
                if not mirror.earlier and (used_at < long_ago or folder.name.partition("-")[0] not in uids):
                    mirror.close()
                    remove_tree(folder)
                    self.followers.discard(mirror.pending)
        for folder in _folders_in(home.installed):
            if folder.name not in uids:
                remove_tree(folder)

    def _changed(self, event: FilesChanged) -> None:
        for pending in list(self.followers):
            pending.add(event.paths)


def _folders_in(folder: Path) -> list[Path]:
    return list(folder.iterdir()) if folder.exists() else []
