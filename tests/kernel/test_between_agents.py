"""What docs/security.md says about the agents of one person."""

import json

import pytest
from support.model import calls

from gsv.protocol import accounts, proc

WAYS = ("proc history --pid init:1000", "proc search zebra", "cat /proc/init:1000/conversations/default/history")


@pytest.fixture
def leaks(me, model, emulated_shell):  # in the real shell, /proc is Linux's
    """For each way, whether a new process of another agent can read the personal process with it."""
    me.chat("zebra quagga")
    me.call(accounts.CreateAccount("second", "agent"))

    def leaks(agent="second", **options):
        model.script(calls(*(("Shell", {"input": way}) for way in WAYS)))
        me.run(pid=(pid := me.spawn(run_as=agent, **options)))
        return ["quagga" in result for result in me.results(pid)]

    return leaks


def test_they_read_each_others_history_unless_mounts_or_capabilities_forbid_it(me, leaks):
    assert leaks(mounts=[proc.Mount("folder", "/home/second")]) == [False] * 3
    me.call(accounts.CreateAccount("third", "agent", capabilities=["fs.*", "shell.exec"]))
    assert leaks("third") == [False] * 3
    assert leaks() == [True] * 3


@pytest.mark.parametrize("verdict", ["deny", "ask"])
def test_a_policy_on_processes_binds_their_files_too(me, leaks, verdict):
    policy = {"default": "auto", "rules": [{"match": "proc.*", "action": verdict}]}
    me.set("users/second/ai/tools/approval", json.dumps(policy))
    assert leaks(interactive=False) == [False] * 3
