"""What a repository tells coding agents: its AGENTS.md and CLAUDE.md files, and where its Python is."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from gsv.base.tools import patterns, text
from gsv.device import git
from gsv.device.workspace import Workspace

_NAMES = ("AGENTS.md", "CLAUDE.md")
_IN_HIDDEN_FOLDER = ".claude/CLAUDE.md"
_MAX_BYTES, _NESTED_BYTES = 32 * 1024, 8 * 1024
_MOST_NESTED = 50
_LOOKING_S = 1  # a home folder may hold millions of files


def levels(folder: str) -> list[Path]:
    """Returns the folder, and those above it up to the top of its repository, if that is the user's own."""
    found = [Path(folder), *Path(folder).parents]
    top = Path(git.top_of(folder) or folder)
    return found[: found.index(top) + 1] if top.stat().st_uid == os.getuid() else found[:1]


def is_safe(repository: Workspace, path: Path, hidden_in: tuple[str, ...] = ()) -> bool:
    """A cloned folder must not send the model a secret by a link. A link may lead into the given hidden folders."""
    real = os.path.realpath(path)
    tags = set() if real == str(path) else set(repository.place(real).tags) - {"outside-home"}
    if any(f"/{folder}/" in real and "/." not in real.rpartition(folder)[2] for folder in hidden_in):
        tags.discard("hidden-path")
    return not tags and not repository.is_protected(real)


def repository_of(workspace: Workspace) -> Workspace:
    return Workspace(levels(workspace.root)[-1], map(Path, workspace.protected))


def gather(workspace: Workspace) -> tuple[str, list[str]]:
    """Returns the text for the prompt, and notes for the person."""
    reader = _Reader(workspace)
    sections, room = [], _MAX_BYTES
    for name, data in reader.each(
        level / it for level in levels(workspace.root) for it in (*_NAMES, _IN_HIDDEN_FOLDER)
    ):
        is_cut = len(data) > room
        rest = "\n[Cut here. Read the file for the rest.]" if is_cut else ""
        sections.append((name.count("../"), f"From {name}:\n{_decoded(data, room)}{rest}"))
        reader.notes.append(f"Loaded the first {room // 1024} KiB of {name}." if is_cut else f"Loaded {name}.")
        room = max(0, room - len(data))
    parts = [section for _, section in sorted(sections, key=lambda each: -each[0])]  # the nearest has the last word
    unread, room = [], _NESTED_BYTES
    for name, data in reader.each(iter(_nested(workspace.root))):
        if len(data) > room:
            unread.append(name)
        else:
            parts.append(f"From {name}, for the files in {Path(name).parent}/ only:\n{_decoded(data, room)}")
            room -= len(data)
    if unread:
        parts.append(f"Before you work in a folder, read its own AGENTS.md or CLAUDE.md, such as: {', '.join(unread)}")
    return "\n\n".join([*parts, *_environment(workspace.root)]), reader.notes


def _environment(folder: str) -> Iterator[str]:
    """It is not put on PATH, where a `git` that a command left in it would get the credentials of an approved push."""
    places = (level / name for level in levels(folder) for name in (".venv", "venv"))
    found = next((place for place in places if os.path.lexists(place / "pyvenv.cfg")), None)
    if found and os.path.realpath(found / "bin") not in map(os.path.realpath, os.get_exec_path()):
        programs = os.path.relpath(found / "bin", folder)
        yield f"The project's virtual environment is not active. Run its python, pip and other tools from {programs}/."


class _Reader:
    def __init__(self, workspace: Workspace) -> None:
        self._folder, self._repository = workspace.root, repository_of(workspace)
        self._seen: set[tuple[Path, bytes]] = set()
        self.notes: list[str] = []

    def each(self, paths: Iterator[Path]) -> Iterator[tuple[str, bytes]]:
        """Leaves out a CLAUDE.md that only repeats or imports the AGENTS.md beside it."""
        for path in filter(os.path.isfile, paths):
            name = os.path.relpath(path, self._folder)
            if not is_safe(self._repository, path):
                self.notes.append(f"{name} is not loaded: it links to a hidden, secret or outside file.")
                continue
            try:
                with path.open("rb") as file:
                    data = file.read(_MAX_BYTES + 2)
            except OSError as error:
                self.notes.append(f"{name} is not loaded: {error.strerror}.")
                continue
            if data.strip() not in (b"", b"@AGENTS.md") and (path.parent, data) not in self._seen:
                self._seen.add((path.parent, data))
                yield name, data


def _decoded(data: bytes, most: int) -> str:
    return text.readable(data[: most - most % 2] if len(data) > most else data).strip()


def _nested(folder: str) -> list[Path]:
    """Finds those in subfolders that git does not ignore, nearest first."""
    names = f"--type-add=wanted:{{{','.join(_NAMES)}}}"
    options = ["--no-config", "--no-require-git", "--files", "--line-buffered", "--null", names, "--type=wanted"]
    try:
        listed = subprocess.run(
            [patterns.ripgrep(), *options], cwd=folder, capture_output=True, timeout=_LOOKING_S, check=False
        ).stdout
    except subprocess.TimeoutExpired as cut_short:
        listed = cut_short.stdout or b""
    found = [name.decode(errors="replace") for name in listed.split(b"\0")[:-1] if b"/" in name]
    return [Path(folder, name) for name in sorted(found, key=lambda name: (name.count("/"), name))[:_MOST_NESTED]]
