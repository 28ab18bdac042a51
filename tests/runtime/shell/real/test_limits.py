import pytest

from gsv.protocol.shell import Exec
from gsv.runtime.shell.real import jobs

pytestmark = pytest.mark.usefixtures("real_shell")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        # The depth is bounded, so that a failure of the limit cannot take the machine with it.
        ("bomb() { (($1)) && bomb $(($1 - 1)) | bomb $(($1 - 1)); sleep 30; }; bomb 10", "over 256 processes"),
        ("python -c 'x = []\nwhile 1: x.append(b\"x\" * 2**20)'", "ran out of memory"),
        ("cat /dev/zero > big", "it wrote over"),
        ("seq 500000 > g; while :; do cp g f$((i++)); done", "it wrote over"),
        ("cat /dev/zero > /dev/shm/big", "it wrote over"),
        ("cat /dev/zero > /opt/installed/big", "Storage is full"),
        ("truncate -s 1T sparse", "too large"),
        ("touch $'\\xff'", "not UTF-8"),
    ],
)
def test_a_greedy_script_ends_saves_nothing_and_harms_nobody(me, other, monkeypatch, script, cause):
    monkeypatch.setattr(jobs, "_SCRATCH_BYTES", 2**24)
    me.set("config/shell/max_memory", "256MiB" if "memory" in cause else "4GiB")
    me.set("config/storage/quota", "64MiB")
    result = other.call(Exec(f"echo a > f; {script}"))
    assert cause in result.error
    assert result.error.endswith("None of the script's changes were saved.")
    assert other.cat("f") is None
    assert (me.sh("echo well"), other.sh("echo again > f; cat f")) == ("well\n", "again\n")
