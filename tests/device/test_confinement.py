import os
import tempfile
from pathlib import Path

import pytest
from support.devices import DeviceProcess, asks, thread_device, use

from gsv.device.shell import confinement, writable
from gsv.protocol import oversight
from gsv.protocol.shell import Exec

CONFINES = confinement.available() == "landlock"


def run(me, script):
    return me.call(Exec(script, target="box"))


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """A folder that is neither the workspace nor temporary, as the rest of a home is."""
    monkeypatch.setattr(writable, "_TEMPORARY", (tempfile.mkdtemp(dir=tmp_path),))
    monkeypatch.delenv("TMPDIR", raising=False)
    return Path.home()


def test_commands_write_only_in_the_workspace_and_in_temporary_and_cache_folders(me, work, elsewhere):
    (elsewhere / "kept").write_text("kept")
    with thread_device(me, "box", work):
        allowed = run(me, f"mkdir d && echo x > d/f && mv d/f {writable._TEMPORARY[0]} && touch ~/.cache/f >/dev/null")
        assert (allowed.status, allowed.notes) == ("completed", [])
        for script in ("echo x > ~/new", "echo x > ~/kept", "rm ~/kept", "ln -s ~/kept link; echo x > link"):
            result = run(me, script)
            assert any("--unconfined" in note for note in result.notes) == CONFINES
    assert not CONFINES or ((elsewhere / "kept").read_text(), (elsewhere / "new").exists()) == ("kept", False)


@pytest.mark.parametrize("covers", [True, False])
def test_commands_cannot_read_or_move_gsvs_state_inside_the_workspace(me, kernel, tmp_path, covers):
    token = kernel.home.token.read_text()
    with thread_device(me, "box", tmp_path) as device:
        covers = device.machine.landlock._can_cover = covers and device.machine.landlock._can_cover
        for script in (
            "cat gsv/admin.token",
            "ln gsv/admin.token l; cat l",
            f"cat /proc/{os.getpid()}/root{kernel.home.token}",
        ):
            result = run(me, script)
            assert (token not in result.output) == CONFINES
        assert any("--unconfined" in note for note in run(me, "cat gsv/admin.token").notes) == CONFINES
        assert not CONFINES or run(me, "echo x > gsv/admin.token || mv gsv moved || mv $PWD $PWD-moved").exit_code
        assert not covers or run(me, "echo x > new && cat new").output == "x\n"


def test_commands_get_no_gsv_variables(me, work):
    with DeviceProcess(me, "box", work, env={"KEPT": "yes"}):
        output = run(me, "env; cat /proc/$PPID/environ" if CONFINES else "env").output
    assert "KEPT=yes" in output
    assert "GSV_" not in output


def test_unconfined_lifts_the_confinement(me, work, elsewhere):
    with thread_device(me, "box", work, unconfined=True):
        assert run(me, "touch ~/new").status == "completed"


def test_without_confinement_nothing_spares_a_command_on_the_kernels_host(me, model, work, trusting, monkeypatch):
    monkeypatch.setattr(confinement, "available", lambda: "unavailable")
    with thread_device(me, "box", work):
        me.call(oversight.AddGrant("command", "pwd", target="box"))
        for _ in range(2):
            waiting = asks(me, model, "Shell", input="pwd")
            assert "--unconfined" in waiting.pending_hil.rule
            me.answer(waiting, remember="always")
    with thread_device(me, "box", work, unconfined=True):
        assert use(me, model, "Shell", input="pwd") == str(work)
