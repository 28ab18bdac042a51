"""What a script may do, as tags for the approval policy. Whatever is not known to be harmless is `unclassified`."""

import glob
import os
import posixpath
import re
import shutil
from itertools import islice

from gsv.device.shell import forms, syntax
from gsv.device.shell.syntax import Command, Word
from gsv.device.workspace import Workspace
from gsv.protocol.driver import Part
from gsv.protocol.fs import is_within

_MOST_PARTS = 50
_MOST_EXPANDED = 1000
_SENSITIVE = frozenset({"hidden-path", "likely-secret", "outside-cwd"})

_WORD = r"[a-z][\w:-]*"
_GROUPS = "run|exec|x|dlx|pip|tool|compose|mod"  # with these, the next word says what is done
_WITH_SUBCOMMAND = re.compile(
    rf"((gh|aws|gcloud|az) {_WORD} {_WORD}"
    rf"|(python3? -m pip|git|npm|pnpm|yarn|bun|deno|pip3?|uv|poetry|pdm|conda|cargo|go|gem|bundle|composer|dotnet|mvn"
    rf"|gradle|make|just|docker|podman|kubectl|helm|terraform|brew)( ({_GROUPS}))? (?!({_GROUPS})( |$)){_WORD})(?= |$)"
)


def _named(names: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.-])(?:{names})(?![\w./-])")


# These look at all of a command's text, so that they find `rm` in `sudo rm`, `/bin/rm` and `bash -c 'rm x'` too.
_REST = r"\s(?:[^;|&\n]{0,200}\s)?"
_WARNINGS = {
    "destructive": _named(
        r"chmod|chown|cp|dd|ln|mkdir|mkfs[.\w]*|mv|reboot|rm|rmdir|rsync|shred|shutdown|tee|touch|truncate|unlink"
        rf"|kill|killall|pkill|find{_REST}-(?:delete|exec|execdir)|(?:sed|perl){_REST}(?:-[a-zA-Z]*i\S*|--in-place\S*)"
        rf"|git{_REST}(?:clean|reset|restore|checkout)"
    ),
    "network": _named(
        rf"curl|ftp|nc|rsync|scp|sftp|ssh|telnet|wget|git{_REST}(?:clone|fetch|pull|push)|/dev/(?:tcp|udp)\S*"
    ),
    "privileged": _named("doas|mount|passwd|pkexec|service|su|sudo|systemctl|umount|useradd|userdel"),
    "mutating": re.compile(rf">(?![&>]|\s*/dev/null)|\bsort{_REST}(?:-[a-zA-Z]*o|--output)"),
}


def parts_of(workspace: Workspace, script: str, cwd: str) -> list[Part]:
    """A chain is split into its commands, so that each can have its own grant. Any other script is one part."""
    commands = syntax.parse(script)
    if not commands or len(commands) > _MOST_PARTS or not _has_known_directories(commands):
        return [Part(script.strip(), cwd, sorted(warnings(script) | _place_tags(workspace, cwd)))]
    parts: list[Part] = []
    logical = cwd  # bash's `cd ..` goes back along the links that led here
    for pipeline in _pipelines(commands):
        tags = [_command_tags(workspace, script[c.start : c.end], c, cwd) for c in pipeline]
        if (words := pipeline[0].words)[0].value == "cd":
            logical = posixpath.normpath(_expanded(workspace, words[1], logical)[0])
            tags[0] |= _path_tags(workspace, logical)
        if any("unclassified" in each for each in tags[1:]):  # what `sh` does depends on what is piped into it
            parts.append(Part(script[pipeline[0].start : pipeline[-1].end], cwd, sorted(set().union(*tags))))
        else:
            for command, own in zip(pipeline, tags, strict=True):
                parts.append(Part(script[command.start : command.end], cwd, sorted(own), _program(command, own)))
        cwd = os.path.realpath(logical)
    return parts


