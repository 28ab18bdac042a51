from itertools import product
from typing import get_args

from gsv.protocol import proc
from gsv.runtime.process.state import processes
from gsv.runtime.process.state.transitions import TRANSITIONS, Event, IllegalTransition, StoredState


def test_an_event_follows_the_table_and_an_illegal_one_changes_nothing(kernel, me):
    pid = me.call(proc.Spawn()).pid

    def try_all(tx):
        found = {}
        for state, event in product(get_args(StoredState), get_args(Event)):
            tx.run("UPDATE processes SET state = ? WHERE pid = ?", state, pid)
            before = processes.by_pid(tx, pid)
            try:
                found.setdefault(event, {})[state] = processes.change_state(tx, pid, event)
            except IllegalTransition:
                assert processes.by_pid(tx, pid) == before
            else:
                after = processes.by_pid(tx, pid)
                assert after.state == found[event][state]
                assert after.revision - before.revision == (1 if event == "accept" else 0)
        tx.run("UPDATE processes SET state = 'idle' WHERE pid = ?", pid)
        return found

    found = kernel.write(try_all)
    assert found == TRANSITIONS
    assert "idle" not in found["start"] and "waiting_hil" not in found["end"]
