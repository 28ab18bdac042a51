import os
import sys
from pathlib import Path

import pexpect
import pytest

from gsv.cli.agent.main import AGENT
from gsv.cli.catalog import GSV
from gsv.cli.completion import answer


@pytest.mark.parametrize(
    ("root", "line", "expected"),
    [
        (GSV, "cha", ["chat", "channel"]),
        (GSV, "--url ws://host pro", ["proc"]),
        (GSV, "proc wa", ["wait", "watch"]),
        (GSV, "proc wait --ti", ["--timeout"]),
        (GSV, "usage --by o", ["origin"]),
        (GSV, "chat --attach ", []),
        (GSV, "nothing ", []),
        (AGENT, "config m", ["model", "max-tools"]),
        (AGENT, "--unc", ["--unconfined"]),
    ],
)
def test_words_come_from_the_declarations(root, line, expected):
    assert [each.partition("\t")[0] for each in answer(root, line.split(" ")).splitlines()] == expected


@pytest.mark.parametrize(
    ("shell", "loading"),
    [
        ("bash --norc", 'eval "$(gsv completion bash)"'),
        ("zsh -f", 'eval "$(gsv completion zsh)"'),
        ("fish --no-config", "gsv completion fish | source"),
    ],
)
def test_tab_completes_in_the_real_shell(shell, loading, tmp_path):
    (tmp_path / "invoice.pdf").touch()
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {"PATH": path, "HOME": str(tmp_path), "TERM": "vt100", "LANG": "C.UTF-8"}
    child = pexpect.spawn(shell, cwd=tmp_path, env=env, dimensions=(24, 200), timeout=30)
    child.delaybeforesend = None
    child.sendline(f"{loading}; echo load''ed")
    child.expect("loaded")
    for typed, completed in [("agent resu", "agent,resume,"), ("gsv chat --attach inv", "--attach,invoice.pdf,")]:
        child.sendline(f"{typed}\t\x01printf %s, ")
        child.expect_exact(completed)
    child.close(force=True)
