"""Whoever knows a syscall's name can guess the file of its handler."""

import pytest

from gsv.daemon.subsystems import SYSCALLS

# These words of syscall names are spelt otherwise in the source.
SPELLINGS = {
    "hil": "approvals",
    "inbox": "notices",
    "pkg": "packages",
    "proc": "process",
    "sched": "schedules",
    "web": "console",
}
# These handlers share a file that is named for their neighbours or their role. The list may only shrink.
EXCEPTIONS = {
    "gsv.runtime.fs.syscalls.file_tools": {"fs.read", "fs.write", "fs.edit", "fs.delete", "fs.search"},
    "gsv.runtime.fs.syscalls.old_versions": {"fs.restore", "fs.purge"},
    "gsv.runtime.fs.syscalls.shares": {"fs.unshare"},
    "gsv.runtime.process.syscalls.conversations": {"proc.archive.list", "proc.archive.read"},
    "gsv.runtime.process.syscalls.history": {"proc.message"},
}


def is_named_for(syscall: str, module: str) -> bool:
    """A file's name has a word of the syscall's, or its plural. A `syscalls.py` goes by its package's name."""
    file_words = set(module.removesuffix(".syscalls").rpartition(".")[2].split("_"))
    return any(file_words & {word, f"{word}s", SPELLINGS.get(word)} for word in syscall.split("."))


def test_every_handler_is_in_a_file_named_for_its_syscall():
    misplaced = {}
    for entry in [*SYSCALLS.entries.values(), *SYSCALLS.on_devices.values()]:
        if not is_named_for(entry.name, module := entry.handler.__module__):
            misplaced.setdefault(module, set()).add(entry.name)
    assert misplaced == EXCEPTIONS


@pytest.mark.parametrize("module", ["gsv.services.devices.undoing", "gsv.services.devices.syscalls", "gsv.undo.calls"])
def test_the_rule_refuses_a_file_named_for_something_else(module):
    assert not is_named_for("proc.undo", module)
