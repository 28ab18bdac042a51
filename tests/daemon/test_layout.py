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


def is_named_for(syscall: str, module: str) -> bool:
    """A file's name has a word of the syscall's, or its plural. A `syscalls.py` goes by its package's name."""
    file_words = set(module.removesuffix(".syscalls").rpartition(".")[2].split("_"))
    return any(file_words & {word, f"{word}s", SPELLINGS.get(word)} for word in syscall.split("."))


def test_every_handler_is_in_a_file_named_for_its_syscall():
    entries = [*SYSCALLS.entries.values(), *SYSCALLS.on_devices.values()]
    assert [entry.name for entry in entries if not is_named_for(entry.name, entry.handler.__module__)] == []


@pytest.mark.parametrize("module", ["gsv.services.devices.undoing", "gsv.services.devices.syscalls", "gsv.undo.calls"])
def test_the_rule_refuses_a_file_named_for_something_else(module):
    assert not is_named_for("proc.undo", module)
