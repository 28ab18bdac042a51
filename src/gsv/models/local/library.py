"""The models on disk. Each has a folder, which appears only when it is complete."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gsv.models.errors import ModelError
from gsv.models.local.kind import ModelKind
from gsv.models.local.names import HubModel
from gsv.models.local.reports import OnProgress, Progress


class Library:
    def __init__(self, kind: ModelKind, directory: Path, on_progress: OnProgress) -> None:
        self._kind = kind
        self._directory = directory
        self._on_progress = on_progress
        self._scratch = directory / "partial" / str(os.getpid())

    def on_disk(self, name: str | None) -> tuple[str, Path] | None:
        for candidate in self._candidates(name):
            model = self._kind.parse_name(candidate)
            if isinstance(model, Path):
                return candidate, model
            if path := self._find(model):
                return str(model), path
        return None

    def obtain(self, name: str | None) -> tuple[str, Path]:
        """Returns the name and main file of a model, or of the best default. What is on disk needs no network."""
        if found := self.on_disk(name):
            return found
        wanted = [model for model in map(self._kind.parse_name, self._candidates(name)) if isinstance(model, HubModel)]

        from gsv.models.local.hub import NotServedError  # slow to import, and needed only once

        refusals = []
        for model in wanted:
            try:
                return str(model), self._fetch(model)
            except NotServedError as refusal:
                if name is not None:
                    raise
                refusals.append(f"{model}: {refusal.reason}")
        raise ModelError(
            "setup", f"No default model could be downloaded ({'; '.join(refusals)}).", self._kind.how_to_name
        )

    def discard_partial_files(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)  # the next download removes whatever remains

    def _candidates(self, name: str | None) -> tuple[str, ...]:
        return self._kind.defaults if name is None else (name,)

    def _folder(self, model: HubModel) -> Path:
        return self._directory / str(model).replace("/", "--").replace(":", "--")

    def _find(self, model: HubModel) -> Path | None:
        """llama.cpp finds the later shards itself."""
        return min(self._folder(model).glob(self._kind.main_file), default=None)

    def _fetch(self, model: HubModel) -> Path:
        self._on_progress(Progress(f"Looking for {model}", 0, None))
        with self._workspace():
            if path := self._find(model):
                return path  # another kernel fetched it while we waited
            files = self._kind.fetch(model, self._scratch / "source", self._on_progress)
            complete = self._scratch / "complete"
            complete.mkdir()
            for file in files:
                with file.open("rb") as content:
                    os.fsync(content.fileno())
                file.rename(complete / file.name)
            return complete.rename(self._folder(model)) / files[0].name

    @contextmanager
    def _workspace(self) -> Iterator[None]:
        with (self._directory / "download.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # several kernels may share the directory
            shutil.rmtree(self._scratch.parent, ignore_errors=True)  # left by a child that was killed
            try:
                yield
            finally:
                self.discard_partial_files()
