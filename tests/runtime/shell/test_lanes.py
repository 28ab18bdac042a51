from support.model import shell

from gsv.kernel.gate import Gate
from gsv.kernel.store import lanes


def test_a_scripts_commands_keep_their_callers_lane(me, model, monkeypatch):
    taken, call_after = [], Gate.call_after

    def spy(gate, caller, *rest):
        if caller.in_shell:
            taken.append(lanes.current())
        return call_after(gate, caller, *rest)

    monkeypatch.setattr(Gate, "call_after", spy)
    me.sh("notify mine")
    model.script(shell("notify the agents"), "done")
    me.run()
    assert taken == [1000, 1000]