def _program(command: Command, tags: set[str]) -> str:
    """One that is given a secret or a file outside is not the usual use of its subcommand."""
    found = _WITH_SUBCOMMAND.match(" ".join(word.value.replace(" ", "\0") for word in command.words))
    return found[0] if found and not command.writes and tags.isdisjoint({"likely-secret", "outside-cwd"}) else ""


def _pipelines(commands: list[Command]) -> list[list[Command]]:
    pipelines: list[list[Command]] = []
    for command in commands:
        if command.joined_by != "|":
            pipelines.append([])
        pipelines[-1].append(command)
    return pipelines


def _has_known_directories(commands: list[Command]) -> bool:
    """Only `&&` makes sure that what follows a `cd` runs where the `cd` pointed."""
    moves = [pipeline for pipeline in _pipelines(commands) if any(c.words[0].value == "cd" for c in pipeline)]
    return not moves or (
        all(command.joined_by in ("&&", "|") for command in commands[1:])
        and all(len(move) == 1 and len(move[0].words) == 2 for move in moves)
        and not any(re.search(r"^-|[*?]|[^./]/+\.\.", move[0].words[1].value) for move in moves)
    )


def _command_tags(workspace: Workspace, text: str, command: Command, cwd: str) -> set[str]:
    name, *arguments = [value for word in command.words for value in _arguments(workspace, word, cwd)]
    known = forms.paths_read(name, arguments) if len(arguments) < _MOST_EXPANDED else None
    if name == "skills" and name in workspace.shell_functions and (arguments[:1] != ["show"] or len(arguments) < 3):
        known = []  # only `skills show NAME FILE` reads a path that it is given
    redirected = [path for word in command.reads + command.writes for path in _arguments(workspace, word, cwd)]
    globs = [word for word in command.words if word.expands and re.search(r"[*?]", word.value)]
    listed = [path for word in globs for path in _arguments(workspace, word, cwd)]  # `echo ~/*` lists a folder
    tags = _place_tags(workspace, cwd)
    for path in {*(arguments[:_MOST_EXPANDED] if known is None else known), *redirected, *listed}:
        tags |= _path_tags(workspace, posixpath.join(cwd, path))
    if known is None or command.writes or _is_lookalike(workspace, name, cwd):
        tags |= warnings(text)
    return tags | {"unclassified"} if tags & _SENSITIVE else tags


def _is_lookalike(workspace: Workspace, name: str, cwd: str) -> bool:
    """Says whether the workspace supplies the program. A folder on the PATH may be relative, or behind a link."""
    folders = (os.path.realpath(posixpath.join(cwd, folder)) for folder in os.get_exec_path())
    found = shutil.which(name, path=os.pathsep.join(folders))
    return found is not None and is_within(found, workspace.root) and workspace.root != "/"


def warnings(text: str) -> set[str]:
    unquoted = re.sub(r"""['"\\]""", "", text)
    tags = {tag for tag, pattern in _WARNINGS.items() if pattern.search(unquoted)}
    return tags | {"unclassified"} | ({"mutating"} if "destructive" in tags else set())


def _place_tags(workspace: Workspace, real: str) -> set[str]:
    return set(workspace.place(real).tags)


def _path_tags(workspace: Workspace, path: str) -> set[str]:
    real = os.path.realpath(path)
    return _place_tags(workspace, real) | ({"likely-secret"} if workspace.is_protected(real) else set())


def _expanded(workspace: Workspace, word: Word, cwd: str) -> list[str]:
    return [posixpath.join(cwd, value) for value in _arguments(workspace, word, cwd)]


def _arguments(workspace: Workspace, word: Word, cwd: str) -> list[str]:
    """Expands the word as the command will get it. A file that a glob finds may be named like an option."""
    if not word.expands:
        return [word.value]
    value = workspace.absolute(word.value) if word.value.startswith("~") else word.value
    if "*" not in value and "?" not in value:
        return [value]
    found = sorted(islice(glob.iglob(value, root_dir=cwd), _MOST_EXPANDED))  # noqa: PTH207 - as bash, it skips dots
    return [*found, value] if re.search(r"(^|/)\.[^/]*[*?]", value) else found or [value]  # `.*` may match `..`
